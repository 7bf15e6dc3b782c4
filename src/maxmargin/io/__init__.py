"""Data files and model files, ours and the old tools'."""
