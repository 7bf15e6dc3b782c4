"""Layer 1: compilation, vectors, rows, threads and errors."""
