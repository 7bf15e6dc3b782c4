import re

import numpy as np
import pytest
from sklearn import svm
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.preprocessing import scale

import maxmargin
from maxmargin._core import registry
from maxmargin._core.data import even_folds
from tests.oracles import DATA, blobs, needs_data, wave


@pytest.mark.parametrize(
    ("is_regression", "scoring"),
    [(False, None), (False, "f1_macro"), (True, "neg_mean_squared_error")],
)
def test_it_saves_the_best_point_of_a_grid_search_on_scaled_rows(command, is_regression, scoring):
    X, y = wave(120) if is_regression else blobs(120, 3, 3)
    X = X * [1, 1000, 1e-3] + 7
    dump_svmlight_file(X, y, "data", zero_based=False)
    flags = f"--scoring {scoring}" * bool(scoring) + " --epsilon 0.1" * is_regression
    status, out, err = command(
        f"tune data -o model --Cs 0.1:100:4 --gammas 0.1,1 --tol 1e-6 --folds 3 {flags}"
    )
    grid, folds = {"C": [0.1, 1, 10, 100], "gamma": [0.1, 1]}, PredefinedSplit(even_folds(y, 3, 0))
    machine = (svm.SVR if is_regression else svm.SVC)(tol=1e-6)
    peer = GridSearchCV(machine, grid, cv=folds, scoring=scoring).fit(scale(X), y)
    found = np.array(re.findall(r"=(\S+)", out), float)
    np.testing.assert_allclose(found, [*peer.best_params_.values(), peer.best_score_], rtol=1e-4)
    assert (status, "4 values of C and 2 of gamma" in err) == (0, True)
    np.testing.assert_allclose(
        maxmargin.load("model").predict(X), peer.predict(scale(X)), atol=1e-3
    )


def test_a_table_of_large_amounts_needs_no_flag(command):
    X, y = wave(200)
    np.savetxt("t.csv", np.c_[X * 50, 1e5 * y], delimiter=",", header="a,b,c,price", comments="")
    status, out, _ = command("tune t.csv -o model -v")
    assert (status, float(out.partition("r2=")[2]) > 0.85) == (0, True)


@needs_data
def test_raw_svmguide1_is_learnt(command):
    assert command(f"tune {DATA}/svmguide1.train -o model -q")[0] == 0
    err = command(f"predict model {DATA}/svmguide1.test -o out")[2]
    assert float(re.search(r"([\d.]+)%", err)[1]) >= 96.5


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--folds 1", "--folds must be"),
        ("--scoring best", "scoring must be"),
        ("--Cs 0,1", "'Cs' parameter"),
        ("--model svc --epsilon 1", "--epsilon is for"),
        ("--model linearsvc --gammas 1", "--gammas is for"),
        ("--model logistic --kernel poly", "--kernel is for"),
        ("--model linearsvc --max-time 1e-9", "ran out before any point"),
        ("-o data", "also an input"),
    ],
)
def test_bad_input_is_named(command, flags, message):
    dump_svmlight_file(*blobs(30), "data", zero_based=False)
    status, out, err = command(f"tune data -q -o model {flags}")
    assert (status, out, err.count("\n"), message in err) == (1, "", 1, True)


@pytest.mark.parametrize(
    ("flags", "machine"),
    [
        ("linearsvc", svm.LinearSVC(tol=1e-9)),
        ("logistic --class-weight balanced", LogisticRegression(tol=1e-9, class_weight="balanced")),
        (
            "linearsvr --loss squared_epsilon_insensitive",
            svm.LinearSVR(tol=1e-9, loss="squared_epsilon_insensitive", dual=False),
        ),
    ],
)
def test_a_linear_model_gets_the_scores_of_a_grid_search(command, flags, machine):
    X, y = wave(120) if "svr" in flags else blobs(120, 3, 3, spread=2.0)
    dump_svmlight_file(X, y, "data", zero_based=False)
    _, out, err = command(f"tune data -o model --Cs 10,0.001,0.1 --tol 1e-10 --model {flags}")
    folds = PredefinedSplit(even_folds(y, 5, 0))
    peer = GridSearchCV(machine, {"C": [10, 0.001, 0.1]}, cv=folds).fit(scale(X), y)
    shown = np.array(re.findall(r"(?m)^ +[\d.]+ +(\S+)$", err), float)
    np.testing.assert_allclose(shown, peer.cv_results_["mean_test_score"], rtol=1e-3)
    assert out.startswith(f"C={float(peer.best_params_['C'])} ")
    model = maxmargin.load("model")
    np.testing.assert_allclose(model.coef_, peer.best_estimator_.coef_, atol=1e-3)
    assert not model.warm_start


def test_a_linear_search_starts_warm_and_resumes_from_its_checkpoint(command, monkeypatch):
    starts = []

    def train(settings, *data, earlier):
        starts.append((settings.C, earlier and earlier.settings.C))
        return registry.train(settings, *data, earlier=earlier)

    monkeypatch.setattr("maxmargin.search.linear.train", train)
    dump_svmlight_file(*blobs(60), "data", zero_based=False)
    line = "tune data -o model --model linearsvc --Cs 4,1,2 --folds 2 --checkpoint saved"
    assert command(line)[:2] == command(line)[:2]
    assert starts == [(1, None)] * 2 + [(2, 1)] * 2 + [(4, 2)] * 2
