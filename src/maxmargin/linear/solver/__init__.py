"""Solvers for the problem of `linear.problem`."""
