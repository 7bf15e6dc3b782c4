"""Timing several actions in turn, so that a noisy spell hits them all."""

import time
from collections.abc import Callable
from statistics import median
from typing import Any


def interleaved(
    repeats: int,
    *actions: Callable[[], Any],
    pause: float = 0.0,
    summary: Callable[[list[float]], float] = median,
) -> list[float]:
    """The seconds of each action, after one untimed call.

    A `pause` before each lets the threads of BLAS stop spinning.
    """
    seconds: list[list[float]] = [[] for _ in actions]
    for _ in range(repeats + 1):
        for action, record in zip(actions, seconds, strict=True):
            if pause:
                time.sleep(pause)
            start = time.perf_counter()
            action()
            record.append(time.perf_counter() - start)
    return [summary(record[1:]) for record in seconds]
