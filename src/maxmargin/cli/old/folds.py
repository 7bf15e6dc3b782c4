"""The folds of LIBSVM and LIBLINEAR, so that scores match theirs."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from maxmargin._core.rows import Indices


def label_order(y: Any) -> Indices:
    """Places among the sorted classes, by first appearance; but +1 comes before −1."""
    classes, firsts = np.unique(y, return_index=True)
    return np.array([1, 0]) if classes.tolist() == [-1, 1] else np.argsort(firsts)


def _c_rand() -> Iterator[int]:
    """What the GNU C library's unseeded rand() returns: rᵢ = rᵢ₋₃ + rᵢ₋₃₁."""
    start = [pow(16807, k, 2**31 - 1) for k in range(31)]
    recent, skipped = deque(start + start[:3], 31), 0
    while True:
        recent.append((recent[-3] + recent[0]) % 2**32)
        skipped += 1
        if skipped > 310:
            yield recent[-1] >> 1


def libsvm_folds(rows: int, count: int, y: Any = None) -> Indices:
    """Each row's fold. With `y`, every class is spread evenly."""
    groups, random, folds = [np.arange(rows)], _c_rand(), np.empty(rows, np.int64)
    if y is not None and count < rows:
        groups = [np.flatnonzero(y == label) for label in np.unique(y)[label_order(y)]]
    for group in groups:
        order = group.tolist()
        for at in range(len(order)):
            other = at + next(random) % (len(order) - at)
            order[at], order[other] = order[other], order[at]
        folds[order] = np.arange(count).repeat(np.diff(np.arange(count + 1) * len(order) // count))
    return folds
