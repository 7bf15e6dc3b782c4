"""The search for a linear model's C.

Each fold follows its regularization path: C rises, and a fit starts from the last one's weights and
dual variables, as in Chu, Chung, Hsieh and Lin (2015). Held-out rows have a weight of 0.
"""

import math
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from maxmargin._core.backend import DeviceRows, RemoteRows
from maxmargin._core.checkpoint import checkpoint_of
from maxmargin._core.progress import Listener, Relay
from maxmargin._core.registry import train
from maxmargin._core.rows import Floats, Matrix, take
from maxmargin._core.stopping import Limits, Status
from maxmargin._core.threads import ThreadPool, thread_count
from maxmargin.search.path import SCORE, UNCONVERGED, Fold, in_a_fold
from maxmargin.search.scorers import Scorer
from maxmargin.search.train import SearchResult, report_missing_scores


def linear_search(
    settings: Any,
    X: Matrix,
    y: Any,
    weights: Floats,
    scorer: Scorer,
    Cs: list[float],
    folds: Sequence[Fold],
    listener: Listener,
) -> SearchResult:
    """All folds take each step together, so a search that runs out of time has whole points."""
    path, places = np.unique(np.array(Cs, float), return_inverse=True)
    table, limits = np.full((len(path), len(folds), 4), np.nan), Limits.of(settings)
    threads = 1 if isinstance(X, RemoteRows) else thread_count(settings.n_jobs)
    own = settings.replace(warm_start=True, checkpoint=None, n_jobs=max(threads // len(folds), 1))
    if getattr(own, "probability", False) and not scorer.needs_probabilities:
        own = own.replace(probability=False)
    fits: list[Any] = [None] * len(folds)
    relay = Relay(listener)

    def advance(step: int, k: int) -> None:
        if (seconds := limits.seconds_left) <= 0:
            return
        start, (rows, test) = time.perf_counter(), folds[k]
        point = own.replace(C=float(path[step]), max_time=seconds if seconds < math.inf else None)
        used = weights * np.bincount(rows, minlength=len(y))
        with in_a_fold():
            fits[k] = fit = train(point, X, y, used, relay, earlier=fits[k])
        if Status.MAX_TIME not in fit.statuses:
            middle = time.perf_counter()
            held_out = X.subset(test) if isinstance(X, DeviceRows) else take(X, test)
            score = scorer(fit, held_out, y[test], weights[test])
            table[step, k] = score, middle - start, time.perf_counter() - middle, not fit.converged

    tests = [fold.test for fold in folds]
    more = {"Cs": path.tolist(), "scoring": scorer.name}
    with (
        checkpoint_of(settings, listener.warn, X, y, weights, *tests, **more) as checkpoint,
        ThreadPool(threads) as pool,
    ):
        for step, scores in enumerate(table):
            if (slot := checkpoint.slot(step)) and slot.saved:
                scores[:] = slot.array("scores", scores)
            else:
                pool.map(partial(advance, step), range(len(folds)))
            if slot and np.isfinite(scores).all() and not scores[:, UNCONVERGED].any():
                slot.offer(partial(dict, scores=scores), True)
            listener.progress((step + 1) / len(path), math.nan)
    report_missing_scores(table[:, np.newaxis], listener, settings.max_time)
    means = table[places, :, SCORE].mean(axis=1)
    best = int(np.nanargmax(means))
    return SearchResult(table[places], means, best, {"C": Cs[best]})
