"""The cosine, Tanimoto and intersection kernels."""

import numpy as np
import pytest
import scipy.sparse as sp

from maxmargin import SVC, SVCCV, SVDD, load, save
from maxmargin._core.threads import ThreadPool
from maxmargin.cli.main import main
from maxmargin.kernels.functions import KERNELS
from maxmargin.kernels.plan import KernelPlan
from tests.oracles import blobs, box_program, gram, svc_certificate

each_kernel = pytest.mark.parametrize("kernel", ["cosine", "tanimoto", "intersection"])


def counts(rows, features, density, most=5):
    random = np.random.default_rng(features)
    X = random.integers(1, most + 1, (rows, features)) * (random.random((rows, features)) < density)
    X[3] = 0
    return sp.csr_array(1.0 * X) if density < 1 else 1.0 * X


@each_kernel
@pytest.mark.parametrize(
    "shape", [(7, 1), (1100, 1), (200, 0.05), (1024, 0.1, 1), (20_000, 0.002)], ids=str
)
def test_every_layout_is_within_its_error_bound(kernel, shape):
    X, rows = counts(70, *shape), np.arange(70)
    plan, expected = KernelPlan(KERNELS[kernel](), X), gram(X, X, kernel)
    np.testing.assert_allclose(plan.kernel.diagonal(plan.points.norms), expected.diagonal())
    for tiles in plan.exact, plan.fast:
        K = tiles.matrix(tiles.rows(rows), tiles.columns(rows), ThreadPool(1))
        assert np.isfinite(K).all()
        bound = plan.errors * np.finfo(tiles.dtype).eps
        assert (np.abs(K[:, :70] - expected).max(axis=1) <= bound).all()


@each_kernel
def test_a_classifier_agrees_with_a_qp_solver(kernel, tmp_path):
    X, y = blobs(80)
    K, signs = gram(X := np.abs(X + 1), X, kernel), 2.0 * y - 1
    least, _ = box_program(K * np.outer(signs, signs), -(signs**2), signs, 0.0, np.full(80, 3.0))
    save(SVC(kernel=kernel, C=3, tol=1e-7).fit(X, y), tmp_path / "model")
    assert load(tmp_path / "model").objective_ == pytest.approx(-least, rel=1e-6)


@each_kernel
def test_the_certificate_holds_after_float32(kernel):
    X = counts(900, 60, 0.2)
    y = X @ np.cos(np.arange(60)) > 0
    model, K = SVC(kernel=kernel, C=10).fit(X, y), gram(X, X, kernel)
    primal, gap = svc_certificate(model, K, y)
    assert (model.objective_, gap) == (pytest.approx(primal), pytest.approx(0, abs=1e-3))
    assert SVCCV(2, kernel=kernel, cv=2).fit(X[:300], y[:300]).best_score_ > 0.7


@pytest.mark.parametrize("kernel", ["cosine", "tanimoto"])
def test_rows_of_any_length_keep_their_direction(kernel):
    X, y = blobs(500)
    lengths = 10.0 ** np.resize([0, -30, 30, -100, 100], (500, 1))
    for data in X, X * lengths:
        model = SVC(kernel=kernel).fit(data, y)
        rows = X * lengths
        K = gram(rows / lengths, X, kernel) if kernel == "cosine" else gram(rows, data, kernel)
        expected = K[:, model.support_] @ model.dual_coef_[0] + model.intercept_
        np.testing.assert_allclose(model.decision_function(rows), expected, atol=1e-9)
        np.testing.assert_array_equal(model.predict(rows), expected > 0)
    if kernel == "tanimoto":  # So long a row is like no other.
        np.testing.assert_allclose(model.decision_function(X * 1e200), model.intercept_[0])
        return
    with pytest.raises(ValueError, match="overflows"):
        model.predict(X * 1e200)


def test_intersection_refuses_negative_counts():
    with pytest.raises(ValueError, match="intersection kernel is for counts"):
        SVC(kernel="intersection").fit(*blobs(10))


@pytest.mark.parametrize("kernel", ["cosine", "tanimoto", "intersection", "linear"])
def test_a_feature_that_training_lacked_counts_in_a_rows_length(kernel, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, new = np.abs(blobs(60, 2)[0]) + 1, np.abs(blobs(60, 4, seed=1)[0])
    save(SVDD(0.2, kernel).fit(X), "model")
    lines = (" ".join(f"{k}:{value}" for k, value in enumerate(row, 1)) for row in new)
    (tmp_path / "new").write_text("\n".join(f"1 {line}" for line in lines))
    assert main(["predict", "model", "new", "-o", "out"]) == 0
    expected = SVDD(0.2, kernel).fit(np.pad(X, ((0, 0), (0, 2)))).predict(new)
    np.testing.assert_array_equal(np.loadtxt("out"), expected)
