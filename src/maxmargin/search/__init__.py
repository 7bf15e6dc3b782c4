"""Grid search over C and γ, by cross-validation."""
