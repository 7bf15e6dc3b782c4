"""Layer 3: each solver solves one stated problem and returns its certificate."""
