"""The kinds of output, and the inference that finds the best of each."""
