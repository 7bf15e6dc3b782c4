"""Structural SVMs, which predict sequences, sets of labels and other outputs with parts."""
