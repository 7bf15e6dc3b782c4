"""Solvers for the dual of `svm.problem`."""
