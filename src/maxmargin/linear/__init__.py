"""Linear models, with their losses, learning-rate schedules and solvers."""
