"""The losses of one score. `interface` states what each method does."""

import math
from typing import NamedTuple

from maxmargin._core.jit import inline
from maxmargin._core.rows import Floats
from maxmargin._core.scalars import exp, greater, lesser, log, log1p


class Tube(NamedTuple):
    """The ε-insensitive loss max(0, |y − s| − ε), or its square.

    For targets of ±1, counting only errors toward 0 makes it the hinge, max(0, 1 − y·s).
    """

    targets: Floats
    epsilon: float
    one_sided: bool
    squared: bool

    @property
    def outputs(self) -> int:
        return 1

    @property
    def is_piecewise(self) -> bool:
        return True

    @property
    def is_smooth(self) -> bool:
        return self.squared

    def value(self, i: int, scores: Floats) -> float:
        residual = self.targets[i] - scores[0]
        error = residual * self.targets[i] if self.one_sided else abs(residual)
        beyond = greater(error - self.epsilon, 0)
        return beyond * beyond if self.squared else beyond

    def dual(self, i: int, alpha: Floats) -> float:
        quadratic = 0.25 if self.squared else 0.0
        own = alpha[0]
        return float(own * (self.targets[i] - quadratic * own) - self.epsilon * abs(own))

    def prox(
        self, i: int, scores: Floats, centre: Floats, sigma: float, alpha: Floats, curvature: Floats
    ) -> None:
        low, high = _bounds(self, i)
        inverse = 1 / (sigma + (0.5 if self.squared else 0.0))
        residual = self.targets[i] - scores[0] + sigma * centre[0]
        free = (residual - greater(lesser(residual, self.epsilon), -self.epsilon)) * inverse
        alpha[0] = greater(lesser(free, high), low)
        is_free = (low < free) & (free < high) & (abs(residual) >= self.epsilon)
        curvature[0] = inverse if is_free else 0.0

    def slack(self, i: int, scores: Floats, alpha: Floats) -> float:
        low, high = _bounds(self, i)
        residual = self.targets[i] - scores[0] - (0.5 if self.squared else 0.0) * alpha[0]
        to_rise = (self.epsilon if alpha[0] >= 0 else -self.epsilon) - residual
        to_fall = (self.epsilon if alpha[0] <= 0 else -self.epsilon) + residual
        return lesser(
            to_rise if alpha[0] < high else math.inf, to_fall if alpha[0] > low else math.inf
        )


@inline
def _bounds(tube: Tube, i: int) -> tuple[float, float]:
    """The interval in which the row's α is feasible."""
    upper = math.inf if tube.squared else 1.0
    low = 0.0 if tube.one_sided & (tube.targets[i] > 0) else -upper
    return low, 0.0 if tube.one_sided & (tube.targets[i] < 0) else upper


def hinge(signs: Floats, *, squared: bool = False) -> Tube:
    return Tube(signs, 0.0, True, squared)


def insensitive(targets: Floats, epsilon: float, *, squared: bool = False) -> Tube:
    return Tube(targets, float(epsilon), False, squared)


class Logistic(NamedTuple):
    """log(1 + exp(−y·s)) for targets y of ±1. y·α is the probability of the other class."""

    targets: Floats

    @property
    def outputs(self) -> int:
        return 1

    @property
    def is_smooth(self) -> bool:
        return True

    @property
    def is_piecewise(self) -> bool:
        return False

    def value(self, i: int, scores: Floats) -> float:
        return greater(-self.targets[i] * scores[0], 0) + log1p(exp(-abs(scores[0])))

    def dual(self, i: int, alpha: Floats) -> float:
        wrong = lesser(abs(alpha[0]), 1)
        return -wrong * log(wrong) - (1 - wrong) * log(1 - wrong)

    def prox(
        self, i: int, scores: Floats, centre: Floats, sigma: float, alpha: Floats, curvature: Floats
    ) -> None:
        odds = exp(-abs(scores[0]))
        likelier = 1 / (1 + odds)
        wrong = odds * likelier if self.targets[i] * scores[0] > 0 else likelier
        curvature[0] = odds * likelier * likelier
        # There is no closed form. Move from the centre toward `wrong`, by a step that is safe given
        # the entropy's least curvature between the two, which is at the point nearest to ½.
        was = abs(centre[0])
        middle = greater(lesser(was, wrong), lesser(greater(was, wrong), 0.5))
        damping = sigma * middle * (1 - middle)
        alpha[0] = self.targets[i] * (wrong + damping * was) / (1 + damping)

    def slack(self, i: int, scores: Floats, alpha: Floats) -> float:
        return -1.0
