"""The values of an `Expansion` on a device's rows. The host counts the votes."""

from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from maxmargin._core.rows import Floats, normal_matrix
from maxmargin._core.simd import aligned, padded
from maxmargin.backends.device.gram import DevicePlan
from maxmargin.kernels.sums import Keep
from maxmargin.svm.expansion import Expansion

_HOST_VALUES = 2**23
_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
_UNKNOWN = 1e100  # an error that leaves any row in doubt

_PLANS: WeakKeyDictionary[Expansion, DevicePlan] = WeakKeyDictionary()
"""A model's support vectors stay on the last device that it used, for as long as it lives."""


def evaluate(expansion: Expansion, X: Any, keep: Keep, *, exact: bool) -> None:
    """As `KernelSums.evaluate`, for `ArrayRows`."""
    expansion.kernel.check_domain(X)
    plan = _PLANS.get(expansion)
    if plan is None or plan.points.matrix.device != X.device:
        vectors = X.moved(X.device, normal_matrix(expansion.vectors), "The support vectors")
        plan = _PLANS[expansion] = DevicePlan(expansion.kernel, vectors)
    tiles, points = plan.tiles_for(X, exact=exact), plan.others(X)
    errors = np.zeros(X.shape[0])
    if is_rough := tiles is not plan.exact:
        errors = (plan.rounding(points) + plan.summing_errors(points.norms)) * _FLOAT32_EPSILON
    for span, sums in _sums(tiles, points, expansion.coefficients):
        if is_rough:
            is_lost = ~(np.isfinite(sums).all(axis=1) & (errors[span] < _UNKNOWN))
            sums[is_lost], errors[span][is_lost] = 0, _UNKNOWN
        values = aligned((sums.shape[1], padded(len(sums))), np.float64)
        values[:] = expansion.intercept[:, np.newaxis]
        values[:, : len(sums)] += sums.T
        keep(span, values, errors[span])


def _sums(tiles: Any, points: Any, coefficients: Any) -> Iterator[tuple[slice, Floats]]:
    """Rows × outputs, on the host."""
    X, (vectors, outputs) = points.matrix, coefficients.shape
    columns, every_row = tiles.columns(np.arange(vectors), points), np.arange(X.shape[0])
    if outputs <= X.width and vectors * outputs <= max(2 * X.tile_values, vectors):
        rows = tiles.rows(every_row, points)
        for span, sums in tiles.sums(rows, columns, coefficients.toarray()):
            yield span, X.device.download(sums)
        return
    # With many pairs of classes, the coefficients are nearly all 0. The host has them as sparse.
    step = max(_HOST_VALUES // max(vectors, outputs), 1)
    for span in (slice(at, at + step) for at in range(0, len(every_row), step)):
        K = np.empty((len(every_row[span]), vectors))
        tiles.matrix(tiles.rows(every_row[span], points), columns, K)
        yield span, K @ coefficients
