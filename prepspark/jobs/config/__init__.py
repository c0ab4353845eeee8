"""A job's config file: its YAML, its schema and its secrets."""
