"""Layer 4: data and settings become dual problems, and their solutions a model."""
