"""Layer 2: outputs with parts, and how to find the best of them."""
