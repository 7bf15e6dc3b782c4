"""What training returns."""

from dataclasses import dataclass

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin.models.machines import Model
from maxmargin.solvers.dual import Status
from maxmargin.training.settings import Settings


@dataclass(frozen=True, eq=False)
class Fit:
    """A model, how it was made, and the evidence for each of its outputs."""

    model: Model
    settings: Settings
    shape: tuple[int, ...]
    """Of the training data."""
    objectives: Floats
    gaps: Floats
    steps: Indices
    statuses: tuple[Status, ...]
    class_weights: Floats | None = None
    feature_names: tuple[str, ...] | None = None
    index_base: int = 1
    """The number that the first feature has in sparse text files."""

    @property
    def converged(self) -> bool:
        return all(status is Status.CONVERGED for status in self.statuses)

    def shortfall(self) -> str:
        """Why the fit did not converge, and what would help."""
        settings, gaps = self.settings, self.gaps[~np.isnan(self.gaps)]
        gap = f" The duality gap is {gaps.max():.2g}." if len(gaps) else ""
        if Status.MAX_TIME in self.statuses:
            limit = f"max_time={settings.max_time:g}"
            return f"Solver terminated early ({limit}).{gap} Raise max_time or tol."
        if Status.MAX_ITER in self.statuses:
            return (
                f"Solver terminated early (max_iter={settings.max_iter}).  Consider pre-processing "
                f"your data with StandardScaler or MinMaxScaler. Or raise max_iter.{gap}"
            )
        cure = "raise nu" if settings.machine in ("nusvc", "oneclass") else "lower C"
        return (
            f"The solver can make no more progress toward tol={settings.tol:g}: the problem is too "
            f"ill-conditioned for float64.{gap} Scale the features, {cure}, or raise tol."
        )
