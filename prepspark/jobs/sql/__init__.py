"""Checks the SQL in a config or a model for what it calls, and fixes the time that it sees."""
