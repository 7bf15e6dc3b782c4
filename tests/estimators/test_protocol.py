import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn import svm
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from maxmargin import (
    SVC,
    SVCCV,
    SVR,
    SVRCV,
    LinearClassifier,
    LinearSVC,
    LinearSVR,
    LogisticRegression,
    Multiclass,
    NuSVC,
    NuSVR,
    OneClassSVM,
    StructuredSVM,
    TransductiveSVC,
)
from tests.oracles import blobs, gram


def expected_failures(estimator):
    """A subset of those of scikit-learn's own classes."""
    if isinstance(estimator, SVCCV | SVRCV):
        return {}
    if not hasattr(estimator, "kernel") and getattr(estimator, "solver", "") != "sgd":
        return {}
    reason = "gamma='scale' ignores the weights, minibatches are random, or tol is too wide"
    failures = {f"check_sample_weight_equivalence_on_{k}_data": reason for k in ("dense", "sparse")}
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
        LinearClassifier("softmax", solver="sgd"),
        StructuredSVM(Multiclass()),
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
