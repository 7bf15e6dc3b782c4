"""Layer 4: files become data and models."""
