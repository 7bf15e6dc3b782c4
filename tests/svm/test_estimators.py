import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import sklearn
from sklearn import svm
from sklearn.base import clone
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

from maxmargin import (
    SVC,
    SVCCV,
    SVDD,
    SVR,
    SVRCV,
    LinearClassifier,
    LinearSVC,
    LinearSVR,
    LogisticRegression,
    Multiclass,
    MultilabelSVM,
    NuSVC,
    NuSVR,
    OneClassSVM,
    RankSVM,
    SequenceSVM,
    StructuredSVM,
    TransductiveSVC,
)
from tests.oracles import blobs, gram


def expected_failures(estimator):
    """For the classes that scikit-learn has, and its arguments, a subset of its own."""
    if isinstance(estimator, SVCCV | SVRCV):
        return {}
    weighted = [f"check_sample_weight_equivalence_on_{k}_data" for k in ("dense", "sparse")]
    if isinstance(estimator, LinearSVC) and estimator.probability:
        failures = dict.fromkeys(weighted, "a repeated row can lie in several folds")
        return failures | {"check_classifiers_train": "predict follows the decision values"}
    if not hasattr(estimator, "kernel") and getattr(estimator, "solver", "") != "sgd":
        return {}
    reason = "gamma='scale' ignores the weights, minibatches are random, or tol is too wide"
    failures = dict.fromkeys(weighted, reason)
    if getattr(estimator, "solver", "") == "sgd":
        failures["check_class_weight_classifiers"] = "the weights would take long to decay"
    if isinstance(estimator, NuSVC):
        failures["check_class_weight_classifiers"] = "class_weight has no C to scale"
    return failures


@parametrize_with_checks(
    [
        *(machine() for machine in (SVC, NuSVC, SVR, NuSVR, OneClassSVM)),
        SVC(kernel="precomputed"),
        SVR(kernel="precomputed"),
        SVC(kernel="linear", multi_class="ovr"),
        SVC(probability=True),
        SVC(multi_class="weston_watkins"),
        *(machine() for machine in (LinearSVC, LinearSVR, LogisticRegression, LinearClassifier)),
        LinearSVC(multi_class="crammer_singer"),
        LogisticRegression(l1_ratio=0.5),
        LinearClassifier("softmax", solver="sgd", max_epochs=30),
        StructuredSVM(Multiclass()),
        MultilabelSVM(),
        SVDD(),
        LinearSVC(probability=True),
        TransductiveSVC(),
        SVCCV([1, 10], [0.1, 1], cv=2),
        SVRCV([1, 10], [0.1, 1], cv=2),
    ],
    expected_failed_checks=expected_failures,
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_parallel_search_over_a_pipeline_scores_as_scikit_learns_does():
    X, y = blobs(300, classes=3)
    ours, theirs = (
        GridSearchCV(
            make_pipeline(StandardScaler(), machine(tol=1e-6)), {"svc__C": [0.1, 10]}, n_jobs=n
        )
        .fit(X, y)
        .cv_results_["mean_test_score"]
        for machine, n in ((SVC, 2), (svm.SVC, 1))
    )
    np.testing.assert_allclose(ours, theirs)


def test_cross_validation_cuts_a_precomputed_kernel_both_ways():
    X, y = blobs(200)
    given = cross_val_score(SVC(kernel="precomputed"), gram(X, X), y)
    np.testing.assert_allclose(given, cross_val_score(SVC(gamma=1), X, y))


def test_weights_are_routed_as_metadata():
    X, y = blobs(200)
    weights = 1.0 + 9 * y
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(SVC().set_fit_request(sample_weight="w")).fit(X, y, w=weights)
    assert (
        pipeline[0].objective_ == SVC().fit(X, y, weights).objective_ != SVC().fit(X, y).objective_
    )


GRID = {"C": [0.1, 10], "gamma": [0.1, 1]}


def test_routed_groups_reach_the_splitter_of_a_nested_search():
    (X, y), cv, groups = blobs(60), GroupKFold(2), {"groups": np.arange(60) // 15}
    with sklearn.config_context(enable_metadata_routing=True):
        ours, theirs = (
            cross_val_score(search, X, y, cv=cv, params=groups, error_score="raise")
            for search in (SVCCV(*GRID.values(), cv=cv), GridSearchCV(svm.SVC(), GRID, cv=cv))
        )
    np.testing.assert_allclose(ours, theirs)


def test_the_estimators_own_score_as_a_scorer_gets_the_weights():
    (X, y), weights = blobs(60, spread=2), 1 + np.arange(60) % 5
    own, named = (
        SVCCV(*GRID.values(), cv=2, scoring=scoring).fit(X, y, weights).cv_results_
        for scoring in (check_scoring(SVC()), "accuracy")
    )
    np.testing.assert_allclose(own["mean_test_score"], named["mean_test_score"])


def test_a_subclass_of_a_search_may_have_other_arguments():
    class Named(SVCCV):
        def __init__(self, name=""):
            super().__init__([3], [0.5], cv=2)
            self.name = name

    assert clone(Named("a")).fit(*blobs(30)).best_params_ == {"C": 3, "gamma": 0.5}


def test_a_search_computes_a_dask_array_once():
    import dask.array as da

    (X, y), calls = blobs(30), []
    rows = da.from_array(X).map_blocks(lambda part: calls.append(1) or part, meta=X[:0])
    SVCCV([1], [1], cv=2).fit(rows, y)
    assert len(calls) == 1


def test_a_multiclass_structure_gets_stratified_folds():
    X, y = blobs(60, classes=3, spread=0.1)
    model, order = StructuredSVM(Multiclass(), fit_intercept=True), np.argsort(y)
    assert cross_val_score(model, X[order], y[order], cv=3, scoring="accuracy").min() == 1
    assert get_tags(StructuredSVM(object())).estimator_type is None
    assert not get_tags(SequenceSVM()).input_tags.two_d_array


@pytest.mark.parametrize("model", [StructuredSVM(Multiclass()), RankSVM()], ids=str)
def test_score_takes_a_column_of_labels_as_fit_does(model):
    X, y = blobs(30, spread=3)
    assert model.fit(X, y).score(X, pd.DataFrame(y)) == model.score(X, y)


@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
def test_the_first_partial_fit_settles_the_feature_names():
    X, y = blobs(30)
    frame = pd.DataFrame(X, columns=list("abcd"))
    named = LinearClassifier(solver="sgd").partial_fit(frame, y, [0, 1]).partial_fit(X, y)
    assert list(named.feature_names_in_) == list("abcd")
    plain = LinearClassifier(solver="sgd").partial_fit(X, y, [0, 1]).partial_fit(frame, y)
    assert not hasattr(plain, "feature_names_in_")


@pytest.mark.skipif("sparse_interface" not in sklearn.get_config(), reason="an older scikit-learn")
def test_sparsify_obeys_the_sparse_interface():
    model = LinearSVC().fit(*blobs(30))
    for interface, kind in ("sparray", sp.csr_array), ("spmatrix", sp.csr_matrix):
        with sklearn.config_context(sparse_interface=interface):
            assert type(model.sparsify().coef_) is kind


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_with_text_labels(library):
    X, y = blobs(120, classes=3)
    frame = library.DataFrame(dict(zip("abcd", X.T, strict=True)))
    labels = np.array(["x", "y", "z"])
    model = SVC().fit(frame, library.Series(labels[y].tolist()), library.Series(np.ones(120)))
    assert list(model.feature_names_in_) == list("abcd")
    np.testing.assert_array_equal(model.predict(frame), labels[SVC().fit(X, y).predict(X)])
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("dcba")])
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize("kernel", ["rbf", gram])
def test_pickles_and_copies_predict_alike(kernel):
    X, y = blobs(150, classes=3)
    model = SVC(kernel=kernel, probability=True).fit(X, y)
    for twin in pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        np.testing.assert_array_equal(twin.predict_proba(X), model.predict_proba(X))
    assert clone(model).get_params() == model.get_params()
    assert b"maxmargin." not in pickle.dumps(model), "a pickle must name no private module"


def test_a_callable_kernel_takes_samples_of_any_kind():
    words = ["aa", "ab", "aab", "bb", "bbb", "abb"] * 80

    def shared_letters(left, right):
        counts = [[[word.count(c) for c in "ab"] for word in side] for side in (left, right)]
        return np.array(counts[0]) @ np.array(counts[1]).T

    y = [word.count("a") > word.count("b") for word in words]
    model = SVC(kernel=shared_letters, cache_size=0.1).fit(words, y)
    assert model.predict(["aaaab", "abbbb"]).tolist() == [True, False]
