"""The Spark engine, and what its Python workers run."""
