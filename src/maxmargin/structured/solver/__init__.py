"""Solvers for the problem of `structured.problem`."""
