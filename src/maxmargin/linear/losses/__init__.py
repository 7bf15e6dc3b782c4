"""The losses of linear models, in the form that the solvers compile."""
