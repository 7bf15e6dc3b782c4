import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

import maxmargin
from tests.oracles import blobs
from tests.svm.approximation.small import small_sizes  # noqa: F401

X, Y = blobs(500, 3, 3)
each_method = pytest.mark.parametrize("method", ["cells", "nystroem"])


@pytest.fixture
def run(command):
    dump_svmlight_file(X, Y, "three", zero_based=False)
    dump_svmlight_file(X, Y % 2, "two", zero_based=False)
    return command


@each_method
def test_train_predict_and_report_say_what_the_gap_covers(run, method, tmp_path):
    status, _, err = run(f"train three -o model --scale --approximation {method}")
    assert (status, "and not of the exact SVM" in err) == (0, True)
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    expected = maxmargin.SVC(approximation=method).fit(scaled, Y).predict(scaled)
    assert np.mean(np.array(run("predict model three")[1].split(), float) == expected) > 0.99
    assert run("report model three -o page.html")[0] == 0
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "and not of the exact SVM" in page
    assert f"approximation=&#39;{method}&#39;" in page


def test_a_feature_that_training_lacked_counts_in_the_distances_of_cells(run):
    assert run("train two -o model --model svr --gamma 1 --approximation cells")[0] == 0
    dump_svmlight_file(np.c_[X, np.full(500, 30)], Y, "wider", zero_based=False)
    predictions = np.array(run("predict model wider")[1].split(), float)
    intercepts = maxmargin.load("model")._fit.model.expansion.intercepts
    np.testing.assert_allclose(np.unique(predictions), np.sort(intercepts), 1e-5)


def test_tune_saves_an_approximation(run):
    assert run("tune three -o model --Cs 1,2 --gammas 0.3,1 --folds 2 --approximation auto")[0] == 0
    assert maxmargin.load("model").approximation_ in ("cells", "nystroem")


@pytest.mark.parametrize(
    ("method", "data", "tool"),
    [
        ("cells", "two", "libsvm"),
        ("cells", "two", "svmlight"),
        ("nystroem", "three", "libsvm"),
        ("nystroem", "two", "svmlight"),
    ],
)
def test_convert_refuses_what_an_old_format_cannot_hold(run, method, data, tool):
    run(f"train {data} -o model --approximation {method}")
    status, _, err = run(f"convert model old --to {tool}")
    assert (status, f"approximation='{method}'" in err) == (1, True)


def test_landmarks_for_two_classes_make_a_libsvm_model(run):
    run("train two -o model --approximation nystroem")
    assert run("convert model old --to libsvm")[0] == 0
    np.testing.assert_allclose(*(maxmargin.load(f).decision_function(X) for f in ("model", "old")))
