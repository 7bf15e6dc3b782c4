"""Training a ranking: from graded rows in queries to a `RankFit`."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from maxmargin._core import data
from maxmargin._core.errors import InputError
from maxmargin._core.progress import Listener, Monitor
from maxmargin._core.rows import (
    Floats,
    Indices,
    Matrix,
    count,
    normal_matrix,
    require_room,
    shape_of,
)
from maxmargin._core.stopping import GapTracker, Limits
from maxmargin._core.threads import ThreadPool, single_threaded_blas, thread_count
from maxmargin.kernels.functions import Kernel
from maxmargin.kernels.gamma import kernel_of, kernel_scale_advice
from maxmargin.kernels.given import is_semidefinite, is_symmetric
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.plan import KernelPlan
from maxmargin.ranking.metrics import NO_PAIRS, NO_WEIGHT
from maxmargin.ranking.model import PairCounts, RankFit
from maxmargin.ranking.parameters import RankSettings
from maxmargin.ranking.queries import Queries
from maxmargin.ranking.solver.feature_space import ExplicitFeatures, FeatureSpace
from maxmargin.ranking.solver.kernel_space import KernelFeatures
from maxmargin.ranking.solver.newton import Newton
from maxmargin.svm.expansion import Expansion, support_vectors
from maxmargin.svm.model import Regressor
from maxmargin.svm.train import plan_of

_INSPECTED = 1500  # rows of a given kernel matrix
_OFFSET = 100  # A feature is centred if it is this many times its spread within queries.
_LARGEST = 1e100  # of a score at the first step, so that squares are finite


def train(
    settings: RankSettings,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    listener: Listener | None = None,
    *,
    qid: Any = None,
) -> RankFit:
    """See `Settings.trainer`. Without `qid`, all rows are one query."""
    listener, limits = listener or Listener(), Limits.of(settings)
    X = X if callable(settings.kernel) else normal_matrix(X)
    queries = Queries.of(y, qid)
    if len(queries.rows) != count(X):
        raise InputError(f"X has {count(X)} rows, and y has {len(queries.rows)} values.")
    weights = data.row_weights(sample_weight, count(X), listener.warn)
    data.require_range(settings.C, weights)
    queries, costs = _costs(settings, queries, weights)
    kernel = kernel_of(settings, X)
    monitor = Monitor(
        listener, [count(X)], lambda: kernel_scale_advice(kernel, X, listener.feature_name)
    )

    space: FeatureSpace
    threads = 1 if kernel.function else thread_count(settings.n_jobs)  # It may not be thread-safe.
    with single_threaded_blas(), ThreadPool(threads) as pool:
        if kernel.is_linear:
            require_room(1, X.shape[1], "A linear ranking")
            narrow, features = _in_use(X)
            space = ExplicitFeatures(_centred(narrow, queries), queries.rows, pool, limits)
        else:
            plan, cache_bytes = _plan(settings, kernel, X, queries.rows)
            space = KernelFeatures(plan, queries.rows, cache_bytes, pool, limits)
        if not space.magnitude * max(float(costs @ queries.pairs), 1.0) < _LARGEST:
            raise InputError("C and the features are too large for float64. Scale X, or lower C.")
        tracker = GapTracker(np.zeros(space.size), limits, monitor.observer(0))
        newton = Newton(space, queries, costs, tracker)
        newton.run()

    if kernel.is_linear:
        w = np.zeros((1, X.shape[1]))
        w[0, features] = tracker.point[:-1]
        expansion = _expansion(kernel, w, np.ones(1))
    else:
        coefficients = np.bincount(queries.rows, tracker.point[: len(queries.rows)])
        expansion = _expansion(kernel, X, coefficients)
    by_row = np.bincount(queries.rows, newton.best_dual.coefficients, count(X))
    pairs = PairCounts(*newton.best_dual.counts, newton.hinge_sum, by_row)
    fit = RankFit.of(Regressor(expansion), settings, shape_of(X), [tracker], pairs=pairs)
    return monitor.conclude(fit)


def _expansion(kernel: Kernel, X: Any, coefficients: Floats) -> Expansion:
    """`Outputs.expansion` would give 64-bit indices, and a ranking's model file has 32-bit ones."""
    support = np.flatnonzero(coefficients)
    vectors = support_vectors(kernel, X, support)
    column = sp.csr_array(coefficients[support, np.newaxis])
    return Expansion(kernel, support, vectors, column, np.zeros(1))


def _costs(settings: RankSettings, queries: Queries, weights: Floats) -> tuple[Queries, Floats]:
    """The queries that count, and the cost of a pair in each."""
    shared = queries.weights(weights)
    if not queries.pairs.any():
        raise InputError(NO_PAIRS + " X has only 1 sample." * (len(weights) == 1))
    kept = (queries.pairs > 0) & (shared > 0)
    if not kept.any():
        raise InputError(NO_WEIGHT)
    costs = float(settings.C) * shared[kept] / (queries.pairs[kept] if settings.normalize else 1)
    return queries.only(kept), costs


def _in_use(X: Matrix) -> tuple[Matrix, Any]:
    """X without its empty columns, if they are many, and the columns that are left."""
    if not sp.issparse(X):
        return X, slice(None)
    used = np.zeros(X.shape[1], bool)
    used[X.indices] = True
    features = np.flatnonzero(used)
    if not 0 < len(features) < 0.9 * len(used):
        return X, slice(None)
    columns = features.searchsorted(X.indices).astype(X.indices.dtype)
    return sp.csr_array((X.data, columns, X.indptr), (X.shape[0], len(features))), features


def _centred(X: Matrix, queries: Queries) -> Matrix:
    """X, with each feature that is far from 0 taken about its value in one row of the query.

    No margin changes, and the offset no longer magnifies rounding errors.
    """
    origins = np.arange(X.shape[0])
    origins[queries.rows] = queries.spread(queries.rows[queries.starts[:-1]])
    sample = queries.rows[:: -1 - len(queries.rows) // 200]
    sizes, spreads = (abs(part).max(axis=0) for part in (X[sample], X[sample] - X[origins[sample]]))
    if sp.issparse(X):
        sizes, spreads = sizes.toarray().ravel(), spreads.toarray().ravel()
    typical = np.median(spreads[spreads > 0]) if spreads.any() else 0
    is_offset = sizes / _OFFSET > np.where(spreads > 0, spreads, typical)
    if not is_offset.any():
        return X
    if sp.issparse(X):
        return normal_matrix(X - (X @ sp.diags_array(is_offset.astype(np.float64)))[origins])
    offsets = X[origins].astype(np.float64, copy=False)
    return np.subtract(X, offsets, out=offsets)


def _plan(
    settings: RankSettings, kernel: Kernel, X: Any, rows: Indices
) -> tuple[KernelPlan, float]:
    """As `plan_of`, for a kernel that is one. Unlike an SVC, a ranking cannot do with less."""
    if kernel.is_indefinite:
        raise InputError(
            f"A ranking needs a positive semi-definite kernel, and this {kernel.name} kernel is "
            "not one. Use 'rbf', or 'poly' with coef0 of 0 or more."
        )
    plan, cache_bytes = plan_of(settings, kernel, X)
    if kernel.is_given:
        sample = rows[:: -(-len(rows) // _INSPECTED)]
        K = Gram(plan, sample, ThreadPool(1), 0).exact_block(np.arange(len(sample)))
        if not is_symmetric(K):
            raise InputError("A ranking needs a symmetric kernel matrix, and this one is not.")
        if not is_semidefinite(K):
            raise InputError(
                "A ranking needs a positive semi-definite kernel matrix, and this one has a "
                "negative eigenvalue. Add a constant to its diagonal."
            )
    return plan, cache_bytes
