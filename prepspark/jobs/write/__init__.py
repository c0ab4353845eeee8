"""Writes a job's results: folders, catalog tables and databases."""
