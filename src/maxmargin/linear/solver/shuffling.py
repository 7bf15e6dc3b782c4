"""Random orders for compiled code. A `seed` holds the state of a linear congruential generator."""

from typing import Any

import numpy as np

from maxmargin._core.jit import helper
from maxmargin._core.rows import Indices

RUN = 16
_WINDOW = 128  # runs whose rows fit the processor's cache together


@helper
def shuffle(values: Indices, first: Any, count: int, seed: Indices) -> None:
    """Permute `count` values, from `first` on (Fisher-Yates)."""
    state, start = np.uint64(seed[0]), np.uint64(first)
    for left in range(count, 1, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = start + (((state >> np.uint64(33)) * np.uint64(left)) >> np.uint64(31))
        last = start + np.uint64(left - 1)
        values[last], values[other] = values[other], values[last]
    seed[0] = np.int64(state)


@helper
def scatter(rows: Indices, count: int, runs: Indices, seed: Indices, out: Indices) -> None:
    """The first `count` of the sorted `rows` in an order that is nearly random, but keeps runs of
    neighbours near each other in time: they share cache lines and pages."""
    total, done, first = (count + RUN - 1) // RUN, 0, 0
    for at in range(total):
        runs[at] = at * RUN
    shuffle(runs, np.int64(0), total, seed)
    for at in range(total):
        for position in range(runs[at], min(runs[at] + RUN, count)):
            out[done] = rows[position]
            done += 1
        if (at + 1) % _WINDOW == 0 or at == total - 1:
            shuffle(out, np.int64(first), done - first, seed)
            first = done
