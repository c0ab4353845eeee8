"""File systems, and how results are put in place on them."""
