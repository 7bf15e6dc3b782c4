"""Grid search: cross-validating every point, for the estimators and for `maxmargin tune`.

A task is the regularization paths of one γ and ε in a group of folds. It runs on a thread or on a
cluster's worker, unless a checkpoint has its scores.
"""

import math
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.backend import ClusterRows, DeviceRows
from maxmargin._core.checkpoint import checkpoint_of
from maxmargin._core.errors import InputError
from maxmargin._core.parameters import one_of, require
from maxmargin._core.progress import Listener
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats
from maxmargin._core.stopping import Limits
from maxmargin._core.threads import ThreadPool, thread_count
from maxmargin.search.grid import Grid
from maxmargin.search.path import SCORE, UNCONVERGED, Fold, Search, score_paths
from maxmargin.search.scorers import StandardisedScorer
from maxmargin.svm.standardised import standardised, unit_of


class SearchResult(NamedTuple):
    table: Floats
    """Point of the grid × fold, with the last axis of `search.path`."""
    mean_scores: Floats
    best_index: int
    best_point: dict[str, Any]

    @property
    def best_score(self) -> float:
        return float(self.mean_scores[self.best_index])

    @property
    def refit_changes(self) -> dict[str, Any]:
        """To the settings, for the fit on all rows. The time and the checkpoint are used up."""
        return self.best_point | {"max_time": None, "checkpoint": None}


def grid_search(
    search: Search, grid: Grid, folds: Sequence[Fold], listener: Listener
) -> SearchResult:
    require("multi_class", search.settings.multi_class, one_of("ovo", "ovr"))
    Cs, places = np.unique(np.array(grid.Cs, float), return_inverse=True)
    paths = grid.paths
    if unit := unit_of(settings := search.settings, search.y, search.weights):
        scorer, own = (
            StandardisedScorer(search.scorer, settings, unit),
            standardised(settings, unit),
        )
        search, Cs = search._replace(settings=own, y=search.y / unit, scorer=scorer), Cs / unit
        if grid.epsilons:
            paths = [path | {"epsilon": path["epsilon"] / unit} for path in paths]
    table = _cross_validate(search, Cs, paths, folds, listener)
    listener.progress(1.0, math.nan)
    report_missing_scores(table, listener, search.settings.max_time)
    table = table[places].reshape(-1, *table.shape[2:])
    means = table[..., SCORE].mean(axis=1)
    best = int(np.nanargmax(means))
    return SearchResult(table, means, best, grid.points[best])


def _cross_validate(
    search: Search, Cs: Floats, paths: list[Any], folds: Sequence[Fold], listener: Listener
) -> Floats:
    """Results as C × path × fold."""
    settings, X = search.settings, search.X
    limits = replace(Limits.of(settings), certified=False)
    if isinstance(X, ClusterRows):
        threads = X.threads
    else:
        is_serial = callable(settings.kernel) or isinstance(X, DeviceRows)
        threads = 1 if is_serial else thread_count(settings.n_jobs)
        cache_size = settings.cache_size / threads
        search = search._replace(settings=settings.replace(cache_size=cache_size))
    groups = _fold_groups(search, len(Cs), len(folds), math.ceil(threads / len(paths)))
    # From the middle outward: if time runs out, the likeliest values have been tried.
    gammas = len(paths) // len({path.get("epsilon") for path in paths})
    order = sorted(range(len(paths)), key=lambda at: abs(at % gammas - (gammas - 1) / 2))
    tasks = [(at, group) for at in order for group in groups]
    table = np.empty((len(Cs), len(paths), len(folds), search.width))
    lock, done = threading.Lock(), 0.0

    def tick(share: float) -> None:
        nonlocal done
        with lock:
            done += share / len(tasks)
            listener.progress(min(done, 0.999), math.nan)

    def run(task: tuple[int, slice]) -> None:
        at, group = task
        slots = [checkpoint.slot(at * len(folds) + k) for k in range(len(folds))[group]]
        own, arguments = table[:, at, group], (Cs, paths[at], folds[group])
        if all(slot and slot.saved for slot in slots):
            own[:] = np.stack([slot.array("scores", own[:, 0]) for slot in filter(None, slots)], 1)
            tick(1.0)
        elif isinstance(X, ClusterRows):
            seconds = limits.seconds_left
            own[:] = X.run(pool, None, _on_worker, search._replace(X=None), *arguments, seconds)
            tick(1.0)
        else:
            own[:] = score_paths(search, *arguments, limits, pool, tick)
        for slot, scores in zip(slots, own.swapaxes(0, 1), strict=True):
            if slot and np.isfinite(scores).all() and not scores[:, UNCONVERGED].any():
                slot.offer(partial(dict, scores=scores), True)

    with (
        _checkpoint(search, Cs, paths, folds, listener.warn) as checkpoint,
        ThreadPool(threads) as pool,
    ):
        pool.map(run, tasks)
    return table


def _on_worker(
    X: Any, search: Search, Cs: Floats, path: Any, folds: Sequence[Fold], seconds: float
) -> Floats:
    limits = replace(Limits.of(search.settings, seconds), certified=False)
    search = search._replace(X=X)
    return score_paths(search, Cs, path, folds, limits, ThreadPool(1), lambda share: None)


def _checkpoint(
    search: Search, Cs: Floats, paths: list[Any], folds: Sequence[Fold], warn: Any
) -> Any:
    """It is of this data, these folds and whatever else the scores depend on."""
    settings, X, y, weights, scorer = search
    indices = [rows for fold in folds for rows in fold]
    more = {"Cs": Cs.tolist(), "gammas": [path["gamma"] for path in paths]}
    if "epsilon" in paths[0]:
        more["epsilons"] = [path["epsilon"] for path in paths]
    more |= {"scoring": scorer.name, "scorer": scorer.fingerprint, "definition": scorer.definition}
    # These change no solution, but they change its predictions, and a search keeps only scores.
    more |= {name: getattr(settings, name) for name in ("break_ties", "decision_function_shape")}
    return checkpoint_of(settings, warn, X, y, weights, [*map(len, indices)], *indices, **more)


def _fold_groups(search: Search, steps: int, folds: int, least: int) -> list[slice]:
    """At least `least` groups of folds, for paths of so many steps. A group's solutions are all
    kept until its last subproblem is solved, so it is no larger than the cache."""
    settings, y = search.settings, search.y
    classes = len(np.unique(y)) if settings.kind.task is Task.CLASSIFICATION else 1
    fold_bytes = len(y) * (64 + 8 * steps * classes)
    size = int(np.clip(settings.cache_size * 2**20 // fold_bytes, 1, math.ceil(folds / least)))
    return [slice(at, at + size) for at in range(0, folds, size)]


def report_missing_scores(table: Floats, listener: Listener, max_time: float | None) -> None:
    points = table.shape[0] * table.shape[1]
    unreached = int(np.isnan(table[..., UNCONVERGED]).any(axis=2).sum())
    if unreached == points:
        raise InputError(f"max_time={max_time:g} ran out before any point was scored. Raise it.")
    unscored = int(np.isnan(table[..., SCORE]).any(axis=2).sum()) - unreached
    if unscored + unreached == points:
        raise InputError("Every point of the grid has a fold whose score is NaN.")
    if unscored:
        listener.warn(f"{unscored} of {points} points have a fold whose score is NaN.")
    if unreached:
        listener.stopped(f"max_time={max_time:g} ran out with {unreached} of {points} points left.")
    elif rough := int((table[..., UNCONVERGED] > 0).any(axis=2).sum()):
        listener.stopped(
            f"At {rough} of {points} points a fit did not converge, so their scores are rough. "
            "Scale the features, try smaller Cs, or raise max_iter."
        )
