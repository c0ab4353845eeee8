"""Formulas: Spark SQL text is parsed into a tree, and a tree is built into an expression."""
