"""Layer 2: kernel functions, and the ways to evaluate many values at once."""
