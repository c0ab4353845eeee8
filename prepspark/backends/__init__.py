"""Evaluate expressions: in Arrow, on one row in plain Python, and as Spark SQL."""
