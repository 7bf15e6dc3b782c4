"""Whether a kernel is narrow on some rows, and an order in which neighbours lie together."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from maxmargin._core.jit import jit
from maxmargin._core.rows import Floats, Indices, Matrix, compiled_form, copy_rows, entry, length
from maxmargin._core.threads import ThreadPool
from maxmargin.kernels.boxes import BOX, BoxTiles, enclose, least_exponent, near_boxes
from maxmargin.kernels.gram import is_worth_caching
from maxmargin.kernels.plan import PANEL_FEATURES, KernelPlan, mean_row
from maxmargin.kernels.tiles import MAX_ROWS, Points, Tiles

MANY_ROWS = 10_000
"""In a smaller problem, a box is too large a part of the whole."""
_SAMPLE = 128  # rows, or boxes
_SURVEYED = 40_000  # rows
_MOST_VALUES, _MOST_NEAR = 0.4, 0.6  # shares that are not negligible: of values, and of tiles
_LEAF = 48  # rows


class LocalPlan(KernelPlan):
    """A plan whose tiles skip negligible values, if rows and columns are each in `arrangement`."""

    is_local = True

    def __init__(self, plan: KernelPlan, root_mean_square: float, rows: int) -> None:
        """For problems of about this many `rows`."""
        super().__init__(plan.kernel, plan.points.matrix)
        self.typical_value = root_mean_square
        self.near, self._varying = self._survey(rows)

    def _choose_layout(self, X: Matrix, may_centre: bool) -> None:
        self.points, self._terms = Points(X, self.kernel, mean_row(X), False), X.shape[1]

    def _survey(self, rows: int) -> tuple[float, float]:
        """From some boxes: the share of pairs that are near, and how many features vary. Fewer of
        a sample's rows cover the room of a box."""
        features, centre = self.shape[1], np.asarray(self.points.centre)
        sample = np.linspace(0, self.shape[0] - 1, min(rows, _SURVEYED)).astype(np.int64)
        sample = sample[neighbourhood_order(self.points.matrix, sample)]
        size = max(BOX * len(sample) // rows, _LEAF)
        firsts = np.linspace(0, len(sample) - size, min(_SAMPLE, rows // BOX)).astype(np.int64)
        stage, boxes = np.empty((size, features)), np.empty((len(firsts), 2, features))
        for b, first in enumerate(firsts):
            copy_rows(self.points.data, sample[first : first + size], centre, stage)
            enclose(stage, size, boxes[b:])
        formula, least = self.kernel.formula(False), least_exponent(np.float32)
        near = sum(near_boxes(formula, box, boxes, least, firsts) for box in boxes)
        return near / len(boxes) ** 2, np.count_nonzero(boxes[:, 0] < boxes[:, 1]) / len(boxes)

    def arrangement(self, rows: Indices) -> Indices | None:
        return neighbourhood_order(self.points.matrix, rows) if len(rows) > MAX_ROWS else None

    def rounding(self, points: Points, radius: Any = None) -> Floats:
        # The features are rounded before they are subtracted, and skipped values are under 1.
        slope = self.kernel.slope(self.shape[1])
        return np.asarray(2 * slope * np.sqrt(points.norms) + math.sqrt(self._terms) / 2 + 3.5)

    @cached_property
    def fast(self) -> Tiles:
        is_in_range = 1e-12 < self._radius < 1e12 and 1e-12 < self.kernel.gamma < 1e12
        is_accurate = self.errors.max() * np.finfo(np.float32).eps < 1e-2
        return self._tiles(np.float32) if is_in_range and is_accurate else self.exact

    def _tiles(self, dtype: Any) -> Tiles:
        return BoxTiles(self.points, self.kernel.formula(False), dtype, self.near, self._varying)


def localised(plan: KernelPlan, rows: int) -> KernelPlan:
    """A `LocalPlan` in its place, if that skips most tiles of a problem with this many rows."""
    if rows < MANY_ROWS or plan.remote or plan.shape[1] > PANEL_FEATURES:
        return plan
    if math.isinf(plan.kernel.slope(plan.shape[1])):
        return plan
    tiles, sample = plan.exact, np.linspace(0, plan.shape[0] - 1, 2 * _SAMPLE).astype(np.int64)
    left, right = sample[::2].copy(), sample[1::2].copy()
    K = tiles.matrix(tiles.rows(left), tiles.columns(right), ThreadPool(1))
    if np.mean(2 ** least_exponent(np.float32) < K) > _MOST_VALUES:
        return plan
    local = LocalPlan(plan, math.sqrt(np.square(K).mean() + 1 / K.size), rows)
    # A cache would store whole rows of the matrix, and so skip nothing.
    return local if local.near <= _MOST_NEAR and not is_worth_caching(local.fast) else plan


def neighbourhood_order(X: Matrix, rows: Indices) -> Indices:
    """The positions of these rows, leaf after leaf of a k-d tree (Bentley, 1975).

    A node is split in the middle of its widest feature, as some of its rows show that. So rows
    that differ in a category, or lie far out, part from the rest early and leave tight boxes.
    """
    order, data, features = np.array([rows, np.arange(len(rows))]), compiled_form(X), X.shape[1]
    room = np.zeros(features), np.empty((_LEAF, features)), np.empty((1, 2, features))
    picks, nodes = np.empty(_LEAF, np.int64), [(0, len(rows))]
    while nodes:
        start, stop = nodes.pop()
        if stop - start > _LEAF:
            own = order[:, start:stop]
            middle = start + _split(data, own[0], own[1], picks, *room)
            nodes += [(start, middle), (middle, stop)]
    return np.array(order[1])


@jit
def _split(
    X: Any,
    rows: Indices,
    positions: Indices,
    picks: Indices,
    origin: Floats,
    stage: Floats,
    box: Floats,
) -> int:
    """Move the rows of the lower part to the front, and count them. Neither part is empty."""
    for r in range(len(picks)):
        picks[r] = rows[r * len(rows) // len(picks)]
    copy_rows(X, picks, origin, stage)
    enclose(stage, len(picks), box)
    least, greatest, widest = box[0, 0], box[0, 1], 0
    for k in range(len(origin)):
        if greatest[k] - least[k] > greatest[widest] - least[widest]:
            widest = k
    middle, low = least[widest] / 2 + greatest[widest] / 2, 0
    for r in range(len(rows)):
        i, value = rows[r], 0.0
        for k in range(widest if length(X, i) == len(origin) else 0, length(X, i)):
            column, stored = entry(X, i, k)
            if column >= widest:
                value = stored if column == widest else 0.0
                break
        if value < middle:
            rows[r], rows[low] = rows[low], i
            positions[r], positions[low] = positions[low], positions[r]
            low += 1
    return low if 0 < low < len(rows) else len(rows) // 2
