"""The solver for the problem of `ranking.problem`."""
