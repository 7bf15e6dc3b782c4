import numpy as np
import pytest
import scipy.sparse as sp

from maxmargin import LinearSVC, LinearSVR
from maxmargin.linear import train
from tests.linear.oracle import minimum, objective
from tests.oracles import blobs, wave

LOSSES = ["hinge", "squared_hinge", "epsilon_insensitive", "squared_epsilon_insensitive"]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("C", "features", "scale"), [(0.01, 3, 1), (1, 5, 30), (100, 60, 1)])
def test_it_alone_reaches_the_optimum_of_a_conic_solver(loss, C, features, scale, monkeypatch):
    monkeypatch.setattr(train, "solve", None)
    shape = {"epsilon": 0.1} if "epsilon" in loss else {}
    X, y = wave(40, features) if shape else blobs(40, features)
    X[:, 0], y = scale * X[:, 0], y if shape else 2.0 * y - 1
    weights = np.arange(40) % 3 / 2
    model = (LinearSVR if shape else LinearSVC)(C=C, loss=loss, **shape)
    model.fit(sp.csr_array(X) if C == 1 else X, y, weights)
    value = objective(loss, X, y, C * weights, model.coef_, model.intercept_, 1.0, **shape)
    assert model.objective_ == pytest.approx(value, rel=1e-9)
    assert value == pytest.approx(minimum(loss, X, y, C * weights, 1.0, **shape), rel=1e-6)
