"""epsilon="scale", and the warning of a tube that is too wide."""

import pickle

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_predict
from sklearn.preprocessing import scale

import maxmargin
from maxmargin import SVR, SVRCV, LinearSVR
from maxmargin.analysis import leave_one_out
from maxmargin.cli.main import main
from maxmargin.plot.regression import half_width

X, y = (scale(part[:120]) for part in load_diabetes(return_X_y=True))


@pytest.mark.parametrize("unit", [1e-30, 1e-4, 1e6])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_scale_is_the_fit_to_standardised_targets(unit, kernel):
    model, plain = SVR(kernel=kernel, C=unit, epsilon="scale"), SVR(kernel=kernel).fit(X, y)
    assert model.fit(X, unit * y).predict(X) / unit == pytest.approx(plain.predict(X), abs=5e-3)
    assert model.objective_ / unit**2 == pytest.approx(plain.objective_, rel=1e-3)
    assert model.duality_gap_ <= model.tol


@pytest.mark.filterwarnings("ignore:The best point lies on the edge")
def test_a_search_gives_the_same_result_in_any_unit():
    first = SVRCV(4, 3, cv=3, epsilon="scale").fit(X, y)
    assert first.best_score_ > 0.25
    for unit in 1e-4, 2.54, 1e6:
        search = SVRCV(4, 3, cv=3, epsilon="scale").fit(X, unit * y)
        assert np.divide(search.Cs_, unit) == pytest.approx(first.Cs_)
        assert search.best_score_ == pytest.approx(first.best_score_, abs=5e-4)
        assert search.score(X, unit * y) == pytest.approx(first.score(X, y), abs=5e-4)


def test_a_scorer_sees_the_units_of_y():
    options = {"cv": 3, "scoring": "neg_mean_absolute_error"}
    ours = SVRCV([50, 500], [0.1], epsilon="scale", **options).fit(X, 100 * y)
    theirs = GridSearchCV(SVR(epsilon=10, gamma=0.1), {"C": [50, 500]}, **options).fit(X, 100 * y)
    scores = ours.cv_results_["mean_test_score"]
    assert scores == pytest.approx(theirs.cv_results_["mean_test_score"], rel=1e-3)


def test_weights_count_in_the_deviation_as_repeated_rows_do():
    weights = np.arange(len(y)) % 3
    wild, rows = np.where(weights, y, 1e9), np.arange(len(y)).repeat(weights)
    search = SVRCV(1, [0.1], cv=2, epsilon="scale", tol=1e-7).fit(X, wild, weights)
    assert search.Cs_ == pytest.approx([8 * y[rows].std()])
    repeated = SVR(C=search.Cs_[0], gamma=0.1, epsilon=y[rows].std() / 10, tol=1e-7)
    assert search.predict(X) == pytest.approx(repeated.fit(X[rows], y[rows]).predict(X), abs=1e-4)


def test_a_constant_target_is_predicted():
    model = SVR(epsilon="scale").fit(X, np.full(len(y), 0.1))
    assert model.predict(X) == pytest.approx(0.1)


def test_files_and_pickles_keep_the_word_and_the_width(tmp_path):
    model = SVR(C=50, epsilon="scale").fit(X, 50 * y)
    maxmargin.save(model, tmp_path / "model")
    for copy in maxmargin.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert copy.get_params() == model.get_params()
        assert np.array_equal(copy.predict(X), model.predict(X))
        assert half_width(copy._fit, y, None) == pytest.approx(5)
    assert main(["convert", str(tmp_path / "model"), str(tmp_path / "old"), "--to", "libsvm"]) == 0
    assert maxmargin.load(tmp_path / "old").predict(X) == pytest.approx(model.predict(X))


def test_a_warm_start_is_in_the_right_units():
    model = SVR(C=1e6, epsilon="scale", warm_start=True).fit(X, 1e6 * y)
    cold = model.n_iter_
    assert model.fit(X, 1e6 * y).n_iter_ < cold / 4


def test_leave_one_out_takes_the_deviation_of_the_rows_that_are_left():
    model, rows, targets = SVR(C=1e-3, gamma=0.1, epsilon="scale"), X[:25], 1e-4 * y[:25]
    expected = cross_val_predict(model, rows, targets, cv=LeaveOneOut())
    assert leave_one_out(model, rows, targets) == pytest.approx(expected, abs=3e-7)


@pytest.mark.parametrize("model", [SVR(), SVRCV([1, 2], [0.1]), LinearSVR(epsilon=0.1)], ids=repr)
def test_a_tube_that_holds_most_targets_gives_one_warning(model):
    with pytest.warns(UserWarning, match="epsilon=0.1 is too wide .* 100% of them") as caught:
        model.fit(X, 5 + 1e-4 * y)
    assert len(caught) == 1
    assert ("epsilon='scale'" in str(caught[0].message)) != isinstance(model, LinearSVR)


def test_an_outlier_can_make_scale_too_wide():
    with pytest.warns(UserWarning, match="extreme targets inflate"):
        SVR(epsilon="scale").fit(X, np.append(y[1:], 1e4))


def test_targets_that_are_mostly_zero_are_not_the_fault_of_epsilon(recwarn):
    SVR().fit(X, np.where(y > 1, 10 * y, 0))
    assert not recwarn
