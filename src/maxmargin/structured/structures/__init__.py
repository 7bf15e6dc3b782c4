"""The kinds of output, and the inference that finds the best output of each kind."""
