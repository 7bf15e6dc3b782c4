"""The losses of one score. `interface` states what each method does."""

import math
from typing import NamedTuple

from maxmargin._core.jit import inline
from maxmargin._core.rows import Floats
from maxmargin._core.scalars import exp, greater, lesser, log, log1p


class Tube(NamedTuple):
    """The distance from the target beyond `epsilon`, or its square.

    For targets of ±1, counting only the side toward 0 makes it the hinge.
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
        miss = self.targets[i] - scores[0]
        beyond = greater(
            (miss * self.targets[i] if self.one_sided else abs(miss)) - self.epsilon, 0
        )
        return beyond * beyond if self.squared else beyond

    def dual(self, i: int, pull: Floats) -> float:
        softness = 0.25 if self.squared else 0.0
        return float(pull[0] * (self.targets[i] - softness * pull[0]) - self.epsilon * abs(pull[0]))

    def prox(
        self, i: int, scores: Floats, prior: Floats, stiffness: float, pull: Floats, bend: Floats
    ) -> None:
        low, high = _limits(self, i)
        give = 1 / (stiffness + (0.5 if self.squared else 0.0))
        miss = self.targets[i] - scores[0] + stiffness * prior[0]
        free = (miss - greater(lesser(miss, self.epsilon), -self.epsilon)) * give
        pull[0] = greater(lesser(free, high), low)
        bend[0] = give if (low < free) & (free < high) & (abs(miss) >= self.epsilon) else 0.0

    def slack(self, i: int, scores: Floats, pull: Floats) -> float:
        low, high = _limits(self, i)
        miss = self.targets[i] - scores[0] - (0.5 if self.squared else 0.0) * pull[0]
        to_rise = (self.epsilon if pull[0] >= 0 else -self.epsilon) - miss
        to_fall = (self.epsilon if pull[0] <= 0 else -self.epsilon) + miss
        return lesser(
            to_rise if pull[0] < high else math.inf, to_fall if pull[0] > low else math.inf
        )


@inline
def _limits(tube: Tube, i: int) -> tuple[float, float]:
    reach = math.inf if tube.squared else 1.0
    low = 0.0 if tube.one_sided & (tube.targets[i] > 0) else -reach
    return low, 0.0 if tube.one_sided & (tube.targets[i] < 0) else reach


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

    def dual(self, i: int, pull: Floats) -> float:
        wrong = lesser(abs(pull[0]), 1)
        return -wrong * log(wrong) - (1 - wrong) * log(1 - wrong)

    def prox(
        self, i: int, scores: Floats, prior: Floats, stiffness: float, pull: Floats, bend: Floats
    ) -> None:
        odds = exp(-abs(scores[0]))
        likelier = 1 / (1 + odds)
        wrong = odds * likelier if self.targets[i] * scores[0] > 0 else likelier
        bend[0] = odds * likelier * likelier
        # The entropy curves least at the point on the way that is nearest to ½.
        was = abs(prior[0])
        middle = greater(lesser(was, wrong), lesser(greater(was, wrong), 0.5))
        held = stiffness * middle * (1 - middle)
        pull[0] = self.targets[i] * (wrong + held * was) / (1 + held)

    def slack(self, i: int, scores: Floats, pull: Floats) -> float:
        return -1.0
