"""Tiles for a narrow kernel, which skip the values that bounding boxes prove negligible.

Each run of consecutive points has a box: the least and the greatest value of every feature. The
distance between two boxes bounds the distance between their points from below, and so bounds every
kernel value of their tile from above. A tile is skipped if that bound is far under one rounding
error. This pays when neighbours are consecutive: see `kernels.locality`.

A feature that is constant in a box of columns is left out of its panels, and enters as a shift of
each row. Terms are differences, as the expansion into a product cancels badly at a large γ.
"""

from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.jit import inline, jit
from maxmargin._core.memory import claim, complete, completed, task_queue
from maxmargin._core.rows import Floats, Indices, copy_rows
from maxmargin._core.simd import aligned, as_matrix, lanes, scratch, width
from maxmargin._core.threads import LONGEST_CALL, WORTH_A_THREAD, ThreadPool
from maxmargin.kernels.functions import Formula
from maxmargin.kernels.panels import HEIGHT, PanelTiles, sum_tile
from maxmargin.kernels.tiles import Destination, Operand, Points, finish, term

BOX = 256
"""Columns in a box. A box of rows has `HEIGHT`."""
_SPARE_BITS = 4  # A skipped value is under the machine epsilon by this many powers of 2.
_STAGE_BYTES = 2**20


class BoxedRows(NamedTuple):
    values: Floats
    boxes: Floats
    """Boxes × (least, greatest) × features. The last box holds all the others."""


class BoxedColumns(NamedTuple):
    panels: Floats
    """Box after box, and in each panel after panel, of the features that vary in that box."""
    boxes: Floats
    starts: Indices
    """Each box's first row of `panels`."""


class BoxTiles(PanelTiles):
    """`near` is about the share of tiles that are not skipped; `varying`, the features in each."""

    def __init__(
        self, points: Points, formula: Formula, dtype: Any, near: float, varying: float
    ) -> None:
        super().__init__(points, formula, dtype)
        self._tile_cost = (1.5 * varying + 24) * self.dtype.itemsize / 200
        self.cost = near * self._tile_cost

    def _lay_rows(self, points: Points, index: Indices) -> BoxedRows:
        values = super()._lay_rows(points, index)
        boxes = np.empty((-(-len(index) // HEIGHT) + 1, 2, self._features), self.dtype)
        enclose(values[: len(index)], HEIGHT, boxes)
        enclose(boxes[:-1].reshape(-1, self._features), 2 * len(boxes), boxes[-1:])
        return BoxedRows(values, boxes)

    def _lay_columns(self, points: Points, index: Indices, pool: ThreadPool) -> Any:
        count, step = lanes(self.dtype), BOX * max(1, _STAGE_BYTES // (BOX * self.row_bytes))
        boxes = np.empty((-(-len(index) // BOX), 2, self._features), self.dtype)

        def lay(at: int) -> Floats:
            part, own = index[at : at + step], boxes[at // BOX : (at + step) // BOX]
            stage = np.zeros((len(own) * BOX, self._features), self.dtype)
            copy_rows(points.data, part, self._centre, stage)
            enclose(stage[: len(part)], BOX, own)
            varying = np.count_nonzero(own[:, 0] < own[:, 1])
            panels = np.empty((varying * BOX // count, count), self.dtype)
            _transpose(stage, own, panels)
            return panels

        parts = pool.map(lay, range(0, len(index), step))
        starts = np.append(0, np.cumsum((boxes[:, 0] < boxes[:, 1]).sum(axis=1) * (BOX // count)))
        panels = aligned((starts[-1] + 1, count), self.dtype)
        np.concatenate([panels[:0], *parts], out=panels[:-1])
        return BoxedColumns(panels, boxes, starts)

    def sweep(
        self, rows: Operand, columns: Operand, to: Destination, out: Floats, pool: ThreadPool
    ) -> None:
        # Every value of a matrix has to be stored.
        least = -np.inf if isinstance(to, np.ndarray) else least_exponent(self.dtype)
        near = np.empty(len(columns.values.boxes), np.int64)
        near = near[
            : near_boxes(self.formula, rows.values.boxes[-1], columns.values.boxes, least, near)
        ]
        box_cost = self._tile_cost * rows.size * BOX
        step = max(pool.size, int(pool.size * LONGEST_CALL / box_cost))
        for start in range(0, len(near), step):
            pool.check()
            part, queue = near[start : start + step], task_queue()

            def call(wait: bool, part: Indices = part, queue: Indices = queue) -> None:
                shifts, packed = (
                    np.empty_like(rows.shifts),
                    np.zeros_like(rows.values.values[:HEIGHT]),
                )
                _sweep_boxes(
                    self.formula, rows.values, columns.values, columns.shifts, part, least, to, out,
                    shifts, packed, np.empty(self._features, np.int64), queue, wait,
                )  # fmt: skip

            if helpers := min(pool.spare, int(len(part) * box_cost / WORTH_A_THREAD / 2)):
                pool.share(call, helpers)
            else:
                call(True)


def least_exponent(dtype: Any) -> float:
    """Values under 2 to this power are skipped."""
    return float(np.log2(np.finfo(dtype).eps)) - _SPARE_BITS


@jit
def enclose(values: Floats, size: int, boxes: Floats) -> None:
    """The box of each run of `size` rows."""
    for i in range(len(values)):
        line, least, greatest = values[i], boxes[i // size, 0], boxes[i // size, 1]
        if i % size == 0:
            for k in range(len(line)):
                least[k] = greatest[k] = line[k]
        for k in range(len(line)):
            least[k] = line[k] if line[k] < least[k] else least[k]
        for k in range(len(line)):
            greatest[k] = line[k] if line[k] > greatest[k] else greatest[k]


@jit
def _transpose(stage: Floats, boxes: Floats, panels: Floats) -> None:
    done = 0
    for first in range(0, len(stage), panels.shape[1]):
        box = boxes[first // BOX]
        for k in range(stage.shape[1]):
            if box[0, k] < box[1, k]:
                for lane in range(panels.shape[1]):
                    panels[done, lane] = stage[np.uint64(first + lane), k]
                done += 1


@inline
def _is_near(formula: Formula, a: Floats, b: Floats, least: float) -> bool:
    exponent = 0.0
    for k in range(a.shape[1]):
        gap = max(a[0, k] - b[1, k], b[0, k] - a[1, k])
        if gap > 0:
            exponent += formula.scale * term(formula, 0.0, np.float64(gap))
            if exponent < least:
                return False
    return True


@jit
def near_boxes(formula: Formula, box: Floats, boxes: Floats, least: float, out: Indices) -> int:
    """List the `boxes` with which `box` may have a value of 2 to the `least` or more."""
    count = 0
    for b in range(len(boxes)):
        out[count] = b
        count += _is_near(formula, box, boxes[b], least)
    return count


@inline
def _pack(
    formula: Formula,
    rows: Floats,
    own: Floats,
    box: Floats,
    varying: Indices,
    packed: Floats,
    shifts: Floats,
) -> None:
    """Copy the `varying` features of the rows, and sum the terms of the others into `shifts`."""
    for r in range(len(rows)):
        shifts[r] = 0
        for k in range(len(varying)):
            packed[r, k] = rows[r, np.uint64(varying[k])]
    for k in range(rows.shape[1]):
        constant = box[0, k]
        if constant == box[1, k] and (own[0, k] != constant or own[1, k] != constant):
            for r in range(len(rows)):
                shifts[r] += formula.scale * term(formula, rows[r, k], constant)


@jit
def _sweep_boxes(
    formula: Formula,
    rows: BoxedRows,
    columns: BoxedColumns,
    no_shifts: Floats,
    near: Indices,
    least: float,
    to: Destination,
    out: Floats,
    shifts: Floats,
    packed: Floats,
    features: Indices,
    queue: Indices,
    wait: bool,
) -> None:
    """A task is one of the `near` boxes of columns. `shifts`, `packed` and `features` are room."""
    tile, count = scratch(packed, HEIGHT), width(packed)
    while True:
        task = claim(queue)
        if task >= len(near):
            break
        b, varying = near[task], 0
        box = columns.boxes[b]
        for k in range(len(features)):
            features[varying] = k
            varying += box[0, k] < box[1, k]
        for first in range(0, len(shifts), HEIGHT):
            own, height = rows.boxes[first // HEIGHT], min(HEIGHT, len(shifts) - first)
            if not _is_near(formula, own, box, least):
                continue
            part = rows.values[first : first + height]
            _pack(formula, part, own, box, features[:varying], packed, shifts[first:])
            start = columns.starts[b]
            for at in range(b * BOX, min((b + 1) * BOX, len(no_shifts)), count):
                panel = as_matrix(columns.panels[start], varying, count)
                sum_tile(formula, packed, np.int64(0), height, panel, tile)
                finish(formula, tile[:height], shifts, first, no_shifts, at, to, out)
                start += varying
        complete(queue)
    while wait and completed(queue) < len(near):
        pass
