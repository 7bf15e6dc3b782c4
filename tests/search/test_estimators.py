import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    TimeSeriesSplit,
)

from maxmargin import SVC, SVCCV, SVR, SVRCV, load, save
from tests.oracles import blobs, gram, wave

pytestmark = pytest.mark.filterwarnings("ignore:The best point lies on the edge")
GRID = {"C": [30, 0.011, 1, 1000], "gamma": [0.03, 2.0]}
BOOTSTRAP = [(np.random.default_rng(0).integers(150, size=150), np.arange(0, 150, 2))]


def assert_same(ours, peer, atol=1e-9):
    assert ours.cv_results_.keys() == peer.cv_results_.keys()
    assert ours.cv_results_["params"] == peer.cv_results_["params"]
    for key in (key for key in peer.cv_results_ if key.endswith("score") and "rank" not in key):
        np.testing.assert_allclose(ours.cv_results_[key], peer.cv_results_[key], atol=atol)
    assert ours.best_score_ == pytest.approx(peer.best_score_, abs=atol)


@pytest.mark.parametrize(
    ("classes", "search", "settings"),
    [
        (2, {}, {}),
        (4, {}, {"class_weight": "balanced"}),
        (3, {"cv": ShuffleSplit(3, train_size=0.5, test_size=0.2, random_state=0)}, {}),
        (2, {"cv": TimeSeriesSplit(3), "scoring": "roc_auc"}, {"class_weight": {1: 3}}),
        (3, {"cv": BOOTSTRAP, "scoring": "f1_macro"}, {"break_ties": True}),
        (2, {"scoring": lambda m, X, y: -len(m.support_) + m.score(X, y)}, {}),
    ],
)
def test_every_score_is_that_of_a_grid_search_with_libsvm(classes, search, settings):
    X, y = blobs(150, classes=classes)
    ours = SVCCV(*GRID.values(), tol=1e-7, **search, **settings).fit(X, y)
    peer = GridSearchCV(svm.SVC(tol=1e-7, **settings), GRID, **search).fit(X, y)
    assert_same(ours, peer)
    np.testing.assert_array_equal(
        ours.cv_results_["rank_test_score"], peer.cv_results_["rank_test_score"]
    )
    assert (ours.best_params_, ours.best_index_) == (peer.best_params_, peer.best_index_)
    np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-3)
    assert ours.score(X, y) == pytest.approx(peer.score(X, y))


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("cache_size", [200, 0.01])
def test_larger_folds_agree_whatever_the_threads_and_memory(n_jobs, cache_size):
    X, y = blobs(900, classes=2)
    grid, groups = {"C": [0.1, 1, 10], "gamma": [0.5]}, np.arange(900) // 7
    ours = SVCCV(*grid.values(), cv=GroupKFold(3), n_jobs=n_jobs, cache_size=cache_size)
    peer = GridSearchCV(svm.SVC(), grid, cv=GroupKFold(3)).fit(X, y, groups=groups)
    assert_same(ours.fit(sp.csr_array(X), y, groups=groups), peer, 0.004)


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_regression_scores_are_those_of_a_grid_search_with_libsvm(scoring):
    (X, y), grid = wave(400), {"C": [0.01, 1, 20], "gamma": [0.1, 1]}
    ours = SVRCV(*grid.values(), cv=3, scoring=scoring, epsilon=0.2, tol=1e-6).fit(X, y)
    peer = GridSearchCV(svm.SVR(epsilon=0.2, tol=1e-6), grid, cv=3, scoring=scoring).fit(X, y)
    assert_same(ours, peer, 2e-4)


@pytest.mark.parametrize(
    "settings",
    [{"multi_class": "ovr"}, {"kernel": "linear"}, {"kernel": "precomputed"}, {"kernel": gram}],
    ids=["ovr", "linear", "precomputed", "callable"],
)
@pytest.mark.filterwarnings("ignore:gammas has no effect")
def test_weights_and_a_fold_without_a_class_give_what_separate_fits_give(settings):
    X, y = blobs(90, classes=3)
    y[:3], weights = 3, 1.0 * (np.arange(90) % 4)
    K = gram(X, X) if settings.get("kernel") == "precomputed" else None
    search = SVCCV([0.7, 5], [0.4], cv=KFold(3), tol=1e-7, **settings).fit(
        X if K is None else K, y, weights
    )
    for fold, (train, test) in enumerate(KFold(3).split(X)):
        rows, others = (X[part] if K is None else K[np.ix_(part, train)] for part in (train, test))
        models = [SVC(C=C, gamma=0.4, tol=1e-7, **settings) for C in (0.7, 5)]
        scores = [
            m.fit(rows, y[train], weights[train]).score(others, y[test], weights[test])
            for m in models
        ]
        np.testing.assert_allclose(search.cv_results_[f"split{fold}_test_score"], scores)


def test_a_score_of_probabilities_is_near_that_of_separate_fits():
    X, y = blobs(200, classes=3)
    own, grid = {"probability": True, "random_state": 0}, {"C": [1, 10], "gamma": [0.3]}
    ours = SVCCV(*grid.values(), cv=3, scoring="neg_log_loss", **own).fit(X, y)
    assert_same(ours, GridSearchCV(SVC(**own), grid, cv=3, scoring="neg_log_loss").fit(X, y), 0.02)
    np.testing.assert_allclose(ours.predict_proba(X).sum(axis=1), 1)


def test_a_search_is_saved_as_its_best_model_and_pickled_whole(tmp_path):
    X, y = blobs(40)
    frame = pd.DataFrame(X, columns=[*"abcd"])
    search = SVCCV(2, 2, cv=LeaveOneOut()).fit(frame, np.array(["no", "yes"])[y])
    save(search, tmp_path / "model")
    for twin in load(tmp_path / "model"), pickle.loads(pickle.dumps(search)):
        np.testing.assert_array_equal(twin.predict(frame), search.best_estimator_.predict(frame))
        assert twin.duality_gap_ == search.duality_gap_ < 1e-3
    with pytest.raises(AttributeError, match="refit=False"):
        search.set_params(refit=False).fit(X, y).predict(X)


@pytest.mark.parametrize(("search", "model"), [(SVCCV, SVC), (SVRCV, SVR)])
def test_a_search_takes_the_arguments_of_its_model(search, model):
    own = {"Cs": None, "gammas": None, "cv": 5, "scoring": None, "refit": True}
    own |= {"epsilons": None} if search is SVRCV else {}
    left_out = "C", "gamma", "shrinking", "warm_start"
    passed_on = {name: v for name, v in model().get_params().items() if name not in left_out}
    assert search().get_params() == own | passed_on
    arguments = inspect.signature(search).parameters.values()
    assert [a.name for a in arguments if a.kind is not a.KEYWORD_ONLY] == ["Cs", "gammas"]


def test_a_pickle_that_lacks_a_newer_parameter_gets_its_default():
    search = SVCCV([1], [1], cv=2, tol=0.01)
    del search.max_time, search.refit
    loaded = pickle.loads(pickle.dumps(search))
    assert (loaded.max_time, loaded.refit, loaded.tol) == (None, True, 0.01)
    assert loaded.fit(*blobs(30)).converged_


def test_stopping_short_is_reported():
    X, y = blobs(200)
    with pytest.warns(ConvergenceWarning, match="At 4 of 4 points a fit did not converge"):
        SVCCV(2, 2, max_iter=3, refit=False).fit(X, y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"Cs": []}, "'Cs' parameter"),
        ({"Cs": 1.5}, "'Cs' parameter"),
        ({"Cs": [np.inf]}, "'Cs' parameter"),
        ({"Cs": np.ones((2, 2))}, "'Cs' parameter"),
        ({"gammas": "scale"}, "'gammas' parameter"),
        ({"gammas": [1, -1]}, "'gammas' parameter"),
        ({"scoring": ["accuracy", "f1"]}, "refit must name"),
        ({"scoring": "neg_log_loss"}, "scorer failed on a fold.*predict_proba"),
        ({"scoring": lambda m, X, y: np.nan}, "Every point"),
        ({"cv": [(np.arange(0, 30, 2), [1])]}, "training rows of a fold.*same class"),
        ({"cv": [([0, 1], [99])]}, "pairs of indices"),
        ({"multi_class": "crammer_singer"}, "multi_class"),
        ({"max_time": 1e-9}, "ran out before any point"),
    ],
)
def test_bad_input_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        SVCCV(**{"Cs": 2, "gammas": 2} | settings).fit(*blobs(30))


@pytest.mark.parametrize("rows", [1500, 2400])
def test_fits_at_a_large_C_and_a_small_gamma_are_as_close_as_tol_asks(rows):
    X, y = blobs(rows, 6, spread=2)
    fold = np.arange(200, rows), np.arange(200)
    exact = {
        C: SVC(C=C, gamma=2**-11, tol=1e-7).fit(X[200:], y[200:]).decision_function(X[:200])
        for C in (512, 8192)
    }

    def closeness(model, X, y):
        return -abs(model.decision_function(X) - exact[model.C]).max()

    search = SVCCV(Cs=[*exact], gammas=[2**-11], cv=[fold], scoring=closeness, refit=False)
    assert search.fit(X, y).cv_results_["mean_test_score"].min() > -2e-3
