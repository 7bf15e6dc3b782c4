"""A fitted ranking."""

from dataclasses import dataclass
from typing import NamedTuple

from maxmargin._core.rows import Floats
from maxmargin.svm.model import KernelFit


class PairCounts(NamedTuple):
    """What SVMlight reports of a ranking, whose dual has a variable for each pair."""

    supporting: int
    bounded: int
    loss: float
    """The sum of the hinges, without their costs."""
    coefficients: Floats
    """For each row: the variables of the pairs that it should win, less those it should lose."""


@dataclass(frozen=True, eq=False)
class RankFit(KernelFit):
    """Its model is a `Regressor`. With the linear kernel, the one vector is w."""

    pairs: PairCounts | None = None
    """Never stored."""

    section = "ranking"
