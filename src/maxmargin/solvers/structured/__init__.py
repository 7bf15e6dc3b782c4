"""Solvers for structured outputs."""
