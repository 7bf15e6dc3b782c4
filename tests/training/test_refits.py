import numpy as np

from maxmargin._core.threads import Team
from maxmargin.kernels.functions import Kernel
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.space import Space
from maxmargin.solvers.stopping import Limits
from maxmargin.training.refits import Point, Refits
from tests.oracles import blobs, gram


def test_no_float32_error_outlives_a_change_to_float64():
    X, y = blobs(400)
    K, cost = gram(X, X, gamma=0.1), np.ones(400)
    shared = Gram(Space(Kernel("rbf", 0.1), X), np.arange(400), Team(1), 2e8, shared=True)
    refits = Refits(shared, 2.0 * y - 1, None, Limits(1e-3, certified=False))
    refits.hold_matrix(0.0)
    nothing = Point(0 * cost, 0 * cost)
    rough = refits.attempt(cost, nothing), refits.solve(cost, nothing)
    shared.set_precision(exact=True)  # As the solve of another fold may.
    for near in rough:
        assert np.abs(near.outputs - K @ near.coefficients).max() > 1e-8
        found = refits.attempt(2 * cost, near.scaled(2)) or refits.solve(2 * cost, near.scaled(2))
        np.testing.assert_allclose(found.outputs, K @ found.coefficients, rtol=0, atol=1e-10)
