"""Cross-validating a whole grid: dividing it into walks, and running those."""

import itertools
import math
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from maxmargin._core.backend import RemoteRows
from maxmargin._core.checkpoint import checkpoint_of
from maxmargin._core.errors import InputError
from maxmargin._core.parameters import one_of, require
from maxmargin._core.progress import Listener
from maxmargin._core.rows import Floats
from maxmargin._core.stopping import Limits
from maxmargin._core.threads import ThreadPool, thread_count
from maxmargin.search.path import SCORE, SHORT, Fold, Study, walk


def cross_validate(
    study: Study, gammas: Sequence[Any], folds: Sequence[Fold], listener: Listener
) -> Floats:
    """Results as C × γ × fold, with the last axis of `walk`. The Cs may be in any order."""
    settings, (Cs, places) = study.settings, np.unique(study.Cs, return_inverse=True)
    require("multi_class", settings.multi_class, one_of("ovo", "ovr"))
    limits = replace(Limits.of(settings), certified=False)
    X, threads = study.X, 1 if callable(settings.kernel) else thread_count(settings.n_jobs)
    is_remote = isinstance(X, RemoteRows)
    threads, cache_size = (
        (X.threads, settings.cache_size) if is_remote else (threads, settings.cache_size / threads)
    )
    groups = _groups(study, len(folds), math.ceil(threads / len(gammas)), cache_size)
    # From the middle outward: if time runs out, the likeliest values have been tried.
    order = sorted(range(len(gammas)), key=lambda at: abs(at - (len(gammas) - 1) / 2))
    tasks = [(at, group) for at in order for group in groups]
    study = study._replace(Cs=Cs, settings=settings.replace(cache_size=cache_size))
    table, lock, done = np.empty((len(Cs), len(gammas), len(folds), 4)), threading.Lock(), [0.0]

    def tick(share: float) -> None:
        with lock:
            done[0] += share / len(tasks)
            listener.progress(min(done[0], 0.999), math.nan)

    def run(task: tuple[int, slice]) -> None:
        at, group = task
        slots = [checkpoint.slot(at * len(folds) + k) for k in range(len(folds))[group]]
        own = table[:, at, group]
        if all(slot and slot.saved for slot in slots):
            own[:] = np.stack([slot.array("scores", own[:, 0]) for slot in filter(None, slots)], 1)
            tick(1.0)
        elif is_remote:
            seconds = limits.deadline - time.monotonic()
            own[:] = X.run(
                pool, None, _walk_apart, study._replace(X=None), gammas[at], folds[group], seconds
            )
            tick(1.0)
        else:
            own[:] = walk(study, gammas[at], folds[group], limits, pool, tick)
        for slot, scores in zip(slots, own.swapaxes(0, 1), strict=True):
            if slot and np.isfinite(scores).all() and not scores[:, SHORT].any():
                slot.offer(partial(dict, scores=scores), True)

    rest = (
        study.y,
        study.weights,
        [len(part) for fold in folds for part in fold],
        *itertools.chain(*folds),
    )
    grid = {"Cs": Cs.tolist(), "gammas": list(gammas), "scoring": study.score.__name__}
    grid["scorer"] = getattr(study.score, "fingerprint", "")
    # These change no solution, but they change its predictions, and a search keeps only scores.
    grid |= {name: getattr(settings, name) for name in ("break_ties", "decision_function_shape")}
    with checkpoint_of(settings, X, *rest, **grid) as checkpoint, ThreadPool(threads) as pool:
        pool.map(run, tasks)
    listener.progress(1.0, math.nan)
    _review(table, listener, settings.max_time)
    return table[places]


def _walk_apart(X: Any, study: Study, gamma: Any, folds: Sequence[Fold], seconds: float) -> Floats:
    """On one thread of a worker."""
    limits = replace(Limits.of(study.settings, seconds), certified=False)
    return walk(study._replace(X=X), gamma, folds, limits, ThreadPool(1), lambda share: None)


def _groups(study: Study, folds: int, least: int, megabytes: float) -> list[slice]:
    """Folds to walk together. Their solutions are all kept until the last output is solved."""
    classes = len(np.unique(study.y)) if study.settings.kind.name == "svc" else 1
    each = len(study.y) * (64 + 8 * len(study.Cs) * classes)
    step = int(np.clip(megabytes * 2**20 // each, 1, math.ceil(folds / least)))
    return [slice(at, at + step) for at in range(0, folds, step)]


def _review(table: Floats, listener: Listener, max_time: float | None) -> None:
    points = table.shape[0] * table.shape[1]
    unreached = int(np.isnan(table[..., SHORT]).any(axis=2).sum())
    if unreached == points:
        raise InputError(f"max_time={max_time:g} ran out before any point was scored. Raise it.")
    unscored = int(np.isnan(table[..., SCORE]).any(axis=2).sum()) - unreached
    if unscored + unreached == points:
        raise InputError("Every point of the grid has a fold whose score is NaN.")
    if unscored:
        listener.warn(f"{unscored} of {points} points have a fold whose score is NaN.")
    if unreached:
        listener.stopped(f"max_time={max_time:g} ran out with {unreached} of {points} points left.")
    elif short := int((table[..., SHORT] > 0).any(axis=2).sum()):
        listener.stopped(
            f"At {short} of {points} points a fit did not converge, so their scores are rough. "
            "Scale the features, try smaller Cs, or raise max_iter."
        )
