"""Gradient descent, against the textbook's update written out in NumPy."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

import maxmargin
from maxmargin import LinearClassifier, losses
from maxmargin.linear.schedules import BoldDriver, InverseTime, OnPlateau
from maxmargin.linear.solver import mean_dual
from tests.linear.oracle import JOINT, objective
from tests.oracles import DATA, blobs, needs_data

pytestmark = pytest.mark.filterwarnings("ignore:Gradient descent was still improving")
SCHEDULES = [InverseTime(), BoldDriver(), OnPlateau()]


def descent(**settings):
    return LinearClassifier(**{"solver": "sgd", "reg": 0.01, "random_state": 0} | settings)


def column(model, key):
    return np.array([record[key] for record in model.history_])


@pytest.mark.parametrize("loss", JOINT)
@pytest.mark.parametrize("trick", [False, True])
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("reg", [0.01, 5.0])
@pytest.mark.filterwarnings("ignore:delta=.* has no effect")
def test_full_batch_steps_are_the_textbooks(loss, trick, layout, reg):
    X, y = blobs(50, classes=3)
    W, b, margin = np.zeros((3, 4)), np.zeros(3), {} if loss == "softmax" else {"delta": 2}
    model = descent(loss=loss, reg=reg, delta=2, learning_rate=0.1, batch_size=None)
    model.set_params(penalize_intercept=trick)
    for _ in range(5):
        gradient = getattr(losses, loss)(X @ W.T + b, y, **margin)[1]
        W, b = (
            W - 0.1 * (gradient.T @ X + 2 * reg * W),
            b - 0.1 * (gradient.sum(axis=0) + trick * 2 * reg * b),
        )
        model.partial_fit(layout(X), y, classes=[0, 1, 2])
    np.testing.assert_allclose(model.coef_, W, atol=1e-12)
    np.testing.assert_allclose(model.intercept_, b, atol=1e-12)
    value = objective(loss, X, y, 1 / 50, W, b, bias=1 if trick else None, ridge=2 * reg, delta=2)
    assert model.objective_ == pytest.approx(value) == model.history_[-1]["objective"]


@pytest.mark.parametrize("loss", JOINT)
@pytest.mark.parametrize("schedule", SCHEDULES, ids=repr)
def test_it_ends_near_the_optimum_with_a_true_gap(loss, schedule):
    X, y = blobs(600, classes=3)
    weights = 1.0 + (y == 0)
    model = descent(loss=loss, learning_rate=schedule).fit(X, y, weights)
    best = LinearClassifier(loss, reg=0.01, tol=1e-8).fit(X, y, weights).objective_
    assert model.objective_ * (1 - model.duality_gap_) <= best <= model.objective_ < 1.03 * best


@pytest.mark.parametrize("loss", JOINT)
@pytest.mark.parametrize("trick", [False, True])
def test_a_bound_from_sums_is_true_and_nearly_as_good(loss, trick, monkeypatch):
    X, y = blobs(600, classes=3)
    given = X + 1, y, 1.0 + (y == 0)
    model = descent(loss=loss, penalize_intercept=trick)
    best = LinearClassifier(loss, reg=0.01, tol=1e-8, penalize_intercept=trick).fit(*given)
    gap, coef = model.fit(*given).duality_gap_, model.coef_
    monkeypatch.setattr(mean_dual, "room", lambda _: 0)
    monkeypatch.setattr(mean_dual, "_BLOCK", 1500)
    np.testing.assert_allclose(model.fit(*given).coef_, coef)
    assert model.objective_ * (1 - model.duality_gap_) <= best.objective_
    assert model.duality_gap_ < 2 * gap + 0.02


def test_it_holds_no_array_of_rows_by_classes():
    X, y = np.random.default_rng(0).normal(size=(20_000, 4)), np.arange(20_000) % 300
    model = descent(max_epochs=1).fit(X[:300], y[:300])
    tracemalloc.start()
    try:
        model.fit(X, y)
        assert tracemalloc.get_traced_memory()[1] < 0.5 * 8 * len(y) * 300
    finally:
        tracemalloc.stop()


@needs_data
@pytest.mark.parametrize("schedule", SCHEDULES, ids=repr)
def test_each_schedule_comes_within_five_percent_on_satimage(schedule):
    with np.load(DATA / "satimage.npz") as file:
        X, y = scale(file["X_train"].astype(float)), file["y_train"]
    model = descent(reg=1e-3, learning_rate=schedule).fit(X, y)
    assert model.objective_ < 1.05 * LinearClassifier(reg=1e-3).fit(X, y).objective_


def test_inverse_time():
    model = descent(learning_rate=InverseTime(0.3, 2), max_epochs=5).fit(*blobs(100))
    np.testing.assert_allclose(column(model, "learning_rate"), 0.3 / (1 + np.arange(5) / 2))
    assert column(model, "epoch").tolist() == [1, 2, 3, 4, 5]


def test_the_bold_driver_undoes_bad_epochs_and_recovers_from_any_rate():
    X, y = blobs(100, classes=3)
    model = descent(learning_rate=BoldDriver(1e9, 1.1, 0.5), batch_size=8).fit(X, y)
    rates, undone = column(model, "learning_rate"), column(model, "undone")
    assert undone[0]
    np.testing.assert_allclose(rates[1:] / rates[:-1], np.where(undone[:-1], 0.5, 1.1))
    assert (np.diff(column(model, "objective")) <= 0).all()
    assert model.objective_ < 1.1 * LinearClassifier(reg=0.01).fit(X, y).objective_


def test_the_plateau_is_that_of_the_held_out_loss():
    X, y = blobs(100)
    model = descent(learning_rate=OnPlateau(0.01, 0.1, 2), max_epochs=7)
    model.fit(X, y, eval_set=(X, 1 - y))  # Learning only makes this loss worse.
    np.testing.assert_allclose(column(model, "learning_rate"), [1e-2] * 3 + [1e-3] * 3 + [1e-4])
    assert model.history_[-1]["val_accuracy"] == pytest.approx(model.score(X, 1 - y))
    assert np.ptp(column(model.fit(X, y), "learning_rate")) == 0


def test_early_stopping_returns_the_best_epoch():
    X, y = blobs(260, 150, spread=1.5)
    model = descent(loss="softmax", reg=0, learning_rate=0.02, early_stopping=True, patience=4)
    model.fit(X[:60], y[:60], eval_set=(X[60:], y[60:]))
    held_out = column(model, "val_loss")
    assert model.converged_
    assert len(held_out) <= held_out.argmin() + 5
    assert losses.softmax(X[60:] @ model.coef_.T + model.intercept_, y[60:])[0] == pytest.approx(
        held_out.min()
    )


@pytest.mark.parametrize("rate", [3e2, 1e6, 1e300])
@pytest.mark.parametrize("loss", JOINT)
def test_divergence_is_reported_and_the_weights_are_finite(loss, rate):
    X, y = blobs(200, classes=3)
    with pytest.warns(ConvergenceWarning, match="diverged.*learning_rate"):
        model = descent(loss=loss, learning_rate=rate).fit(X, y)
    assert not model.converged_
    assert np.isfinite([*model.coef_.ravel(), *model.intercept_, *column(model, "objective")]).all()


def test_partial_fit_learns_from_parts_and_resumes_from_a_file(tmp_path):
    X, y = blobs(2000, classes=3)
    names, model = np.array(["a", "b", "c"])[y], descent(learning_rate=BoldDriver())
    model.partial_fit(X[y == 0][:5], names[y == 0][:5], classes=["c", "a", "b"])
    maxmargin.save(model, tmp_path / "model")
    twins = [model, maxmargin.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))]
    for twin in twins:
        for part in np.split(np.arange(2000), 10):
            twin.partial_fit(X[part], names[part])
        assert twin.history_ == model.history_
        np.testing.assert_array_equal(twin.coef_, model.coef_)
    assert model.score(X, names) > LinearClassifier(reg=0.01).fit(X, y).score(X, y) - 0.03


def test_misuse_is_named_and_leaves_the_model():
    X, y = blobs(40)
    model = descent().partial_fit(X, y, classes=[0, 1])
    for call, message in [
        (lambda: descent().partial_fit(X, y), "classes must be passed"),
        (lambda: model.partial_fit(X, y + 1), "labels \\[2\\] outside"),
        (lambda: model.partial_fit(X[:, :2], y), "2 features"),
        (lambda: model.partial_fit(X, y, classes=[0, 1, 2]), "differs"),
        (lambda: model.fit(X, y, eval_set=(X[:, :2], y)), "eval_set: X has 2 features"),
        (lambda: model.fit(X, y, eval_set=X), "must be a pair"),
        (lambda: descent(early_stopping=True).fit(X, y), "eval_set"),
        (lambda: LinearClassifier().fit(X, y, eval_set=(X, y)), "solver='sgd'"),
        (lambda: InverseTime(-1), "'rate'"),
        (lambda: OnPlateau(shrink=2), "'shrink'"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert len(model.history_) == 1
    assert not hasattr(LinearClassifier(), "partial_fit")
