"""A model that is no better than a constant says so."""

import re

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import PredefinedSplit, cross_val_score

import maxmargin
from maxmargin._core.data import even_folds
from tests.oracles import wave

X = np.random.default_rng(0).normal(size=(400, 2))
RARE = 1 * (np.arange(400) % 20 == 0)
X[:, 0] += 1.2 * RARE
WARNING = "warning: The model is no better than a constant"
TUNE = "tune data -o model --model linearsvc --Cs 3"


def test_a_rare_class_gets_the_flags_that_cure_it(command):
    dump_svmlight_file(X, RARE, "data", zero_based=False)
    for line, score in ("train data -o model -q", "95.0%"), (f"{TUNE} -q", "0.95"):
        status, _, said = command(line)
        assert (status, WARNING in said, f"predicting 0 scores {score}" in said) == (0, True, True)
        assert re.search("5% of the rows.*--class-weight balanced.*--scoring balanced_acc", said)
        assert not maxmargin.load("model").predict(X).any()
    for line in "train data -o model", f"{TUNE} --scoring balanced_accuracy":
        said = command(f"{line} --class-weight balanced")[2]
        assert (WARNING in said, "--class-weight" in said) == (False, False)
        assert re.search(r"always predicting . scores (50.0%|0.5)\.", said)
        assert maxmargin.load("model").predict(X)[RARE == 1].mean() > 0.6


def test_a_sample_of_the_rows_keeps_the_share_of_the_constant(command, monkeypatch):
    monkeypatch.setattr("maxmargin.cli.advice._SAMPLE", 100)
    dump_svmlight_file(X, RARE, "data", zero_based=False)
    said = command("train data -o model")[2]
    assert "on 70 of the training rows: 95.0%; always predicting 0 scores 95.0%" in said


@pytest.mark.parametrize(
    ("scoring", "dummy"),
    [
        ("f1", DummyClassifier(strategy="constant", constant=1)),
        ("f1_macro", DummyClassifier()),
        ("roc_auc", DummyClassifier()),
        ("neg_log_loss", DummyClassifier()),
        ("neg_mean_absolute_error", DummyRegressor(strategy="constant", constant=np.median(X))),
    ],
)
def test_the_constants_score_is_that_of_scikit_learns_dummy(command, scoring, dummy):
    is_regression = isinstance(dummy, DummyRegressor)
    rows, y = (np.ones((800, 1)), X.ravel()) if is_regression else (X, RARE)
    dump_svmlight_file(rows, y, "data", zero_based=False)
    model = "linearsvr" if is_regression else "logistic"
    said = command(f"tune data -o model --model {model} --Cs 2 --scoring {scoring}")[2]
    folds = PredefinedSplit(even_folds(y, 5, 0))
    expected = cross_val_score(dummy, rows, y, scoring=scoring, cv=folds).mean()
    assert float(re.search(r"scores (\S+)\.", said)[1]) == pytest.approx(expected, rel=1e-3)


def test_noise_is_told_from_a_signal(command):
    rows, y = wave(200)
    for labels, is_noise in (y, False), (np.random.default_rng(0).permutation(y), True):
        dump_svmlight_file(rows, labels, "data", zero_based=False)
        assert (WARNING in command("tune data -o model --Cs 3 --gammas 3")[2]) == is_noise
    assert WARNING in command("train data -o model --model svr -C 1e-4")[2]


def test_wide_sparse_data_is_pointed_to_linearsvc(command):
    rows = sp.random_array((40, 2000), density=0.01, random_state=np.random.default_rng(0))
    dump_svmlight_file(rows.toarray(), np.arange(40) % 2, "data", zero_based=False)
    assert "--model linearsvc" in command("train data -o model")[2]
    assert isinstance(maxmargin.load("model"), maxmargin.SVC)
    assert "--model linearsvc" not in command("train data -o model --model svc")[2]
