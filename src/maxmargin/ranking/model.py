"""A fitted ranking."""

from dataclasses import dataclass
from typing import NamedTuple

from maxmargin._core.rows import Floats
from maxmargin.svm.model import KernelFit


class PairCounts(NamedTuple):
    """What SVMlight reports of a ranking, whose dual has a variable for each pair."""

    supporting: int
    """Pairs with α > 0."""
    bounded: int
    """Pairs with α = cost."""
    loss: float
    """The sum of the hinges, without their costs."""
    coefficients: Floats
    """For each row: the α of the pairs that prefer it, less that of its other pairs."""


@dataclass(frozen=True, eq=False)
class RankFit(KernelFit):
    """Its model is a `Regressor`. With the linear kernel, the one vector is w."""

    pairs: PairCounts | None = None
    """Never stored."""

    section = "ranking"
