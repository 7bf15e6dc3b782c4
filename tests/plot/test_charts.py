import io
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.datasets import make_moons
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from maxmargin import SVC, SVCCV, SVR, LinearClassifier, LinearSVC, LinearSVR, NuSVR, plot

X, y = make_moons(80, noise=0.3, random_state=0)
THREE = np.arange(80) % 3
WAVE = np.sin(3 * X[:, 0]) + np.random.default_rng(0).normal(0, 0.2, 80)


def named(artists, name):
    (found,) = (artist for artist in artists if artist.get_gid() == name)
    return found


@pytest.mark.parametrize("model", [SVR(epsilon=0.3), NuSVR(nu=0.4), LinearSVR(epsilon=0.5)])
@pytest.mark.filterwarnings("ignore:epsilon=0.5 is too wide")
def test_the_rows_outside_the_tube_are_circled_and_those_within_are_not(model, ax):
    rows = pd.DataFrame({"time": X[:, 0]})
    plot.tube(model.fit(rows, WAVE), rows, pd.Series(WAVE, name="height"), ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("time", "height")
    xs, curve = named(ax.lines, "prediction").get_data()
    assert curve == pytest.approx(model.predict(pd.DataFrame({"time": xs})))
    edge = named(ax.collections, "tube").get_paths()[0].vertices
    widths = np.abs(edge[:, 1] - np.interp(edge[:, 0], xs, curve))
    assert widths == pytest.approx(getattr(model, "epsilon", widths[0]))
    is_circled = np.isin(WAVE, named(ax.collections, "support").get_offsets()[:, 1])
    errors = np.abs(WAVE - model.predict(rows))
    assert errors[~is_circled].max() - 0.01 < widths[0] < errors[is_circled].min() + 0.01


def test_with_several_features_the_labels_face_the_predictions(ax):
    model = make_pipeline(StandardScaler(), SVR()).fit(X, WAVE)
    dots = plot.tube(model, X, WAVE, ax=ax).collections[0]
    np.testing.assert_allclose(dots.get_offsets(), np.column_stack([model.predict(X), WAVE]))


def test_the_histogram_counts_each_row_on_its_side_of_the_lines(ax):
    model = SVC().fit(X, y)
    margins = (2 * y - 1) * model.decision_function(X)
    wrong, within, past = (bars.get_data() for bars in plot.margins(model, X, y, ax=ax).patches)
    for bars, low, high in (wrong, -np.inf, 0), (within, 0, 0.99), (past, 0.99, np.inf):
        heights, middles = bars.values - bars.baseline, (bars.edges[1:] + bars.edges[:-1]) / 2
        assert heights.sum() == np.sum((low < margins) & (margins <= high)) > 0
        assert low < middles[heights > 0].min() <= middles[heights > 0].max() < high


@pytest.mark.parametrize("rows", [X, 0 * X], ids=["moons", "ties"])
def test_ties_and_a_class_without_weight_count_left_of_zero_and_squeeze_no_bin(rows, ax):
    kinds = np.where(np.arange(80) < 10, 2, y)
    model = SVC(multi_class="ovr").fit(rows, kinds, kinds < 2)
    wrong = plot.margins(model, rows, kinds, ax=ax).patches[0].get_data()
    assert np.abs(wrong.edges).max() < 10
    scores = model.decision_function(rows)
    leads = scores[np.arange(80), kinds] - scores[np.arange(80), 1 - kinds % 2]
    assert wrong.values[wrong.edges[1:] <= 0].sum() == np.sum(leads <= 0) >= 10


@pytest.mark.parametrize(
    ("model", "classes", "shape"),
    [
        (LinearClassifier(reg=0.1), 12, (3, 4)),
        (LinearSVC(), 3, (2, 2, 3)),
        (LinearSVC(), 2, (4, 3)),
        (SVC(kernel="linear"), 2, (4, 3)),
        (SVC(kernel="linear", multi_class="ovr"), 3, (4, 3)),
    ],
)
def test_a_template_is_brightest_at_the_pixel_of_its_class(model, classes, shape, ax):
    names = np.array([f"_${k:02}^$" for k in range(classes)])
    plot.weights(model.fit(np.eye(12)[:classes], names), shape, ax=ax).figure.savefig(io.BytesIO())
    assert [text.get_text() for text in ax.texts] == names.tolist()
    assert [image.get_array().argmax() for image in ax.images] == list(range(classes))
    assert ax.images[0].get_array().shape == shape


def test_the_curves_are_the_history(ax):
    model = LinearClassifier(solver="sgd", random_state=0)
    for _ in range(4):
        model.partial_fit(X[:50], y[:50], classes=[0, 1], eval_set=(X[50:], y[50:]))
    assert plot.history(model, ax=ax) is ax
    lines = [line for axes in ax.figure.axes for line in axes.lines]
    for line, name in zip(lines, ["objective", "loss", "val_loss", "learning_rate"], strict=True):
        assert line.get_xydata().tolist() == [[r["epoch"], r[name]] for r in model.history_]


def best_cell(ax):
    column, row = (round(place + 0.5) for place in named(ax.patches, "best").get_xy())
    names = ax.get_xticklabels()[column].get_text(), ax.get_yticklabels()[row].get_text()
    return *map(float, names), ax.images[0].get_array()[row, column]


def test_the_frame_is_on_the_best_point_of_either_search():
    Cs, gammas = [100, 0.001, 1], [0.001, 1, 1000]
    ours = SVCCV(Cs=Cs, gammas=gammas, cv=2)
    theirs = GridSearchCV(make_pipeline(SVC()), {"svc__C": Cs, "svc__gamma": gammas}, cv=2)
    for search in ours, theirs:
        expected = *search.fit(X, y).best_params_.values(), search.best_score_
        assert best_cell(plot.heat_map(search)) == pytest.approx(expected)
    assert best_cell(plot.heat_map(make_pipeline(ours)))[2] == ours.best_score_


def test_a_cell_is_the_best_over_other_settings_and_empty_without_a_score(ax):
    points = [(1, 0.5, 2), (1, 0.5, 3), (2, 0.5, 2), (2, "scale", 2)]
    results = {
        "params": [dict(zip(("C", "gamma", "degree"), point, strict=True)) for point in points],
        "mean_test_score": [0.7, 0.6, np.nan, 0.9],
    }
    plot.heat_map(SimpleNamespace(cv_results_=results), ax=ax).figure.savefig(io.BytesIO())
    assert ax.images[0].get_array().tolist() == [[0.7, None], [None, 0.9]]
    assert ax.get_title() == "Best: 0.9 at C = 2, γ = scale"


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: plot.boundary(SVC(), X, y), NotFittedError, "not fitted"),
        (lambda: plot.margins(SVCCV(), X, y), NotFittedError, "not fitted"),
        (lambda: plot.weights(make_pipeline(LinearSVC())), NotFittedError, "not fitted"),
        (lambda: plot.boundary(GaussianNB().fit(X, y), X, y), TypeError, "maxmargin estimator"),
        (lambda: plot.boundary(SVC().fit(X, y), X[:, :1], y), ValueError, "needs rows of 2 feat"),
        (lambda: plot.boundary(SVC().fit(X[:, :1], y), X, y), ValueError, "expecting 1 features"),
        (lambda: plot.boundary(SVC().fit(X, y), X, y + 1), ValueError, r"labels \[2\] outside"),
        (lambda: plot.boundary(SVC().fit(X, y), X, y[1:]), ValueError, "each of 80 rows"),
        (lambda: plot.boundary(SVC().fit(X, y), X * np.nan, y), ValueError, "no NaN"),
        (lambda: plot.boundary(SVR().fit(X, y), X, y), ValueError, "use plot.tube"),
        (lambda: plot.margins(SVR().fit(X, y), X, y), ValueError, "each row one class"),
        (lambda: plot.tube(SVC().fit(X, y), X, y), ValueError, "is for SVR"),
        (lambda: plot.zero_lines(SVC().fit(X, THREE), X, THREE), ValueError, "multi_class='ovr'"),
        (lambda: plot.weights(SVC().fit(X, y)), ValueError, "Only a linear model"),
        (lambda: plot.weights(LinearSVC().fit(X, y)), ValueError, "make no square"),
        (lambda: plot.weights(LinearSVC().fit(X, y), (2, 2)), ValueError, "has 2 features"),
        (lambda: plot.weights(LinearSVC().fit(X, y), 2), ValueError, "shape must be"),
        (lambda: plot.history(LinearClassifier().fit(X, y)), ValueError, "solver='sgd'"),
        (lambda: plot.heat_map(SVCCV()), ValueError, "takes a fitted SVCCV"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_no_figure(call, error, message):
    with pytest.raises(error, match=message):
        call()
    assert not pyplot.get_fignums()


def test_without_matplotlib_the_error_names_the_extra():
    code = "import sys; sys.modules['matplotlib'] = None; from maxmargin import plot"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install matplotlib" in result.stderr
