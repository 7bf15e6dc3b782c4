"""Layer 5: the same training many times."""
