"""What a solver asks of a loss ℓ of one row's scores s.

A loss is a maximum over its dual variables α, the row's *pull* on its scores:

    ℓ(s) = max over α of  dual(α) − α·s

so that α = −∇ℓ(s) at the maximum. A pull of 0 is always allowed, and so is any pull shortened.

A loss is a named tuple whose methods are compiled where they are used: compiled code calls
``value(loss, ...)`` for ``loss.value(...)``. Scores and pulls are rows of `_core.outputs`.
"""

from typing import Protocol

from maxmargin._core.jit import method
from maxmargin._core.rows import Floats

SHARP = 1e-200
"""The stiffness at which `prox` gives the negative gradient, or at a kink a subgradient."""


class Loss(Protocol):
    @property
    def targets(self) -> Floats:
        """One for each row."""

    @property
    def outputs(self) -> int: ...

    @property
    def is_smooth(self) -> bool: ...

    @property
    def is_piecewise(self) -> bool:
        """Whether it is made of linear and quadratic pieces, so that rows can settle."""

    def _replace(self, *, targets: Floats) -> "Loss": ...


@method
def value(loss: Loss, i: int, scores: Floats) -> float:
    """ℓ(s) for row `i`."""
    raise TypeError("value() runs only in compiled code")


@method
def dual(loss: Loss, i: int, pull: Floats) -> float:
    raise TypeError("dual() runs only in compiled code")


@method
def prox(
    loss: Loss, i: int, scores: Floats, prior: Floats, stiffness: float, pull: Floats, bend: Floats
) -> None:
    """Set `pull` to the maximiser of  dual(α) − α·s − stiffness · ‖α − prior‖² / 2.

    A loss that is not piecewise may stop short of it, unless the stiffness is `SHARP`.
    `bend` gets h, which gives −∂α/∂s: h itself for one output, and diag(h) − hhᵀ/Σh for several.
    """
    raise TypeError("respond() runs only in compiled code")


@method
def slack(loss: Loss, i: int, scores: Floats, pull: Floats) -> float:
    """How far the scores can move while `pull` stays their best response. If it is not now, a
    negative number: how far they would have to move."""
    raise TypeError("slack() runs only in compiled code")
