import numpy as np
import pytest
import scipy.sparse as sp

from maxmargin._core.threads import ThreadPool
from maxmargin.kernels.binary import BinaryTiles
from maxmargin.kernels.functions import RBF
from maxmargin.kernels.panels import SparsePanelTiles
from maxmargin.kernels.plan import KernelPlan
from tests.oracles import gram


def rows(count, seed):
    """Each has its own value. One is empty, and one has more non-zeros than a byte can count."""
    random = np.random.default_rng(seed)
    X = (random.random((count, 1100)) < 0.1) * 1.0
    X[0], X[1, :600] = 0, 1
    return X * random.uniform(-1, 2, (count, 1))


def matrix(tiles, left, right):
    sizes = len(left.norms), len(right.norms)
    operands = tiles.rows(np.arange(sizes[0]), left), tiles.columns(np.arange(sizes[1]), right)
    K = tiles.matrix(*operands, ThreadPool(1))
    assert np.isfinite(K).all(), "the solver reads the padding too"
    return K[:, : sizes[1]]


@pytest.mark.parametrize("is_binary", [True, False])
def test_values_match_the_formula_whatever_the_new_rows_hold(is_binary):
    X, Z = rows(70, 0), rows(600, 1)
    Z[-1, :2] = (0, 0) if is_binary else (0.25, 0.5)
    plan, expected = KernelPlan(RBF(0.003), sp.csr_array(X)), gram(X, Z, gamma=0.003)
    assert type(plan.exact) is BinaryTiles
    others = plan.others(sp.csr_array(Z))
    for tiles in [plan.exact, plan.fast][: 1 + is_binary]:
        bound = 2 * plan.rounding(others) * np.finfo(tiles.dtype).eps
        assert np.all(np.abs(matrix(tiles, plan.points, others) - expected) <= bound)
        assert np.all(np.abs(matrix(tiles, others, plan.points).T - expected) <= bound)


def test_wide_rows_with_many_unequal_values_use_panels_of_floats():
    X = rows(70, 0) * np.linspace(1, 2, 1100)
    plan = KernelPlan(RBF(0.003), sp.csr_array(X))
    assert type(plan.exact) is SparsePanelTiles
    np.testing.assert_allclose(matrix(plan.exact, *[plan.points] * 2), gram(X, X, gamma=0.003))
