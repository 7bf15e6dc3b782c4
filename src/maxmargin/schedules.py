"""Learning rates for ``LinearClassifier(solver="sgd")``. The rate changes between epochs."""

from maxmargin.linear.schedules import BoldDriver, InverseTime, OnPlateau

__all__ = ["BoldDriver", "InverseTime", "OnPlateau"]
