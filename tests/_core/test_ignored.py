"""An argument that was set and has no effect gives a warning."""

import re

import numpy as np
import pytest

from maxmargin import (
    SVC,
    SVCCV,
    LinearClassifier,
    LinearSVC,
    LinearSVR,
    LogisticRegression,
    NuSVC,
    TransductiveSVC,
)
from maxmargin.analysis import leave_one_out
from maxmargin.schedules import BoldDriver
from tests.oracles import blobs

X, y = blobs(45, classes=3)
SGD = {"solver": "sgd", "max_epochs": 2}
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def said(caught):
    return [str(each.message) for each in caught if each.category is UserWarning]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LinearClassifier(learning_rate=0.5), "learning_rate=0.5 .* It is for solver='sgd'"),
        (LinearClassifier(learning_rate=BoldDriver()), r"learning_rate=BoldDriver\(.*'auto'"),
        (LinearClassifier(batch_size=None), "batch_size=None has no effect"),
        (LinearClassifier(max_epochs=3), "max_epochs=3 has no effect"),
        (LinearClassifier(early_stopping=True), "early_stopping=True has no effect"),
        (LinearClassifier(patience=3), "patience=3 has no effect"),
        (LinearClassifier(max_iter=3, **SGD), "max_iter=3 has no effect with solver='sgd'"),
        (LinearClassifier(tol=0.1, patience=None, **SGD), "tol=0.1 .* patience=None"),
        (LinearClassifier("softmax", delta=2), "delta=2 .* loss='softmax'"),
        (LinearClassifier(reg=0, penalize_intercept=True, **SGD), "penalize_intercept.* reg=0"),
        (LinearSVC(fit_intercept=False, penalize_intercept=False), "with fit_intercept=False"),
        (LinearSVR(intercept_scaling=5, penalize_intercept=False), "intercept_scaling=5 has no"),
        (LinearSVC("l1", multi_class="crammer_singer"), "penalty='l1' has no effect"),
        (LogisticRegression(None, C=2, l1_ratio=0.5), "will ignore the C and l1_ratio"),
        (LogisticRegression("l2", l1_ratio=0.5), "l1_ratio=0.5 .* penalty='l2'"),
        (LogisticRegression(C=np.inf, l1_ratio=0.5), "l1_ratio=0.5 .* C=inf"),
        (LogisticRegression("l1", C=np.inf), "penalty='l1' .* C=inf"),
        (SVC(multi_class="ovr", decision_function_shape="ovo"), "decision_function_shape='ovo'"),
        (NuSVC(multi_class="ovr", break_ties=True), "break_ties=True .* multi_class='ovr'"),
        (SVCCV([1, 2], [1], multi_class="ovr", break_ties=True), "break_ties=True has no effect"),
        (SVCCV([1, 2], [1], kernel="linear"), "gammas has no effect with kernel='linear'"),
        (SVCCV([1, 2], [1], probability=True, refit=False), "probability=True has no effect"),
    ],
)
def test_it_is_named_once_with_its_cause(model, message, recwarn):
    model.fit(X, y)
    (only,) = said(recwarn)
    assert re.search(message, only)


@pytest.mark.parametrize(
    "model",
    [
        SVC(degree=5, coef0=1, random_state=1),
        SVC(kernel="linear", gamma=3),
        LinearSVC(dual=True, random_state=1, fit_intercept=False, intercept_scaling=3),
        LinearSVC(loss="hinge", multi_class="crammer_singer"),
        LogisticRegression("l1", l1_ratio=1, intercept_scaling=3),
        LogisticRegression(None, C=np.inf, l1_ratio=None),
        LinearClassifier(learning_rate=0.01, batch_size=4, patience=3, tol=0.1, **SGD),
    ],
    ids=repr,
)
def test_one_that_has_effect_or_that_scikit_learn_ignores_is_not(model, recwarn):
    model.fit(X, y)
    assert not said(recwarn)


def test_the_data_or_the_method_may_be_the_cause(recwarn):
    TransductiveSVC(C_unlabeled=2).fit(X, y > 0)
    LinearClassifier(solver="sgd", early_stopping=True).partial_fit(X, y, classes=[0, 1, 2])
    first, second = said(recwarn)
    assert "C_unlabeled has no effect without unlabelled rows" in first
    assert "early_stopping=True has no effect in partial_fit" in second


def test_inner_fits_do_not_repeat_a_warning(recwarn):
    leave_one_out(LinearClassifier(max_epochs=3), X[:12], y[:12])
    SVCCV([1, 2], [1]).fit(X, y, np.append(-1, np.ones(len(y) - 1)))
    first, second = said(recwarn)
    assert "max_epochs=3" in first
    assert "weights are negative" in second
