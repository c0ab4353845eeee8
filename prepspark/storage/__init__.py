"""File systems, and the commit protocol that publishes results on them."""
