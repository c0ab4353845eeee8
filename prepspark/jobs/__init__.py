"""The jobs. Each takes a session and a config, and returns the summary of its run."""
