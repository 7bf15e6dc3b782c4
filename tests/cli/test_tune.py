import re

import numpy as np
import pytest
from sklearn import svm
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.preprocessing import scale

import maxmargin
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
        ("-o data", "also an input"),
    ],
)
def test_bad_input_is_named(command, flags, message):
    dump_svmlight_file(*blobs(30), "data", zero_based=False)
    status, out, err = command(f"tune data -q -o model {flags}")
    assert (status, out, err.count("\n"), message in err) == (1, "", 1, True)
