"""Steps that keep or drop features by a score."""
