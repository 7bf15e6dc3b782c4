"""Training a structured model: from data and settings to an oracle, and then a `StructuredFit`."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxmargin._core import data
from maxmargin._core.errors import InputError, SettingError
from maxmargin._core.progress import Listener, Monitor
from maxmargin._core.rows import Floats, Indices, Matrix, frozen, normal_matrix, require_room
from maxmargin._core.stopping import GapTracker, Limits, Status
from maxmargin._core.threads import ThreadPool, single_threaded_blas, thread_count
from maxmargin.linear.model import LinearModel
from maxmargin.structured.model import (
    ChainModel,
    CustomModel,
    MultilabelModel,
    StructuredFit,
    examples_of,
)
from maxmargin.structured.parameters import (
    MultilabelSettings,
    SequenceSettings,
    StructuredSettings,
    StructureSettings,
)
from maxmargin.structured.problem import Layout, Oracle
from maxmargin.structured.solver import cutting_plane, frank_wolfe
from maxmargin.structured.solver.blocks import Blocks
from maxmargin.structured.structures import multilabel
from maxmargin.structured.structures.chain import chain_of
from maxmargin.structured.structures.custom import CustomOracle
from maxmargin.structured.structures.decoding import Decoder, Inference

_FULL_LABELS = 10  # up to which interactions="auto" links all pairs
_FEW_WEIGHTS = 2000  # up to which solver="auto" may change to cutting planes


class _Task(NamedTuple):
    decoder: Decoder
    labels: int
    truth: Indices
    model: Callable[[Floats, Floats, Floats], LinearModel]
    """From the coefficients, the intercepts and the direct weights."""


def train(
    settings: StructuredSettings,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    listener: Listener | None = None,
    *,
    starts: Indices | None = None,
    classes: NDArray[Any] | None = None,
    vocabulary: tuple[str, ...] | None = None,
) -> StructuredFit:
    """See `Settings.trainer`.

    Sequences are the rows from each of `starts` to the next, and have one
    weight each. `classes`, if given, are in increasing order and include all of y."""
    listener = listener or Listener()
    is_custom = settings.is_custom
    X = X if is_custom else normal_matrix(X)
    starts = np.arange(len(y) + 1) if starts is None else starts
    weights = data.row_weights(sample_weight, len(starts) - 1, listener.warn)
    data.require_range(settings.C, weights)
    used = np.flatnonzero(weights * np.diff(starts))
    if not len(used):
        raise InputError("Every sequence that has weight is empty.")
    name = listener.feature_name if vocabulary is None else vocabulary.__getitem__
    monitor = Monitor(
        listener,
        [len(used)],
        lambda: "" if is_custom else data.scale_advice(X, name),
    )

    model: Any
    with ThreadPool(thread_count(settings.n_jobs)) as pool:
        if isinstance(settings, StructureSettings) and is_custom:
            oracle = CustomOracle(settings.structure, X, y, used, settings.rescaling == "slack")
            found, missed = _solve(settings, oracle, weights[used], monitor, pool)
            model, shape = CustomModel(found.point), (len(y), len(found.point))
        else:
            task = _task(settings, y, weights, classes, vocabulary)
            inference = _inference(settings, task, X, starts, used, pool)
            found, missed = _solve(settings, inference, weights[used], monitor, pool)
            table, direct = inference.layout.split(found.point)
            coef = table[:, : task.labels].T
            model, shape = (
                task.model(coef[:, :-1].copy(), coef[:, -1].copy(), direct.copy()),
                X.shape,
            )

    classes = getattr(model, "classes", None)
    gap, status = (math.nan, Status.STALLED) if missed else (found.gap, found.status)
    objectives, gaps, steps = map(np.array, ([found.objective], [gap], [found.steps]))
    fit = StructuredFit(
        model, settings, shape, objectives, gaps, steps, (status,),
        None if classes is None else np.ones(len(classes)),
    )  # fmt: skip
    if missed:
        listener.stopped(
            f"The structure's inference missed the maximum on {missed} examples, so there is no "
            "duality gap. Unless it is meant to be approximate, run check_structure."
        )
    elif not fit.converged:
        listener.stopped(f"{fit.shortfall()} {monitor.advice}".rstrip())
    return fit


def _solve(
    settings: StructuredSettings,
    oracle: Oracle,
    weights: Floats,
    monitor: Monitor,
    pool: ThreadPool,
) -> tuple[GapTracker, int]:
    """The result, and the number of examples on which inference is seen to be inexact."""
    cost, layout, observer = settings.C * weights, oracle.layout, monitor.observer(0)
    # Cutting planes hardly mind C or the features' scale, but need several cuts for each weight.
    size = layout.features * layout.labels + layout.direct
    patience = 5 + size // 8 if settings.solver == "auto" and size <= _FEW_WEIGHTS else 2**62
    tracker = GapTracker(layout.zeros(), Limits.of(settings), observer)
    blocks = Blocks(oracle, cost, settings.cache_size * 2.0**20, pool)
    with single_threaded_blas():
        job = oracle, blocks, cost, tracker
        if settings.solver == "cutting_plane" or not frank_wolfe.solve(*job, patience):
            cutting_plane.solve(*job)
    observer(1.0, tracker.gap, tracker.steps)
    if not math.isfinite(tracker.objective):
        raise InputError("The objective overflows. Scale the features, or lower C.")
    if oracle.is_exact:
        return tracker, 0
    w, everyone = tracker.point, np.arange(len(cost))
    heights, cached = oracle.separate(w, everyone).heights, blocks.highest(w)
    return tracker, int(np.sum(np.maximum(cached, 0) - heights > 1e-7 * (1 + np.abs(cached))))


def _inference(
    settings: StructuredSettings,
    task: _Task,
    X: Matrix,
    starts: Indices,
    used: Indices,
    pool: ThreadPool,
) -> Inference:
    lengths, truth = np.diff(starts), task.truth
    if lengths[used].sum() < len(truth):
        rows = np.isin(np.arange(len(lengths)), used).repeat(lengths)
        X, truth = X[rows], truth[rows]
    layout = Layout(X.shape[1] + 1, task.labels, task.decoder.links)
    require_room(layout.width, layout.features, "A structured model")
    examples = examples_of(X, np.append(0, lengths[used].cumsum()), settings.fit_intercept)
    return Inference(task.decoder, examples, layout, frozen(truth, np.int64), pool)


def _task(settings: Any, y: Any, weights: Floats, classes: Any, vocabulary: Any) -> _Task:
    if isinstance(settings, MultilabelSettings):
        return _multilabel(settings, y, weights)
    classes, codes = data.classes_of(y) if classes is None else (classes, classes.searchsorted(y))
    count, truth = len(classes), codes[:, np.newaxis]
    if isinstance(settings, SequenceSettings):
        require_room(count * settings.transitions, count, "The transitions")

        def model(coef: Floats, intercept: Floats, links: Floats) -> ChainModel:
            table = links.reshape(count, -1)[:, :count].copy() if settings.transitions else None
            return ChainModel(coef, intercept, classes, transitions=table, vocabulary=vocabulary)

        return _Task(chain_of(count, has_transitions=settings.transitions), count, truth, model)

    costs = np.array(settings.structure.costs)
    if costs.ndim and len(costs) != count:
        raise InputError(f"costs is for {len(costs)} classes, and y has {count}.")
    chain = chain_of(
        count, has_transitions=False, rescales_slack=settings.rescaling == "slack",
        costs=costs if costs.ndim else None, error=costs.max(),
    )  # fmt: skip
    return _Task(chain, count, truth, lambda coef, bias, _: LinearModel(coef, bias, classes))


def _multilabel(settings: MultilabelSettings, Y: Any, weights: Floats) -> _Task:
    count, kind = Y.shape[1], settings.interactions
    if kind == "auto":
        kind = "full" if count <= _FULL_LABELS or settings.rescaling == "slack" else "tree"
    if kind == "full" and count > multilabel.MOST_ENUMERATED:
        raise SettingError(
            f"interactions='full' and rescaling='slack' try every set of labels, so they take at "
            f"most {multilabel.MOST_ENUMERATED} labels; y has {count}. Use interactions='tree'."
        )
    if kind != "full" and settings.rescaling == "slack":
        raise SettingError("rescaling='slack' needs interactions='full'.")
    pairs = multilabel.all_pairs(count if kind == "full" else 0)
    if kind == "tree":
        require_room(16 * count, count, "The tree of labels")
        pairs = multilabel.spanning_tree(Y.astype(np.float64), weights)
    graph = multilabel.LabelGraph(count, pairs, kind == "full", settings.rescaling == "slack")
    return _Task(
        graph, count, Y, lambda coef, bias, w: MultilabelModel(coef, bias, pairs=pairs, links=w)
    )
