"""Reads a job's input."""
