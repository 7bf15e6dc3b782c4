"""What training returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin.losses.interface import Loss
from maxmargin.models.linear import LinearModel
from maxmargin.models.machines import Model
from maxmargin.solvers.dual import Status
from maxmargin.training.linear_settings import LinearSettings
from maxmargin.training.settings import Settings

if TYPE_CHECKING:
    from maxmargin.formats.preparation import Preparation

Record: TypeAlias = dict[str, Any]
"""Of one epoch of gradient descent."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """A model, how it was made, and the evidence for each problem that was solved for it."""

    model: Any
    settings: Any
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
    is_foreign: bool = False
    """Read from an old tool's file, which has no evidence, and may not know every feature."""
    preparation: "Preparation | None" = None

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
        if Status.MAX_EPOCHS in self.statuses:
            return (
                f"Gradient descent was still improving after max_epochs={settings.max_epochs}. "
                "Raise max_epochs, or use solver='auto' for the exact solution."
            )
        if Status.DIVERGED in self.statuses:
            return (
                "Gradient descent diverged, so the model has the best weights from before that. "
                "Lower learning_rate, or scale the features."
            )
        if getattr(settings, "solver", "") == "sgd":
            return (
                f"Gradient descent stopped improving, perhaps far from the optimum.{gap} Change "
                "learning_rate or batch_size, or use solver='auto' for the exact solution."
            )
        cures = {"nusvc": "raise nu", "oneclass": "raise nu", "linearclassifier": "raise reg"}
        cure = cures.get(settings.machine, "lower C")
        return (
            f"The solver can make no more progress toward tol={settings.tol:g}: the problem is too "
            f"ill-conditioned for float64.{gap} Scale the features, {cure}, or raise tol."
        )


@dataclass(frozen=True, eq=False)
class Fit(Outcome):
    """Of a kernel machine."""

    model: Model
    settings: Settings


class PairCounts(NamedTuple):
    """What SVMlight reports of a ranking, whose dual has a variable for each pair."""

    supporting: int
    bounded: int
    loss: float
    """The sum of the hinges, without their costs."""
    coefficients: Floats
    """For each row: the variables of the pairs that it should win, less those it should lose."""


@dataclass(frozen=True, eq=False)
class RankFit(Fit):
    """Its model is a `Regressor`. With the linear kernel, the one vector is w."""

    pairs: PairCounts | None = None
    """Never stored."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TransductiveFit(Fit):
    """The unlabelled rows follow the labelled ones."""

    guesses: Indices
    """For each unlabelled row, the place of its class."""


class Resume(NamedTuple):
    loss: Loss
    pulls: Floats


@dataclass(frozen=True, eq=False)
class LinearFit(Outcome):
    model: LinearModel
    settings: LinearSettings
    history: tuple[Record, ...] = ()
    resumes: tuple[Resume, ...] = ()
    """The dual solutions, for a warm start. They are never stored."""


@dataclass(frozen=True, eq=False)
class StructuredFit(Outcome):
    """Its model is one of `models.structured`, or for `Multiclass` a plain linear one."""
