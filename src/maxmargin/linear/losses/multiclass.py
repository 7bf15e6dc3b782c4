"""The losses of a score for each class. `interface` states what each method does.

Targets are class numbers. A row's α sums to 0: it is positive for the row's own class y, and
negative for the others.
"""

import math
from typing import Any, NamedTuple

from maxmargin._core.jit import inline
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.scalars import exp, greater, lesser, log, log1p, plus


@inline
def _complete_sum(alpha: Floats, own: int, classes: int) -> None:
    """Set the α of the row's own class so that all sum to 0."""
    alpha[own] = total = 0.0
    for k in range(classes):
        total = plus(total, alpha[k])
    alpha[own] = 0.0 - total


@inline
def _best_other(scores: Floats, own: int, classes: int) -> float:
    best = -math.inf
    for k in range(classes):
        best = greater(best, scores[k] if k != own else -math.inf)
    return best


class _Hinge(NamedTuple):
    """The two multiclass hinges have one dual function. They differ in which α are feasible."""

    targets: Indices
    outputs: int
    margin: float = 1.0

    def dual(self, i: int, alpha: Floats) -> float:
        return float(self.margin * alpha[self.targets[i]])


class WestonWatkins(_Hinge):
    """Σ max(0, sₖ − s_y + margin) over the other classes k. Each −αₖ lies in [0, 1]."""

    is_smooth = False
    is_piecewise = True

    def value(self, i: int, scores: Floats) -> float:
        own, total = self.targets[i], 0.0
        for k in range(self.outputs):
            excess = greater(scores[k] - scores[own] + self.margin, 0)
            total = plus(total, excess if k != own else 0.0)
        return total

    def prox(
        self, i: int, scores: Floats, centre: Floats, sigma: float, alpha: Floats, curvature: Floats
    ) -> None:
        # −αₖ = clip(vₖ − T, 0, 1), where T is their sum (Wang and Scott, 2021). Newton's method
        # from the centre's sum finds the right linear piece of that equation sooner than a sort.
        own, inverse, total = self.targets[i], 1 / sigma, centre[self.targets[i]]
        level = scores[own]
        for k in range(self.outputs):
            alpha[k] = (scores[k] - level + self.margin) * inverse + (total - centre[k])
        alpha[own] = -1.0
        low, high, free = -1.0, float(self.outputs), 0
        for _ in range(200):
            found, free = 0.0, 0
            for k in range(self.outputs):
                share = alpha[k] - total
                found = plus(found, greater(lesser(share, 1), 0))
                free += (share > 0) & (share < 1)
            step = (found - total) / (1 + free)
            if not abs(step) > 1e-15 * (1 + total):
                break
            low, high = (total, high) if step > 0 else (low, total)
            total = total + step if low < total + step < high else (greater(low, 0) + high) / 2
        for k in range(self.outputs):
            share = alpha[k] - total
            curvature[k] = inverse if (share > 0) & (share < 1) else 0.0
            alpha[k] = 0.0 - greater(lesser(share, 1), 0)
        curvature[own] = inverse if free else 0.0
        _complete_sum(alpha, own, self.outputs)

    def slack(self, i: int, scores: Floats, alpha: Floats) -> float:
        own, least = self.targets[i], math.inf
        for k in range(self.outputs):
            excess = scores[k] - scores[own] + self.margin
            room = lesser(
                -excess if alpha[k] > -1 else math.inf, excess if alpha[k] < 0 else math.inf
            )
            least = lesser(least, room if k != own else math.inf)
        return least


class CrammerSinger(_Hinge):
    """max(0, sₖ − s_y + margin) at the worst other class k. e_y − α lies in the simplex."""

    is_smooth = False
    is_piecewise = True

    def value(self, i: int, scores: Floats) -> float:
        own = self.targets[i]
        return greater(_best_other(scores, own, self.outputs) - scores[own] + self.margin, 0)

    def prox(
        self, i: int, scores: Floats, centre: Floats, sigma: float, alpha: Floats, curvature: Floats
    ) -> None:
        # Project on the simplex (Michelot, 1986): raise a floor until the excess over it sums to 1.
        own, inverse = self.targets[i], 1 / sigma
        top = greater(_best_other(scores, own, self.outputs), scores[own] - self.margin)
        for k in range(self.outputs):
            alpha[k] = (scores[k] - top) * inverse - centre[k]
        alpha[own] = (scores[own] - self.margin - top) * inverse + (1 - centre[own])
        floor, count = -1.5, self.outputs + 1
        while True:
            total, above = 0.0, 0
            for k in range(self.outputs):
                total = plus(total, alpha[k] if alpha[k] > floor else 0.0)
                above += alpha[k] > floor
            if above >= count or not above:
                break
            floor, count = (total - 1) / above, above
        for k in range(self.outputs):
            curvature[k] = inverse if (alpha[k] > floor) & (count > 1) else 0.0
            alpha[k] = 0.0 if alpha[k] <= floor else (floor - alpha[k] if count > 1 else -1.0)
        is_out = alpha[own] == 0
        _complete_sum(alpha, own, self.outputs)
        alpha[own] = 1.0 if is_out else alpha[own]

    def slack(self, i: int, scores: Floats, alpha: Floats) -> float:
        own, count = self.targets[i], 0
        lowest, highest, outside = math.inf, -math.inf, -math.inf
        for k in range(self.outputs):
            level = scores[k] - self.margin if k == own else scores[k]
            inside = alpha[k] < (k == own)
            lowest = lesser(lowest, level if inside else math.inf)
            highest = greater(highest, level if inside else -math.inf)
            outside = greater(outside, -math.inf if inside else level)
            count += inside
        return lowest - (greater(highest, outside) if count > 1 else outside)


class Softmax(NamedTuple):
    """log Σ exp(sₖ − s_y). e_y − α holds the probabilities of the classes."""

    targets: Indices
    outputs: int

    @property
    def is_smooth(self) -> bool:
        return True

    @property
    def is_piecewise(self) -> bool:
        return False

    def value(self, i: int, scores: Floats) -> float:
        own, rest = self.targets[i], 0.0
        top = greater(_best_other(scores, own, self.outputs), scores[own])
        for k in range(self.outputs):
            rest = plus(rest, exp(scores[k] - top) if k != own else 0.0)
        lead = scores[own] - top
        return log1p(rest) if lead == 0 else log(rest + exp(lead)) - lead

    def dual(self, i: int, alpha: Floats) -> float:
        own, total = self.targets[i], 0.0
        for k in range(self.outputs):
            share = greater((k == own) - alpha[k], 0)
            total = plus(total, -share * log(share))
        return total

    def prox(
        self, i: int, scores: Floats, centre: Floats, sigma: float, alpha: Floats, curvature: Floats
    ) -> None:
        own, total = self.targets[i], 0.0
        top = greater(_best_other(scores, own, self.outputs), scores[own])
        for k in range(self.outputs):
            curvature[k] = exp(scores[k] - top)
            total = plus(total, curvature[k])
        for k in range(self.outputs):
            curvature[k] *= 1 / total
        # There is no closed form. Move from the centre toward these probabilities, by a step that
        # is safe given the entropy's least curvature between the two.
        damping = 0.0
        if sigma > 1e-100:
            distance = weighted = 1e-300
            for k in range(self.outputs):
                was = (k == own) - centre[k]
                square = (curvature[k] - was) * (curvature[k] - was)
                distance = plus(distance, square)
                weighted = plus(weighted, square / greater(greater(was, curvature[k]), 1e-300))
            damping = sigma * distance / weighted
        for k in range(self.outputs):
            alpha[k] = (damping * centre[k] - curvature[k]) * (1 / (1 + damping))
        _complete_sum(alpha, own, self.outputs)

    def slack(self, i: int, scores: Floats, alpha: Floats) -> float:
        return -1.0


JOINT_LOSSES: dict[str, Any] = {
    "weston_watkins": WestonWatkins,
    "crammer_singer": CrammerSinger,
    "softmax": Softmax,
}
