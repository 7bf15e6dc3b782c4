"""The public description of multiclass classification with costs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from maxmargin._core.errors import SettingError
from maxmargin._core.public import PublicClass, public


@public()
@dataclass(frozen=True)
class Multiclass(metaclass=PublicClass):
    """The structure of one class for each row of a matrix, with compiled inference.

    ``costs[a][b]`` is the loss of predicting class b for a row of class a, with the classes in
    increasing order. A single number is the loss of every error.
    """

    costs: Any = 1.0

    def __post_init__(self) -> None:
        try:
            costs = np.array(self.costs, np.float64)
        except (TypeError, ValueError):
            costs = np.zeros(1)
        if costs.ndim and costs.shape != (len(costs),) * 2:
            raise SettingError("costs must be a number, or a square matrix of numbers.")
        if not (np.isfinite(costs).all() and (costs >= 0).all() and costs.any()):
            raise SettingError("costs must be finite and 0 or more, and not all 0.")
        if costs.ndim and costs.diagonal().any():
            raise SettingError("The diagonal of costs must be 0: a right answer costs nothing.")
        plain = tuple(map(tuple, costs.tolist())) if costs.ndim else float(costs)
        object.__setattr__(self, "costs", plain)
