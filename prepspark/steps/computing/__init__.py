"""Steps that compute new values from each row, and learn nothing from the data."""
