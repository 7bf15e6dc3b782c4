"""Several scorers, `refit` and the search for ε, beside GridSearchCV."""

import warnings

import numpy as np
import pytest
from sklearn.metrics import d2_pinball_score, make_scorer
from sklearn.model_selection import GridSearchCV

from maxmargin import SVC, SVCCV, SVR, SVRCV
from tests.oracles import blobs, wave

pytestmark = pytest.mark.filterwarnings("ignore:The best point lies on the edge")
X, y = blobs(120)
GRID = {"C": [0.1, 10], "gamma": [0.01, 3]}


def assert_alike(ours, theirs):
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for key, values in theirs.cv_results_.items():
        if "test" in key:
            np.testing.assert_allclose(ours.cv_results_[key], values, atol=1e-4, err_msg=key)
    for name in "best_index_", "best_params_", "best_score_", "multimetric_":
        assert getattr(ours, name, None) == pytest.approx(getattr(theirs, name, None), abs=1e-4)


@pytest.mark.parametrize(
    ("scoring", "refit"),
    [
        (["accuracy", "roc_auc", "recall"], "recall"),
        ({"hits": "accuracy", "size": lambda model, X, y: -len(model.support_)}, "size"),
        (("f1", "roc_auc"), False),
        (["f1"], "f1"),
        ("f1", lambda results: results["mean_test_score"].argmin()),
        (None, True),
    ],
)
def test_scores_and_the_best_point_are_those_of_grid_search(scoring, refit):
    options = {"scoring": scoring, "refit": refit, "cv": 3}
    ours = SVCCV(*GRID.values(), tol=1e-7, **options).fit(X, y)
    theirs = GridSearchCV(SVC(tol=1e-7), GRID, **options).fit(X, y)
    assert_alike(ours, theirs)
    if refit:
        assert ours.score(X, y) == theirs.score(X, y)
        scorer = ours.scorer_[refit] if ours.multimetric_ else ours.scorer_
        assert scorer(ours.best_estimator_, X, y) == theirs.score(X, y)


@pytest.mark.parametrize("quantile", [None, 0.8])
def test_epsilon_is_searched_for(quantile):
    X, y = wave(90)
    epsilons, options = [0, 0.3, 1], {"quantile": quantile, "tol": 1e-7}
    scoring = quantile and make_scorer(d2_pinball_score, alpha=quantile)
    ours = SVRCV(*GRID.values(), epsilons=epsilons, cv=3, **options).fit(X, y)
    theirs = GridSearchCV(SVR(**options), GRID | {"epsilon": epsilons}, cv=3, scoring=scoring)
    with warnings.catch_warnings(action="ignore"):
        theirs.fit(X, y)
    assert_alike(ours, theirs)
    assert ours.best_estimator_.epsilon == theirs.best_params_["epsilon"]
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


def test_a_count_of_epsilons_follows_the_targets():
    X, y = wave(40)
    with pytest.warns(UserWarning, match="epsilon has no effect with epsilons"):
        search = SVRCV(1, 1, epsilons=2, epsilon=5, cv=2).fit(X, 1e4 * y)
    np.testing.assert_allclose(search.epsilons_, 1e4 * y.std() / [128, 2], rtol=0.01)


def test_a_checkpoint_keeps_every_score(tmp_path):
    calls = []

    def counted(model, X, y):
        calls.append(1)
        return model.epsilon

    search = SVRCV([1], [1], epsilons=[0, 0.2], cv=2, checkpoint=tmp_path / "scores")
    search.set_params(scoring={"r2": "r2", "tube": counted}, refit="r2")
    for _ in range(2):
        assert search.fit(*wave(40)).cv_results_["mean_test_tube"].tolist() == [0, 0.2]
        assert len(calls) == 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"scoring": ["f1", "recall"]}, "refit must name"),
        ({"scoring": ["f1", "recall"], "refit": "accuracy"}, "refit must name"),
        ({"scoring": ["f1", "f1"], "refit": "f1"}, "different names"),
        ({"scoring": [], "refit": False}, "different names"),
        ({"scoring": ["f1", "typo"], "refit": "f1"}, "'typo'"),
        ({"refit": lambda results: 99}, "an index under 4"),
    ],
)
def test_mistakes_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        SVCCV(*GRID.values(), **options).fit(X, y)
