"""Steps that put numbers on a common scale."""
