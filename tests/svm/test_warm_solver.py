import numpy as np

from maxmargin._core.stopping import Limits
from maxmargin._core.threads import ThreadPool
from maxmargin.kernels.functions import RBF
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.plan import KernelPlan
from maxmargin.svm.formulations import Solution
from maxmargin.svm.warm_start import WarmStart
from tests.oracles import blobs, gram


def test_no_float32_error_outlives_a_change_to_float64():
    X, y = blobs(400)
    K, cost = gram(X, X, gamma=0.1), np.ones(400)
    shared = Gram(KernelPlan(RBF(0.1), X), np.arange(400), ThreadPool(1), 2e8, shared=True)
    refits = WarmStart(shared, 2.0 * y - 1, None, Limits(1e-3, certified=False))
    refits.hold_matrix(0.0)
    nothing = Solution(0 * cost, 0 * cost)
    rough = refits.attempt(cost, nothing), refits.solve(cost, nothing)
    shared.set_precision(exact=True)  # As the solve of another fold may.
    for near in rough:
        assert np.abs(near.Kc - K @ near.coefficients).max() > 1e-8
        found = refits.attempt(2 * cost, near.scaled(2)) or refits.solve(2 * cost, near.scaled(2))
        np.testing.assert_allclose(found.Kc, K @ found.coefficients, rtol=0, atol=1e-10)
