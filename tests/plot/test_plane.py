import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from matplotlib.colors import to_hex
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs, make_moons
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from maxmargin import (
    SVC,
    LinearClassifier,
    LinearSVC,
    LogisticRegression,
    NuSVC,
    OneClassSVM,
    TransductiveSVC,
    plot,
)

X, y = make_moons(80, noise=0.2, random_state=0)
BLOBS, KINDS = make_blobs(90, centers=[(0, 3), (-3, -2), (3, -1)], random_state=0)


def drawn(ax, name):
    return [artist for artist in ax.collections if artist.get_gid() == name]


def vertices(artists):
    return np.vstack([path.vertices for artist in artists for path in artist.get_paths()])


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(
    ("model", "margin"),
    [
        (SVC(C=10), 1),
        (NuSVC(nu=0.3), 1),
        (SVC(kernel=lambda A, B: (1 + A @ B.T) ** 3), 1),
        (LinearSVC(), 1),
        (LinearClassifier(delta=3), 3),
        (LogisticRegression(), None),
        (OneClassSVM(nu=0.2), None),
        (make_pipeline(PolynomialFeatures(3), StandardScaler(), LinearSVC()), 1),
        (GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1, 3]}, cv=2), 1),
    ],
)
def test_lines_lie_where_the_decision_function_is_zero_and_at_the_margin(model, margin, ax):
    assert plot.boundary(model.fit(X, y), X, y, ax=ax) is ax
    assert model.decision_function(vertices(drawn(ax, "boundary"))) == pytest.approx(0, abs=0.01)
    if margin is None:
        assert not drawn(ax, "margin")
    else:
        values = model.decision_function(vertices(drawn(ax, "margin")))
        assert np.abs(values) == pytest.approx(margin, abs=0.01)
        assert values.min() < 0 < values.max()


@pytest.mark.parametrize("model", [SVC(), SVC(multi_class="ovr"), LinearSVC(), LinearClassifier()])
def test_each_region_has_the_colour_of_the_rows_that_are_predicted_in_it(model, ax):
    plot.boundary(model.fit(BLOBS, KINDS), BLOBS, KINDS, ax=ax)
    colours = [to_hex(dots.get_facecolor()[0]) for dots in drawn(ax, "rows")]
    fills = [artist for artist in ax.collections if getattr(artist, "filled", False)]
    probes = np.random.default_rng(0).uniform(BLOBS.min(axis=0), BLOBS.max(axis=0), (500, 2))
    assert len(fills) == 3
    for fill in fills:
        kind = colours.index(to_hex(fill.get_facecolor()[0]))
        inside = fill.get_paths()[0].contains_points(probes)
        assert np.mean(inside == (model.predict(probes) == kind)) > 0.99


def test_support_vectors_are_circled_only_among_the_training_rows():
    model = make_pipeline(StandardScaler(), SVC()).fit(X, y)
    (rings,) = drawn(plot.boundary(model, X, y), "support")
    np.testing.assert_array_equal(rings.get_offsets(), X[np.sort(model[-1].support_)])
    assert not drawn(plot.boundary(model, X + 0.1, y), "support")


def test_a_linear_model_circles_the_support_vectors_of_the_same_kernel_machine():
    models = SVC(kernel="linear"), LinearSVC(loss="hinge", penalize_intercept=False)
    rings = [drawn(plot.boundary(m.fit(X, y), sp.csr_array(X), y), "support")[0] for m in models]
    kept, inferred = (set(ring.get_offsets()[:, 0].tolist()) for ring in rings)
    assert kept <= inferred
    assert len(inferred - kept) <= 1  # One row is within a hundredth of the margin.


def test_unlabelled_rows_are_drawn_and_can_be_support_vectors(ax):
    model = TransductiveSVC().fit(X[:10], y[:10], X_unlabeled=X[10:])
    plot.boundary(model, X[:10], y[:10], X_unlabeled=X[10:], ax=ax)
    assert legend(ax)[:3] == ["0", "1", "no label"]
    circled = drawn(ax, "support")[0].get_offsets().tolist()
    assert sorted(circled) == sorted(model.support_vectors_.tolist())


@pytest.mark.parametrize(
    ("model", "kinds", "stretch"),
    [
        (LinearClassifier(reg=0.01), KINDS, 1),
        (make_pipeline(StandardScaler(), LinearSVC()), KINDS, 1000),
        (SVC(multi_class="ovr"), KINDS, 1),
        (SVC(kernel="linear"), KINDS % 2, 1),
        (LinearSVC(), KINDS % 2, 1),
    ],
)
def test_an_arrow_starts_on_its_line_and_points_toward_rising_score(model, kinds, stretch, ax):
    rows = BLOBS * (stretch, 1)
    plot.zero_lines(model.fit(rows, kinds), rows, kinds, ax=ax)
    assert len(ax.texts) == len(model.classes_)
    for kind, (line, arrow) in enumerate(zip(drawn(ax, "zero"), ax.texts, strict=True)):
        scores = model.decision_function(np.vstack([vertices([line]), arrow.xyann, arrow.xy]))
        scores = scores[:, kind] if scores.ndim == 2 else scores * (2 * kind - 1)
        assert scores[:-1] == pytest.approx(0, abs=0.01)
        assert scores[-1] > 0.1


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("draw", [plot.boundary, plot.zero_lines])
def test_names_and_labels_are_shown_as_typed(frame, draw, ax):
    names, classes = ["$ per m$^", "_depth"], np.array(["$\\nonsense{$", "_hidden", "ж" * 500])
    rows = frame(dict(zip(names, BLOBS.T, strict=True)))
    picker = make_column_transformer((StandardScaler(), names))
    model = make_pipeline(picker, LinearSVC()).fit(rows, classes[KINDS])
    draw(model, rows, classes[KINDS], ax=ax).figure.savefig(io.BytesIO())
    assert [ax.get_xlabel(), ax.get_ylabel()] == names
    assert legend(ax)[:2] == classes[:2].tolist()
    assert len(legend(ax)[2]) < 40


def test_a_sample_of_many_rows_keeps_a_rare_class(ax):
    rows = np.random.default_rng(0).normal(size=(50_000, 2))
    kinds = np.where(np.arange(len(rows)) < 3, 2, rows[:, 0] > 0)
    plot.boundary(LinearSVC().fit(BLOBS, KINDS), rows, kinds, ax=ax)
    sizes = [len(dots.get_offsets()) for dots in drawn(ax, "rows")]
    assert sum(sizes) < 5000
    assert sizes[2] == 3
    assert ax.get_legend().get_title().get_text() == f"{sum(sizes):,} of 50,000 rows"


def test_many_classes_are_named_on_the_plot(ax):
    rows, kinds = make_blobs(200, centers=20, cluster_std=0.2, random_state=0)
    plot.boundary(SVC().fit(rows, kinds), rows, kinds, ax=ax)
    assert [text.get_text() for text in ax.texts] == [str(kind) for kind in range(20)]


@pytest.mark.parametrize("rows", [X[:1], X * (1, 0), X + 50])
def test_a_view_without_extent_or_without_a_boundary_is_drawn(rows, ax):
    plot.boundary(SVC().fit(X, y), rows, ax=ax).figure.savefig(io.BytesIO())
    assert ax.get_ylim()[0] < rows[0, 1] < ax.get_ylim()[1]


def test_the_view_keeps_to_the_domain_of_the_kernel(ax):
    rows = X - X.min(axis=0)
    assert plot.boundary(SVC(kernel="chi2").fit(rows, y), rows, y, ax=ax).get_xlim()[0] == 0
