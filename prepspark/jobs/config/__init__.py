"""A job's config file: its YAML, its settings, its JSON Schema and its secrets."""
