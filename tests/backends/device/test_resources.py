"""What crosses to a device, what it holds, and at what precision."""

import gc
import weakref

import array_api_strict as xp
import numpy as np
import pytest

from maxmargin import SVC, SVR, LogisticRegression
from maxmargin._core.threads import ThreadPool
from maxmargin.backends.device import libraries, prediction
from maxmargin.backends.device.rows import ArrayRows
from maxmargin.kernels.functions import RBF, Polynomial
from maxmargin.svm.problem import certify
from maxmargin.svm.solver import decomposition
from maxmargin.svm.solver.resident import ResidentSet
from tests.backends.device.simulated import DEVICE, compared, fetched, moved
from tests.oracles import blobs, gram


@pytest.mark.parametrize("machine", [SVC, SVR])
@pytest.mark.parametrize("rows", [1000, 16_000])
def test_a_round_moves_a_block_and_waits_a_few_times(
    machine, rows, small_blocks, transfers, monkeypatch
):
    starts, sizes, solve_block = [], [], decomposition.solve_block

    def marked(dual, Kc, block, *others):
        starts.append(len(transfers))
        sizes.append(len(block))
        if len(starts) > 5:
            raise KeyboardInterrupt
        return solve_block(dual, Kc, block, *others)

    monkeypatch.setattr(decomposition, "solve_block", marked)
    monkeypatch.setattr("maxmargin.svm.solver.stopping._REPORT_SECONDS", -1)  # in every round
    X, y = blobs(rows)
    with pytest.raises(KeyboardInterrupt):
        machine().fit(moved(X), y)
    for at in range(1, 5):
        *others, K = sorted(transfers[starts[at] : starts[at + 1]], key=lambda a: a.nbytes)
        assert K.shape == (sizes[at + 1],) * 2
        assert len(others) <= 8
        assert sum(a.nbytes for a in others) <= 100 * max(sizes) < 40_000  # Kc has 8 a row.


@pytest.mark.parametrize("model", [SVC(), LogisticRegression()], ids=repr)
def test_only_the_support_vectors_and_a_sample_of_x_leave_the_device(model, transfers):
    X, y = blobs(900, features=37, spread=0.2)
    model.fit(moved(X), y).predict(moved(X))
    rows = sum(len(a) for a in transfers if a.shape[1:] == (37,))
    assert rows <= 2 * len(getattr(model, "support_", ())) + 100 < 700


def test_the_gap_of_a_progress_report_is_the_certificates_at_other_thresholds(
    small_blocks, monkeypatch
):
    pairs, rough_gap = [], ResidentSet.rough_gap

    def recorded(self):
        gradient = self._selector.gradient
        exact = certify(self.dual, gradient.fetch())
        assert gradient.gap(exact.thresholds) == pytest.approx(exact.gap)
        pairs.append((rough_gap(self), exact.gap))
        return pairs[-1][0]

    monkeypatch.setattr(ResidentSet, "rough_gap", recorded)
    monkeypatch.setattr("maxmargin.svm.solver.stopping._REPORT_SECONDS", -1)
    X, y = blobs(400)
    SVC().fit(moved(X), y)
    assert pairs[-1][0] == pytest.approx(pairs[-1][1], abs=0.01)


@pytest.mark.parametrize("free", [2**20, 2**23])
def test_tiles_follow_the_free_memory(free, monkeypatch):
    sizes, exp = [], xp.exp
    monkeypatch.setattr(libraries.Device, "free_bytes", lambda self: free)
    monkeypatch.setattr(xp, "exp", lambda tile: sizes.append(tile.size) or exp(tile))
    X, y = blobs(330)
    SVC().fit(moved(X), y).decision_function(moved(X))
    assert free / 40 < 8 * max(sizes) <= free / 32


def test_a_fit_and_a_deleted_model_free_the_device_without_the_garbage_collector(small_blocks):
    X, y = blobs(400)
    gc.collect()
    gc.disable()
    try:
        rows = moved(X)
        model, alive = SVC().fit(rows, y), weakref.ref(rows)
        model.predict(rows)
        del rows
        assert alive() is None
        plan = weakref.ref(prediction._PLANS[model._fit.model.expansion])
        del model
        assert plan() is None
    finally:
        gc.enable()


@pytest.fixture
def tf32(monkeypatch):
    """A float32 product keeps 10 bits of each factor's mantissa."""
    matmul = xp.matmul

    def rounded(array):
        if array.dtype != xp.float32:
            return array
        return moved((fetched(array).view(np.int32) & -(2**13)).view(np.float32))

    monkeypatch.setattr(xp, "matmul", lambda a, b: matmul(rounded(a), rounded(b)))


def errors_over_their_bound(kernel):
    X = blobs(400, features=30)[0] + 1
    rows, weights = ArrayRows.given(libraries.Device(xp, DEVICE), moved(X)), np.ones(len(X))
    ours = rows.plan(kernel, centred=True).gram(np.arange(len(X)), ThreadPool(1), is_linear=False)
    ours.start()
    K = gram(X, X, kernel.name, kernel.gamma, kernel.degree, kernel.coef0)
    of_values = np.abs(ours.matrix()[:, : len(X)] - K).max(axis=1)
    of_sums = np.abs(ours.change(weights) - K @ weights) / weights.sum()
    return ours.dtype, (np.maximum(of_values, of_sums) / ours.errors).max()


KERNELS = pytest.mark.parametrize("kernel", [RBF(0.03), Polynomial(0.03, 3, 1.0)], ids=repr)


@KERNELS
def test_the_error_bound_holds_in_float32(kernel):
    dtype, ratio = errors_over_their_bound(kernel)
    assert dtype == np.float32
    assert 1e-3 < ratio < 1


@KERNELS
def test_the_error_bound_holds_under_tf32_only_because_it_is_noticed(kernel, tf32, monkeypatch):
    dtype, ratio = errors_over_their_bound(kernel)
    assert dtype == np.float64
    assert ratio < 1
    monkeypatch.setattr(libraries.Device, "has_true_float32", lambda self: True)
    assert errors_over_their_bound(kernel)[1] > 10


def test_near_ties_are_decided_in_float64_even_if_tf32_is_allowed_later(request):
    X, y = blobs(400)
    model, _ = compared(SVC(), X, y)
    low, high = X[model.predict(X) == 0][:40], X[model.predict(X) == 1][:40]
    for _ in range(30):
        middle = (low + high) / 2
        is_high = model.decision_function(middle)[:, np.newaxis] > 0
        low, high = np.where(is_high, low, middle), np.where(is_high, middle, high)
    rows, expected = moved(np.vstack([low, high])), np.repeat([0, 1], 40)
    np.testing.assert_array_equal(fetched(model.predict(rows)), expected)
    request.getfixturevalue("tf32")
    np.testing.assert_array_equal(fetched(model.predict(rows)), expected)


def test_rows_beyond_float32_are_predicted_in_float64():
    X, y = blobs(400)
    for model in SVC().fit(X, y), SVC(kernel="poly").fit(X, y):
        far = X[:20] * 1e60
        np.testing.assert_array_equal(fetched(model.predict(moved(far))), model.predict(far))
    with pytest.raises(ValueError, match="kernel overflows"):
        model.predict(moved(X * 1e200))
