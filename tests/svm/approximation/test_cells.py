import time

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from maxmargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from maxmargin.svm.approximation import cells
from tests.oracles import blobs, wave
from tests.svm.approximation.small import checkerboard, nearest_cells, small_sizes  # noqa: F401

WEIGHTS = np.random.default_rng(0).integers(0, 3, 700).astype(float)


def each_cell(model, X, X_test, weights=None):
    """The rows that a cell is trained on, and the test rows that it answers."""
    nearest, own = nearest_cells(model, X), nearest_cells(model, X_test)[:, 0]
    assert own.max() > 2
    for cell in np.unique(own):
        yield (
            (nearest == cell).any(axis=1) & (True if weights is None else weights > 0),
            own == cell,
        )


def stripes(rows, classes, seed=0):
    """Each cell holds only some of the classes."""
    random = np.random.default_rng(seed)
    X = random.random((rows, 2)) * [classes, 0.5]
    return X, (X[:, 0] + 0.1 * random.normal(size=rows)).clip(0, classes - 1).astype(int)


@pytest.fixture
def solves(monkeypatch):
    """The number of rows of each cell that is solved."""
    seen, solve = [], cells.solve_cell

    def spy(X, *arguments):
        seen.append(X.shape[0])
        return solve(X, *arguments)

    monkeypatch.setattr(cells, "solve_cell", spy)
    return seen


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
def test_each_cell_is_scikit_learns_svc_with_gamma_and_class_weights_of_all_rows(
    container, classes
):
    X, y = blobs(900, 3, classes, spread=1.5)
    y[::5] = 0
    (X, X_test), y, options = np.split(X, [700]), y[:700], {"decision_function_shape": "ovo"}
    model = SVC(C=3, tol=1e-6, class_weight="balanced", approximation="cells", **options)
    values = model.fit(container(X), y, WEIGHTS).decision_function(container(X_test))
    factors = dict(enumerate(700 / classes / np.bincount(y)))
    peer = svm.SVC(C=3, tol=1e-6, gamma=1 / 3 / X.var(), class_weight=factors, **options)
    support, predictions = set(), model.predict(container(X_test))
    for rows, own in each_cell(model, X, X_test, WEIGHTS):
        peer.fit(X[rows], y[rows], WEIGHTS[rows])
        np.testing.assert_allclose(values[own], peer.decision_function(X_test[own]), atol=1e-4)
        np.testing.assert_array_equal(predictions[own], peer.predict(X_test[own]))
        support |= set(np.flatnonzero(rows)[peer.support_])
    assert len(support ^ set(model.support_)) <= 2
    np.testing.assert_array_equal(y[model.support_], np.arange(classes).repeat(model.n_support_))
    assert (model.approximation_, model.converged_) == ("cells", True)
    assert np.max(model.duality_gap_) < 1e-6


@pytest.mark.parametrize(("ours", "theirs"), [(SVR, svm.SVR), (NuSVR, svm.NuSVR)])
def test_each_cell_is_scikit_learns_regression(ours, theirs):
    (X, y), X_test = wave(700), wave(200, seed=1)[0]
    model = ours(gamma=0.5, tol=1e-6, approximation="cells").fit(X, y, WEIGHTS)
    for rows, own in each_cell(model, X, X_test, WEIGHTS):
        peer = theirs(gamma=0.5, tol=1e-6).fit(X[rows], y[rows], WEIGHTS[rows])
        np.testing.assert_allclose(model.predict(X_test[own]), peer.predict(X_test[own]), atol=1e-4)


def test_the_certificate_sums_the_objectives_of_the_cells_and_takes_their_widest_gap():
    X, y = blobs(600)
    model = SVC(gamma=0.3, approximation="cells").fit(X, y)
    fits = [SVC(gamma=0.3).fit(X[rows], y[rows]) for rows, _ in each_cell(model, X, X)]
    assert model.objective_ == pytest.approx(sum(fit.objective_ for fit in fits))
    assert model.duality_gap_ == pytest.approx(max(fit.duality_gap_ for fit in fits))


@pytest.mark.parametrize("multi_class", ["ovo", "ovr", "weston_watkins", "crammer_singer"])
def test_cells_that_lack_classes_still_score_every_class(multi_class):
    (X, y), (X_test, y_test) = stripes(900, 4), stripes(600, 4, seed=1)
    y = np.array(list("abcd"))[y]
    X, y, weights = np.vstack([X, X[:1]]), np.append(y, "e"), np.append(np.ones(900), 0)
    model = SVC(gamma=2, multi_class=multi_class, probability=True, random_state=0)
    exact, model = clone(model).fit(X, y, weights), model.set_params(approximation="cells")
    scores, found = model.fit(X, y, weights).decision_function(X_test), model.predict(X_test)
    assert 2 in model._fit.model.expansion.holds.sum(axis=1)
    assert scores.shape == (600, 5)
    np.testing.assert_array_equal(model.classes_[scores.argmax(axis=1)], found)
    assert np.mean(found == exact.predict(X_test)) > 0.96
    assert np.shape(model.objective_) == np.shape(exact.objective_)
    chances = model.predict_proba(X_test)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert chances[:, :4].min() > 0
    assert not chances[:, 4].any()
    losses = [log_loss(y_test, p[:, :4]) for p in (chances, exact.predict_proba(X_test))]
    assert losses[0] < losses[1] + 0.05


def test_a_cell_of_one_class_answers_with_that_class_on_the_margin():
    X = np.random.default_rng(0).random((1000, 1))
    model = SVC(approximation="cells", probability=True).fit(X, X[:, 0] > 0.5)
    assert model.decision_function([[0.0], [1.0]]).tolist() == [-1, 1]
    assert 0.98 < model.predict_proba([[1.0]])[0, 1] < 1


def test_probabilities_follow_the_true_ones():
    random = np.random.default_rng(0)
    X = random.uniform(-2, 2, (2000, 2))
    truth = 1 / (1 + np.exp(-2 * X[:, 0]))
    model = SVC(approximation="cells", probability=True).fit(X, random.random(2000) < truth)
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.08


@pytest.mark.parametrize(("classes", "nu"), [(2, 0.5), (3, 0.6)])
def test_a_nu_that_is_infeasible_in_most_cells_still_gives_the_exact_accuracy(classes, nu):
    (X, y), test = blobs(1200, 2, classes, spread=0.6), blobs(1200, 2, classes, spread=0.6)
    model = NuSVC(nu=nu, approximation="cells").fit(X, y)
    assert model.score(*test) > NuSVC(nu=nu).fit(X, y).score(*test) - 0.015
    with pytest.raises(ValueError, match="nu is infeasible"):
        model.fit(X, y * (np.arange(1200) < 100))


@pytest.mark.parametrize("gamma", [0.2, 2.0])
def test_one_class_rejects_nu_of_all_rows_and_much_the_same_ones(gamma):
    X = np.random.default_rng(0).normal(size=(1500, 3))
    model = OneClassSVM(nu=0.1, gamma=gamma, approximation="cells").fit(X)
    rejected, exact = model.predict(X) < 0, svm.OneClassSVM(nu=0.1, gamma=gamma).fit(X)
    assert 0.08 < rejected.mean() <= 0.1
    assert np.mean(exact.decision_function(X[rejected]) < 0.01) > 0.7
    assert (model.predict(100 * X[:20]) == -1).all()
    np.testing.assert_allclose(model.score_samples(100 * X[:20]), 0, atol=1e-9)


def test_rows_that_no_centres_divide_are_sampled_and_keep_a_rare_class(solves):
    X = np.vstack([np.zeros((3000, 2)), np.ones((200, 2))])
    y = np.repeat([0, 1, 2], [2999, 1, 200])
    model = SVC(approximation="cells", class_weight={1: 1e4}).fit(X, y)
    assert max(solves) < 700
    assert model.predict([[0, 0], [1, 1]]).tolist() == [1, 2]


def test_the_result_depends_on_the_seed_and_not_on_the_threads():
    X, y = checkerboard(900)
    first, second, other = (
        SVC(approximation="cells", gamma=30, **options).fit(X, y).decision_function(X)
        for options in ({"n_jobs": 1}, {"n_jobs": 3}, {"random_state": 5})
    )
    np.testing.assert_array_equal(first, second)
    assert np.abs(first - other).max() > 0.01


def test_a_warm_start_saves_steps_and_any_earlier_model_is_safe():
    X, y = wave(900)
    model = SVR(approximation="cells", epsilon="scale", warm_start=True)
    cold, predictions = model.fit(X, y).n_iter_, model.predict(X)
    assert model.fit(X, y).n_iter_ < cold / 10
    assert model.set_params(approximation=None).fit(X, y).objective_ == pytest.approx(
        SVR(epsilon="scale").fit(X, y).objective_, 1e-3
    )
    model.set_params(approximation="cells").fit(X[::-1], y[::-1]).fit(X, y)
    np.testing.assert_allclose(model.predict(X), predictions, atol=0.02)
    assert not hasattr(model, "dual_coef_")


def test_a_checkpoint_keeps_the_finished_cells(tmp_path, monkeypatch, solves):
    X, y = stripes(900, 3)
    model = SVC(approximation="cells", probability=True, n_jobs=1)
    expected, count, spy = model.fit(X, y).predict_proba(X), len(solves), cells.solve_cell

    def interrupted(*arguments):
        if len(solves) == count + 4:
            monkeypatch.setattr(cells, "solve_cell", spy)
            raise KeyboardInterrupt
        return spy(*arguments)

    monkeypatch.setattr(cells, "solve_cell", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(checkpoint=tmp_path / "state").fit(X, y)
    np.testing.assert_array_equal(model.fit(X, y).predict_proba(X), expected)
    assert len(solves) == 2 * count
    with pytest.raises(ValueError, match="other settings: it has approximation='cells'"):
        model.set_params(approximation=None).fit(X, y)


@pytest.mark.parametrize("model", [SVC(gamma=2, probability=True), SVR(), OneClassSVM(nu=0.1)])
@pytest.mark.parametrize("share", [0.0, 0.2, 0.5, 0.9])
def test_every_cell_answers_sensibly_whenever_time_runs_out(model, share, monkeypatch, solves):
    X, y = stripes(1500, 4)
    model = clone(model).set_params(approximation="cells", max_time=1000, n_jobs=1)
    assert model.fit(X, y).converged_
    last, monotonic = len(solves) * (1 + share), time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 2000 * (len(solves) > last))
    with pytest.warns(ConvergenceWarning, match="max_time=1000"):
        model.fit(X, y)
    assert np.min(model.duality_gap_) == 1
    if isinstance(model, OneClassSVM):
        assert 0.02 < np.mean(model.predict(X) < 0) < 0.15
    else:
        assert model.score(X, y) > 0.85


@pytest.mark.parametrize("name", ["dual_coef_", "intercept_", "coef_", "probA_"])
def test_attributes_of_a_single_function_are_refused_by_name(name):
    model = SVC(kernel="linear").fit(*blobs(400))
    assert hasattr(model, name)
    with pytest.raises(AttributeError, match=f"{name} is not available with approximation='cells'"):
        getattr(model.set_params(approximation="cells").fit(*blobs(400)), name)
