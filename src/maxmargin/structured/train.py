"""Training a structured model: from data and settings to an oracle, and then a `StructuredFit`.

Each kind has a trainer: see `Settings.trainer`. If a trainer is given `classes`, they are in
increasing order and include all of y.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxmargin._core import data
from maxmargin._core.errors import InputError, SettingError
from maxmargin._core.progress import Listener, Monitor
from maxmargin._core.registry import load
from maxmargin._core.rows import Floats, Indices, normal_matrix, require_room
from maxmargin._core.stopping import GapTracker, Limits, Status
from maxmargin._core.threads import ThreadPool, single_threaded_blas, thread_count
from maxmargin.linear.model import LinearModel
from maxmargin.structured.model import ChainModel, CustomModel, MultilabelModel, StructuredFit
from maxmargin.structured.parameters import (
    CommonSettings,
    MultilabelSettings,
    SequenceSettings,
    StructuredSettings,
)
from maxmargin.structured.problem import Oracle, padded
from maxmargin.structured.solver import cutting_plane, frank_wolfe
from maxmargin.structured.solver.cache import ConstraintCache
from maxmargin.structured.structures import multilabel
from maxmargin.structured.structures.chain import chain_of
from maxmargin.structured.structures.inference import CustomOracle, Decoder, Inference

_FULL_LABELS = 10  # up to which interactions="auto" links all pairs
_FEW_WEIGHTS = 2000  # up to which solver="auto" may change to cutting planes


def train_structured(
    settings: StructuredSettings,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    listener: Listener | None = None,
    *,
    classes: NDArray[Any] | None = None,
) -> StructuredFit:
    job = _Job(settings, X, np.arange(len(y) + 1), sample_weight, listener)
    rescales_slack = settings.rescaling == "slack"
    if settings.is_custom:
        with ThreadPool(thread_count(settings.n_jobs)) as pool:
            w = job.solve(CustomOracle(settings.structure, X, y, job.used, rescales_slack), pool)
        return job.conclude(CustomModel(w), (len(y), len(w)))
    (classes, truth), costs = _coded(y, classes), settings.structure.costs
    if np.ndim(costs) and len(costs) != len(classes):
        raise InputError(f"costs is for {len(costs)} classes, and y has {len(classes)}.")
    chain = chain_of(len(classes), costs, has_transitions=False, rescales_slack=rescales_slack)
    coef, intercept, _ = job.solve_built_in(chain, truth)
    return job.conclude(LinearModel(coef, intercept, classes), X.shape)


def train_sequence(
    settings: SequenceSettings,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    listener: Listener | None = None,
    *,
    starts: Indices | None = None,
    classes: NDArray[Any] | None = None,
    vocabulary: tuple[str, ...] | None = None,
) -> StructuredFit:
    """A sequence is the rows from one of `starts` to the next, and has one weight."""
    starts = np.arange(len(y) + 1) if starts is None else starts
    job = _Job(settings, X, starts, sample_weight, listener, vocabulary)
    classes, truth = _coded(y, classes)
    count = len(classes)
    require_room(count * settings.transitions, count, "The transitions")
    chain = chain_of(count, has_transitions=settings.transitions)
    coef, intercept, links = job.solve_built_in(chain, truth)
    table = links.reshape(count, -1)[:, :count].copy() if settings.transitions else None
    model = ChainModel(coef, intercept, classes, transitions=table, vocabulary=vocabulary)
    return job.conclude(model, X.shape)


def train_multilabel(
    settings: MultilabelSettings,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    listener: Listener | None = None,
) -> StructuredFit:
    job = _Job(settings, X, np.arange(len(y) + 1), sample_weight, listener)
    classes, y = _coded(y, None) if y.ndim == 1 else (None, y)
    count, interactions = y.shape[1], settings.interactions
    rescales_slack = settings.rescaling == "slack"
    if interactions == "auto":
        interactions = "full" if count <= _FULL_LABELS or rescales_slack else "tree"
    is_full = interactions == "full"
    if is_full and count > multilabel.MOST_ENUMERATED:
        raise SettingError(
            f"interactions='full' and rescaling='slack' try every set of labels, so they take at "
            f"most {multilabel.MOST_ENUMERATED} labels; y has {count}. Use interactions='tree'."
        )
    if rescales_slack and not is_full:
        raise SettingError("rescaling='slack' needs interactions='full'.")
    pairs = multilabel.all_pairs(count if is_full else 0)
    if interactions == "tree":
        require_room(16 * count, count, "The tree of labels")
        pairs = multilabel.spanning_tree(y.astype(np.float64), job.weights)
    graph = multilabel.LabelGraph(count, pairs, is_full, rescales_slack)
    coef, intercept, links = job.solve_built_in(graph, y)
    model = MultilabelModel(coef, intercept, classes, pairs=pairs, links=links)
    return job.conclude(model, X.shape)


def _coded(y: Any, classes: NDArray[Any] | None) -> tuple[NDArray[Any], Indices]:
    """The classes, and each row's place among them as a column."""
    classes, codes = data.classes_of(y) if classes is None else (classes, classes.searchsorted(y))
    return classes, codes[:, np.newaxis]


class _Job:
    """The steps that all kinds share: weigh the examples, solve, and conclude."""

    def __init__(
        self,
        settings: CommonSettings,
        X: Any,
        starts: Indices,
        sample_weight: Any,
        listener: Listener | None,
        vocabulary: tuple[str, ...] | None = None,
    ) -> None:
        self._settings, self._listener = settings, listener or Listener()
        X = X if settings.is_custom else normal_matrix(X)
        self._X, self._lengths = X, np.diff(starts)
        self.weights = data.row_weights(sample_weight, len(self._lengths), self._listener.warn)
        data.require_range(settings.C, self.weights)
        self.used = np.flatnonzero(self.weights * self._lengths)
        """The examples that have weight and rows."""
        if not len(self.used):
            raise InputError("Every sequence that has weight is empty.")
        name = self._listener.feature_name if vocabulary is None else vocabulary.__getitem__
        self._monitor = Monitor(
            self._listener,
            [len(self.used)],
            lambda: "" if settings.is_custom else data.scale_advice(X, name),
        )

    def solve_built_in(self, decoder: Decoder, truth: Indices) -> tuple[Floats, Floats, Floats]:
        """The coefficients, the intercepts and the direct weights."""
        X, lengths, settings = self._X, self._lengths, self._settings
        if lengths[self.used].sum() < len(truth):
            rows = (self.weights != 0).repeat(lengths)
            X, truth = X[rows], truth[rows]
        require_room(padded(decoder.sizes.labels), X.shape[1] + 1, "A structured model")
        starts = np.append(0, lengths[self.used].cumsum())
        with ThreadPool(thread_count(settings.n_jobs)) as pool:
            oracle = Inference(decoder, X, starts, settings.fit_intercept, pool, truth)
            table, direct = oracle.layout.split(self.solve(oracle, pool))
        coef = table[:, : decoder.sizes.labels].T
        return coef[:, :-1].copy(), coef[:, -1].copy(), direct.copy()

    def solve(self, oracle: Oracle, pool: ThreadPool) -> Floats:
        """Returns w, and keeps its certificate for `conclude`."""
        settings, layout, observer = self._settings, oracle.layout, self._monitor.observer(0)
        # Cutting planes hardly mind C or the features' scale, but need several cuts per weight.
        size = layout.features * layout.labels + layout.direct
        patience = 5 + size // 8 if settings.solver == "auto" and size <= _FEW_WEIGHTS else 2**62
        self._tracker = tracker = GapTracker(layout.zeros(), Limits.of(settings), observer)
        cost = settings.C * self.weights[self.used]
        cache = ConstraintCache(oracle, cost, settings.cache_size * 2.0**20, pool)
        with single_threaded_blas():
            skips = settings.solver == "cutting_plane"
            if skips or not frank_wolfe.solve(oracle, cache, tracker, patience):
                cutting_plane.solve(oracle, cache, tracker)
        _clear_margins(tracker)
        observer(1.0, tracker.gap, tracker.steps)
        if not math.isfinite(tracker.objective):
            raise InputError("The objective overflows. Scale the features, or lower C.")
        self._missed = 0 if oracle.is_exact else _count_missed(oracle, cache, tracker.point)
        return tracker.point

    def conclude(self, model: Any, shape: tuple[int, ...]) -> StructuredFit:
        classes = getattr(model, "classes", None)
        ones = None if classes is None else np.ones(len(classes))
        fit_class: type[StructuredFit] = load(self._settings.kind.fit)
        fit = fit_class.of(model, self._settings, shape, [self._tracker], class_weights=ones)
        if not self._missed:
            return self._monitor.conclude(fit)
        self._listener.stopped(
            f"The structure's inference missed the maximum on {self._missed} examples, so there is "
            "no duality gap. Unless it is meant to be approximate, run check_structure."
        )
        return replace(fit, gaps=np.array([math.nan]), statuses=(Status.STALLED,))


def _clear_margins(tracker: GapTracker) -> None:
    """A w without slack may have it from lucky rounding, and under a huge C one rounding error
    outweighs the objective. Stretch such a w, so that it has none however it is evaluated."""
    w, room = tracker.point, tracker.tol - tracker.gap
    if room > 0 and tracker.objective <= (1 + 1e-14) * float(w @ w) / 2:
        factor = 1 + min(room / 4, 1e-9)
        w *= factor
        tracker.objective *= factor**2


def _count_missed(oracle: Oracle, cache: ConstraintCache, w: Floats) -> int:
    """The examples where a cached constraint, or the true output, beats the oracle's answer."""
    found = oracle.most_violated(w, np.arange(len(cache.cost)))
    cached = cache.final_slacks(w)
    unit = max(found.losses.max(), cache.dual_loss() / cache.cost.sum())  # of the user's loss
    return int(np.sum(np.maximum(cached, 0) - found.violations > 1e-7 * (unit + np.abs(cached))))
