"""The losses of a score for each class. `interface` states what each method does.

Targets are class numbers. A pull sums to 0: it raises the row's own class, and lowers the others.
"""

import math
from typing import Any, NamedTuple

from maxmargin._core.jit import inline
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.scalars import exp, greater, lesser, log, log1p, plus


@inline
def _settle(pull: Floats, own: int, classes: int) -> None:
    """Give the row's own class the sum of what the others lose."""
    pull[own] = total = 0.0
    for k in range(classes):
        total = plus(total, pull[k])
    pull[own] = 0.0 - total


@inline
def _best_rival(scores: Floats, own: int, classes: int) -> float:
    best = -math.inf
    for k in range(classes):
        best = greater(best, scores[k] if k != own else -math.inf)
    return best


class WestonWatkins(NamedTuple):
    """Σ max(0, sₖ − s_y + margin) over the other classes k. Each −αₖ lies in [0, 1]."""

    targets: Indices
    outputs: int
    margin: float = 1.0

    @property
    def is_smooth(self) -> bool:
        return False

    @property
    def is_piecewise(self) -> bool:
        return True

    def value(self, i: int, scores: Floats) -> float:
        own, total = self.targets[i], 0.0
        for k in range(self.outputs):
            excess = greater(scores[k] - scores[own] + self.margin, 0)
            total = plus(total, excess if k != own else 0.0)
        return total

    def dual(self, i: int, pull: Floats) -> float:
        return float(self.margin * pull[self.targets[i]])

    def prox(
        self, i: int, scores: Floats, prior: Floats, stiffness: float, pull: Floats, bend: Floats
    ) -> None:
        # −αₖ = clip(vₖ − T, 0, 1), where T is their sum (Wang and Scott, 2021). Newton's method
        # from the prior's sum finds the right linear piece of that equation sooner than a sort.
        own, give, total = self.targets[i], 1 / stiffness, prior[self.targets[i]]
        level = scores[own]
        for k in range(self.outputs):
            pull[k] = (scores[k] - level + self.margin) * give + (total - prior[k])
        pull[own] = -1.0
        low, high, free = -1.0, float(self.outputs), 0
        for _ in range(200):
            found, free = 0.0, 0
            for k in range(self.outputs):
                share = pull[k] - total
                found = plus(found, greater(lesser(share, 1), 0))
                free += (share > 0) & (share < 1)
            step = (found - total) / (1 + free)
            if not abs(step) > 1e-15 * (1 + total):
                break
            low, high = (total, high) if step > 0 else (low, total)
            total = total + step if low < total + step < high else (greater(low, 0) + high) / 2
        for k in range(self.outputs):
            share = pull[k] - total
            bend[k] = give if (share > 0) & (share < 1) else 0.0
            pull[k] = 0.0 - greater(lesser(share, 1), 0)
        bend[own] = give if free else 0.0
        _settle(pull, own, self.outputs)

    def slack(self, i: int, scores: Floats, pull: Floats) -> float:
        own, least = self.targets[i], math.inf
        for k in range(self.outputs):
            excess = scores[k] - scores[own] + self.margin
            room = lesser(
                -excess if pull[k] > -1 else math.inf, excess if pull[k] < 0 else math.inf
            )
            least = lesser(least, room if k != own else math.inf)
        return least


class CrammerSinger(NamedTuple):
    """max(0, sₖ − s_y + margin) at the worst other class k. e_y − α lies in the simplex."""

    targets: Indices
    outputs: int
    margin: float = 1.0

    @property
    def is_smooth(self) -> bool:
        return False

    @property
    def is_piecewise(self) -> bool:
        return True

    def value(self, i: int, scores: Floats) -> float:
        own = self.targets[i]
        return greater(_best_rival(scores, own, self.outputs) - scores[own] + self.margin, 0)

    def dual(self, i: int, pull: Floats) -> float:
        return float(self.margin * pull[self.targets[i]])

    def prox(
        self, i: int, scores: Floats, prior: Floats, stiffness: float, pull: Floats, bend: Floats
    ) -> None:
        # A projection on the simplex: raise the floor until the entries above it sum to 1.
        own, give = self.targets[i], 1 / stiffness
        top = greater(_best_rival(scores, own, self.outputs), scores[own] - self.margin)
        for k in range(self.outputs):
            pull[k] = (scores[k] - top) * give - prior[k]
        pull[own] = (scores[own] - self.margin - top) * give + (1 - prior[own])
        floor, count = -1.5, self.outputs + 1
        while True:
            total, above = 0.0, 0
            for k in range(self.outputs):
                total = plus(total, pull[k] if pull[k] > floor else 0.0)
                above += pull[k] > floor
            if above >= count or not above:
                break
            floor, count = (total - 1) / above, above
        for k in range(self.outputs):
            bend[k] = give if (pull[k] > floor) & (count > 1) else 0.0
            pull[k] = 0.0 if pull[k] <= floor else (floor - pull[k] if count > 1 else -1.0)
        is_out = pull[own] == 0
        _settle(pull, own, self.outputs)
        pull[own] = 1.0 if is_out else pull[own]

    def slack(self, i: int, scores: Floats, pull: Floats) -> float:
        own, count = self.targets[i], 0
        lowest, highest, outside = math.inf, -math.inf, -math.inf
        for k in range(self.outputs):
            level = scores[k] - self.margin if k == own else scores[k]
            inside = pull[k] < (k == own)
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
        top = greater(_best_rival(scores, own, self.outputs), scores[own])
        for k in range(self.outputs):
            rest = plus(rest, exp(scores[k] - top) if k != own else 0.0)
        lead = scores[own] - top
        return log1p(rest) if lead == 0 else log(rest + exp(lead)) - lead

    def dual(self, i: int, pull: Floats) -> float:
        own, total = self.targets[i], 0.0
        for k in range(self.outputs):
            share = greater((k == own) - pull[k], 0)
            total = plus(total, -share * log(share))
        return total

    def prox(
        self, i: int, scores: Floats, prior: Floats, stiffness: float, pull: Floats, bend: Floats
    ) -> None:
        own, total = self.targets[i], 0.0
        top = greater(_best_rival(scores, own, self.outputs), scores[own])
        for k in range(self.outputs):
            bend[k] = exp(scores[k] - top)
            total = plus(total, bend[k])
        for k in range(self.outputs):
            bend[k] *= 1 / total
        # Go toward these probabilities as far as the entropy's least curvature on the way allows.
        held = 0.0
        if stiffness > 1e-100:
            distance = curvature = 1e-300
            for k in range(self.outputs):
                was = (k == own) - prior[k]
                square = (bend[k] - was) * (bend[k] - was)
                distance = plus(distance, square)
                curvature = plus(curvature, square / greater(greater(was, bend[k]), 1e-300))
            held = stiffness * distance / curvature
        for k in range(self.outputs):
            pull[k] = (held * prior[k] - bend[k]) * (1 / (1 + held))
        _settle(pull, own, self.outputs)

    def slack(self, i: int, scores: Floats, pull: Floats) -> float:
        return -1.0


JOINT_LOSSES: dict[str, Any] = {
    "weston_watkins": WestonWatkins,
    "crammer_singer": CrammerSinger,
    "softmax": Softmax,
}
