"""array-api-strict's second device, whose arrays refuse to become NumPy's."""

import array_api_strict as xp
import numpy as np
from sklearn.base import clone

from benchmarks.device import excess

DEVICE = xp.Device("device1")


def moved(values, device=DEVICE):
    return xp.asarray(np.array(values), device=device)


def fetched(array):
    assert array.device == DEVICE
    return np.asarray(array.to_device(xp.Device("CPU_DEVICE")))


def compared(model, X, y, **arguments):
    """The fits on the device and on the CPU, whose objectives must agree."""
    ours = clone(model).fit(moved(X), y, **arguments)
    theirs = clone(model).fit(X, y, **arguments)
    assert ours.converged_
    assert np.max(ours.duality_gap_) < 1e-2
    assert excess(ours, theirs) <= 1
    return ours, theirs


def assert_predicts_as_on_the_host(model, X):
    methods = "predict", "decision_function", "predict_proba", "predict_log_proba", "score_samples"
    for method in (getattr(model, name) for name in methods if hasattr(model, name)):
        expected, found = method(X), fetched(method(moved(X)))
        assert found.dtype == expected.dtype
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-8)
