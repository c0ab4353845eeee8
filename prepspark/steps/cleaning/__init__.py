"""Steps that fill values, and drop or name rows and columns."""
