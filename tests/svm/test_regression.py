"""Quantiles, and several targets on one kernel."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, DataConversionWarning

from maxmargin import SVR, SVRCV, NuSVR, analysis, load, save
from maxmargin.kernels.tiles import Tiles
from tests.oracles import box_program, coefficients, gram, wave

X, y = wave(80)
Y = np.column_stack([y, 50 * X[:, 1] + 7, np.cos(X[:, 0]) / 20])


def optimum(K, targets, C, epsilon, quantile=0.5):
    P, q = np.block([[K, -K], [-K, K]]), np.concatenate([epsilon - targets, epsilon + targets])
    upper = np.repeat([2 * C * quantile, 2 * C * (1 - quantile)], len(K))
    return -box_program(P, q, np.repeat([1.0, -1.0], len(K)), 0.0, upper)[0]


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(("quantile", "epsilon"), [(0.05, 0), (0.5, 0.1), (0.8, 0.3)])
def test_a_quantile_agrees_with_a_qp_solver(kernel, quantile, epsilon):
    K, model = gram(X, X, kernel, 0.5), SVR(kernel=kernel, gamma=0.5, C=3, tol=1e-7)
    model.set_params(quantile=quantile, epsilon=epsilon).fit(X, y)
    errors, c = y - model.predict(X), coefficients(model, len(y))
    losses = (np.abs(errors) - epsilon).clip(0) * np.where(errors > 0, quantile, 1 - quantile)
    assert model.objective_ == pytest.approx(c @ K @ c / 2 + 6 * losses.sum())
    assert model.objective_ == pytest.approx(optimum(K, y, 3, epsilon, quantile), rel=1e-6)


@given(st.integers(20, 2500), st.floats(0.02, 0.98), st.sampled_from(["rbf", "linear"]))
def test_that_share_of_the_targets_lies_below(rows, quantile, kernel):
    X, y = wave(rows, seed=rows)
    model = SVR(kernel=kernel, quantile=quantile, epsilon=0).fit(X, y)
    errors = y - model.predict(X)
    assert (errors < -2e-3).mean() <= quantile + 1e-9
    assert (errors < 2e-3).mean() >= quantile - 1e-9


def test_leave_one_out_keeps_the_quantile():
    model = SVR(quantile=0.8, gamma=0.5, tol=1e-6)
    expected = [
        model.fit(np.delete(X[:25], k, 0), np.delete(y[:25], k)).predict(X[[k]]) for k in range(25)
    ]
    found = analysis.leave_one_out(model, X[:25], y[:25])
    np.testing.assert_allclose(found, np.ravel(expected), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"quantile": 1}, "between 0 and 1"),
        ({"quantile": 0.2, "C": np.inf}, "finite C"),
        ({"quantile": 0.2, "fit_intercept": False}, "needs an intercept"),
        ({"quantile": 0.2, "approximation": "nystroem"}, "quantile=None"),
    ],
)
def test_a_quantile_is_refused_where_it_has_no_meaning(options, cause):
    with pytest.raises(ValueError, match=cause):
        SVR(**options).fit(X, y)


def test_each_target_agrees_with_a_qp_solver():
    model = SVR(C=2, epsilon=0.001, gamma=0.5, tol=1e-8).fit(X, Y)
    expected = [optimum(gram(X, X, gamma=0.5), column, 2, 0.001) for column in Y.T]
    np.testing.assert_allclose(model.objective_, expected, rtol=1e-5)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "model",
    [
        SVR(epsilon="scale"),
        SVR(epsilon="scale", quantile=0.3, kernel="linear"),
        SVR(epsilon=0, fit_intercept=False, warm_start=True),
        NuSVR(kernel="poly"),
    ],
    ids=repr,
)
def test_several_targets_get_the_models_of_separate_fits(model, form, tmp_path):
    weights, model = np.arange(len(X)) % 3, clone(model).set_params(tol=1e-8)
    alone = [clone(model).fit(form(X), column, weights) for column in Y.T]
    model.fit(form(X), Y[::-1]).fit(form(X), pd.DataFrame(Y), weights)
    save(model, tmp_path / "model")
    for own in model, load(tmp_path / "model"):
        expected = np.column_stack([each.predict(X) for each in alone])
        np.testing.assert_allclose(own.predict(X) / Y.std(0), expected / Y.std(0), atol=1e-4)
        np.testing.assert_allclose(own.objective_, [each.objective_ for each in alone], rtol=1e-6)
        assert own.dual_coef_.shape == (3, len(own.support_))
        assert own.intercept_.shape == own.n_iter_.shape == own.duality_gap_.shape == (3,)


@pytest.mark.parametrize("model", [SVR(), SVR(epsilon="scale"), NuSVR(C=0.1)], ids=repr)
def test_targets_share_their_kernel_values(model, monkeypatch):
    random, rows, lay = np.random.default_rng(0), [], Tiles.rows

    def counted(tiles, index, points=None):
        rows.append(len(index))
        return lay(tiles, index, points)

    monkeypatch.setattr(Tiles, "rows", counted)
    wide, targets = random.normal(size=(700, 600)), random.normal(size=(700, 8))
    alone = clone(model).fit(wide, targets[:, 5])
    one = sum(rows)
    model.fit(wide, targets)
    assert sum(rows) - one < 2 * one
    assert model.converged_
    assert model.objective_[5] == pytest.approx(alone.objective_, rel=1e-3)
    # The certificate is of float64 values, as `predict` gives.
    if isinstance(model, SVR) and model.epsilon == 0.1:
        f = model.predict(wide)
        squares = np.einsum("ks,sk->k", model.dual_coef_, (f - model.intercept_)[model.support_])
        losses = np.maximum(np.abs(f - targets) - 0.1, 0).sum(axis=0)
        np.testing.assert_allclose(model.objective_, squares / 2 + losses, rtol=1e-11)


@pytest.mark.parametrize("epsilon", [0.01, "scale"])
def test_a_fit_that_is_cut_short_has_true_certificates(epsilon):
    X, y = wave(1200)
    Y, model = np.column_stack([y, 3 * X[:, 1]]), SVR(epsilon=epsilon, quantile=0.7)
    best = model.fit(X, Y).objective_
    with pytest.warns(ConvergenceWarning):
        model.set_params(max_time=1e-4).fit(X, Y)
    assert (model.objective_ >= best * (1 - 1e-3)).all()
    assert (model.objective_ * (1 - model.duality_gap_) <= best).all()


def test_one_column_is_still_flattened():
    with pytest.warns(DataConversionWarning):
        assert SVR().fit(X, Y[:, :1]).predict(X).shape == (len(X),)


def test_a_tube_that_is_too_wide_names_its_column():
    with pytest.warns(UserWarning, match="Column 2 of y"):
        SVR().fit(X, Y)


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize(
    "job",
    [
        SVR(approximation="cells").fit,
        SVRCV().fit,
        lambda X, Y: analysis.leave_one_out(SVR(), X, Y),
    ],
)
def test_what_takes_one_target_says_so(job):
    with pytest.raises(ValueError, match="for one target, and y has 3"):
        job(X, Y)
