import numpy as np
import pytest
import scipy.sparse as sp

from maxmargin._core.simd import padded
from maxmargin._core.threads import ThreadPool
from maxmargin.kernels.blas import BlasTiles
from maxmargin.kernels.functions import KERNELS, RBF
from maxmargin.kernels.panels import PanelTiles, SparsePanelTiles
from maxmargin.kernels.plan import KernelPlan
from maxmargin.kernels.sparse import InvertedTiles, MergedTiles
from maxmargin.kernels.tiles import one_sum
from tests.oracles import dense, gram


def data(rows, features, density=1.0, seed=0):
    random = np.random.default_rng(seed)
    # The first features are in most rows, as common words are.
    kept = random.random((rows, features)) < np.where(np.arange(features) < 3, 0.8, density)
    X = random.random((rows, features)) * kept
    return X if density == 1 else sp.csr_array(X)


@pytest.mark.parametrize(
    ("features", "density", "name", "layout"),
    [
        *[(7, 1, name, PanelTiles) for name in ("linear", "poly", "rbf", "sigmoid")],
        (7, 1, "laplacian", PanelTiles),
        (7, 1, "chi2", PanelTiles),
        (7, 0.6, "rbf", PanelTiles),
        (1100, 1, "rbf", BlasTiles),
        (100, 0.1, "rbf", SparsePanelTiles),
        (3000, 0.004, "rbf", InvertedTiles),
        (3000, 0.004, "poly", InvertedTiles),
        (3000, 0.004, "laplacian", MergedTiles),
        (3000, 0.004, "chi2", MergedTiles),
    ],
)
def test_every_layout_matches_the_formula_within_its_error_bound(features, density, name, layout):
    X, Z = data(67, features, density), data(301, features, density, seed=1)
    gamma = 1 / (features * density)
    plan = KernelPlan(KERNELS[name](gamma, 3, 0.5), X)
    expected = gram(X, Z, name, gamma, 3, 0.5)
    weights = np.random.default_rng(2).normal(size=67)
    assert type(plan.exact) is layout
    for tiles in plan.exact, plan.fast:
        for points in plan.others(Z), plan.others(dense(Z)):
            rows, columns = tiles.rows(np.arange(67)), tiles.columns(np.arange(301), points)
            K, sums = np.full((67, padded(301)), np.nan, tiles.dtype), np.zeros((1, padded(301)))
            with ThreadPool(3) as pool:
                tiles.matrix(rows, columns, pool, K)
                tiles.sweep(rows, columns, one_sum(weights, tiles.dtype), sums, pool)
            bound = plan.rounding(points) * np.finfo(tiles.dtype).eps
            assert np.isfinite(K).all(), "the solver reads the padding too"
            assert np.all(np.abs(K[:, :301] - expected) <= 2 * bound)
            slack = 4 * np.finfo(tiles.dtype).eps * np.abs(weights) @ np.abs(K[:, :301])
            assert np.all(np.abs(sums[0, :301] - weights @ K[:, :301]) <= slack)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_rbf_is_exact_for_clusters_far_apart(container):
    X = dense(data(60, 5))
    X[30:, 0] += 1e7
    tiles, index = KernelPlan(RBF(1.0), container(X)).fast, np.arange(60)
    K = np.empty((60, padded(60)))
    tiles.matrix(tiles.rows(index), tiles.columns(index), ThreadPool(1), K)
    np.testing.assert_allclose(K[:, :60], gram(X, X), atol=1e-14)


def test_dense_input_that_is_mostly_zeros_runs_sparse():
    assert type(KernelPlan(RBF(1.0), dense(data(1200, 100, 0.05))).fast) is SparsePanelTiles
