"""Memory must follow the model's size, and not the rows times the pairs of classes."""

import tracemalloc

import numpy as np
import pytest
from sklearn import svm

from maxmargin import SVC, SVCCV
from maxmargin.kernels import sums
from maxmargin.search import path
from maxmargin.svm import multiclass


def clusters(classes, rows, features=6):
    random, y = np.random.default_rng(0), np.arange(classes).repeat(rows)
    return 2 * random.normal(size=(classes, features))[y] + random.normal(
        size=(len(y), features)
    ), y


def peak(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("classes", [2, 3, 7, 1000])
def test_a_pair_is_found_from_its_number(classes):
    pairs = multiclass.class_pairs(classes)
    for number in [*range(0, len(pairs), 1 + classes // 3), len(pairs) - 1]:
        assert multiclass.pair_of(number, classes) == pairs[number]


def test_memory_has_no_objects_for_pairs_and_no_rows_times_pairs(monkeypatch):
    monkeypatch.setattr(sums, "_VALUE_BYTES", 2**19)
    monkeypatch.setattr(multiclass, "_BLOCK", 2**12)
    (X, y), pairs = clusters(120, 3), 120 * 119 // 2
    model = SVC(probability=True, break_ties=True, n_jobs=1).fit(X, y)
    methods = model.predict, model.decision_function, model.predict_proba
    for method in methods:
        method(X[:30])  # Compiling takes memory too.
        assert peak(lambda: method(X)) < 8 * len(X) * pairs / 5  # noqa: B023
    assert peak(lambda: model.fit(X, y)) < 500 * pairs


@pytest.mark.parametrize("rows_at_once", [1, 6, 70])
def test_blocks_of_any_size_give_libsvms_model_and_values(rows_at_once, monkeypatch):
    monkeypatch.setattr(sums, "_VALUE_BYTES", 8 * 66 * rows_at_once)
    monkeypatch.setattr(multiclass, "_BLOCK", 12 * rows_at_once)
    X, y = clusters(12, 13)
    ours, theirs = SVC(tol=1e-9).fit(X, y), svm.SVC(tol=1e-9).fit(X, y)
    np.testing.assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-4)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


def test_a_search_with_room_for_one_fold_at_a_time_has_the_same_scores(monkeypatch):
    search, (X, y) = SVCCV(Cs=[0.1, 10], gammas=[0.1], cv=3), clusters(4, 15, 2)
    together = search.fit(X, y).cv_results_
    monkeypatch.setattr(path, "_OUTPUT_BYTES", 2**40)
    apart = search.fit(X, y).cv_results_
    for name in (f"split{k}_test_score" for k in range(3)):
        np.testing.assert_array_equal(apart[name], together[name])
