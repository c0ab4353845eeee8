"""Steps that turn categories into numbers, and numbers into bins."""
