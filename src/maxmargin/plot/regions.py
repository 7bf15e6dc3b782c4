"""The decision boundary."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from maxmargin._core.backend import computed_together
from maxmargin._core.data import codes_among
from maxmargin._core.errors import InputError
from maxmargin._core.public import public
from maxmargin._core.rows import Floats, Indices
from maxmargin.analysis.bounds import support_among
from maxmargin.analysis.margins import (
    ON_MARGIN,
    is_against_rest,
    is_classifier,
    least_leads,
    loss_margins,
    values_of,
)
from maxmargin.analysis.public import labels_of
from maxmargin.plot import inputs, style
from maxmargin.plot.plane import Plane, points_of, reaching
from maxmargin.svm.model import KernelFit, NoveltyDetector


@public("maxmargin.plot")
@computed_together
def boundary(
    model: Any, X: Any, y: Any = None, *, X_unlabeled: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw the decision regions of a classifier or a one-class model on two features.

    Each region has the colour of the class that is predicted in it, and the boundaries are solid
    lines. Dashed lines mark the margins, where a class leads its nearest rival by 1, or by `delta`
    in a `LinearClassifier`. Under one-vs-rest they mark where a class's own score is 1. Logistic,
    softmax, structured and one-class models have no margin lines.

    The support vectors are circled if the rows are those that trained the model, in their original
    order. A linear model stores no rows to compare with, so it checks only their number.

    Parameters
    ----------
    model : estimator
        A fitted maxmargin classifier or `OneClassSVM`, a fitted search, or a pipeline that ends in
        one of those. Its kernel cannot be `"precomputed"`.
    X : array-like, sparse matrix or data frame of shape (n_samples, 2)
        The rows to draw, as `model.predict` takes them. A frame's columns name the axes. Of more
        than 4,000 rows only a sample is drawn, which keeps the rare classes.
    y : array-like of shape (n_samples,), default=None
        The classes by which to colour the rows. With None, and always for a one-class model, each
        row has the colour of its prediction.
    X_unlabeled : array-like of shape (n_unlabeled, 2), default=None
        Further rows, which are drawn in grey. For a `TransductiveSVC`, pass those that `fit` had.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. With None, a new figure is made.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on. `ax.figure.savefig(path)` saves the picture.

    See Also
    --------
    zero_lines : The line on which each class's own score is 0.
    margins : A histogram of the margins, for any number of features.
    tube : The corresponding picture of a regression.

    Examples
    --------
    >>> from maxmargin import SVC, plot
    >>> X, y = [[0, 0], [1, 0], [0, 1], [2, 2], [3, 2], [2, 3]], ["a", "a", "a", "b", "b", "b"]
    >>> model = SVC(kernel="linear").fit(X, y)
    >>> ax = plot.boundary(model, X, y)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['a', 'b', 'support vector', 'boundary', 'margin']
    """
    estimator = inputs.estimator_in(model)
    fit, fitted = inputs.fit_of(estimator), inputs.fitted_model(estimator)
    is_one_class = isinstance(fitted, NoveltyDetector)
    if not (is_one_class or is_classifier(fitted)):
        raise InputError(
            f"plot.boundary is for a classifier or OneClassSVM; got {type(estimator).__name__}. "
            "For a regression, use plot.tube."
        )
    points = points_of(X)
    labelled = len(points)
    if X_unlabeled is not None:
        points = np.vstack([points, points_of(X_unlabeled, "X_unlabeled")])
    classes = np.array([1, -1]) if is_one_class else fitted.classes
    plane = Plane(model, X, points, 240 if len(classes) <= 30 else 120)
    fitted, rows = plane.at(points)
    if y is None or is_one_class:
        y = fitted.predict(reaching(model, X)[1], None)
    codes = np.full(len(points), len(classes))
    codes[:labelled] = codes_among(classes, labels_of(y, labelled), "y")
    winners, leads, heights = _on_grid(plane, fit, classes)
    hinge = None if is_one_class or fit is None else fit.settings.margin
    support = support_among(fit, rows)
    is_linear = not isinstance(fit, KernelFit)
    if hinge and is_linear and not fit.is_foreign and len(points) == fit.shape[0]:
        # A linear model keeps no support vectors. They are the rows that are not past the margin.
        margins = loss_margins(replace(fit, model=fitted), rows, classes.take(codes, mode="clip"))
        support = np.flatnonzero(margins < (1 + ON_MARGIN) * hinge)

    ax = style.axes_or_new(ax)
    names = ["inlier", "outlier"] if is_one_class else classes.tolist()
    key, shown = plane.scatter(ax, codes, names)
    if support is not None and len(support := np.intersect1d(support, shown)):
        key.append(style.rings(ax, points[support], style.dot_area(len(shown))))
    solid: Any = {"colors": [style.ink()], "linewidths": 1.3, "linestyles": "-"}
    dashed: Any = solid | {"linewidths": 0.8, "linestyles": "--"}
    edges: list[Any] = []
    bands: list[Any] = []
    for code in np.unique(winners).tolist():
        # On both sides of an edge the lead is that of the same pair, so this field is smooth there.
        field = np.where(winners == code, leads, -leads)
        fill: Any = {"colors": [style.colour(code)], "alpha": 0.14, "zorder": 0}
        ax.contourf(plane.xs, plane.ys, field, [0, 2 * leads.max() + 1], **fill)
        if len(classes) > 2 or not edges:
            edges.append(plane.contour(ax, field, 0, "boundary", **solid))
        if hinge:
            field = field if heights is None else heights[..., code]
            own = {"colors": [style.colour(code)]} if len(classes) > 2 else {}
            bands.append(plane.contour(ax, field, hinge, "margin", **dashed | own))
    if any(edges):
        key.append((Line2D([], [], color=style.ink(), lw=1.3), "boundary"))
    if any(bands):
        key.append((Line2D([], [], color=style.ink(), lw=0.8, ls="--"), "margin"))
    plane.frame(ax)
    style.legend(ax, key, style.sample_note(len(shown), len(points)))
    return ax


def _on_grid(plane: Plane, fit: Any, classes: Any) -> tuple[Indices, Floats, Floats | None]:
    """On the grid: the winning class and its lead; and against the rest, each class's own score."""
    winners, leads, scores = [], [], []
    for fitted, rows in plane.grid(len(classes) ** 2):
        values = values_of(fitted, rows)
        if isinstance(fitted, NoveltyDetector):
            winners.append((values.ravel() <= 0).astype(np.int64))
            leads.append(values.ravel())
            continue
        winners.append(codes_among(classes, fitted.predict(rows, None), "predict"))
        leads.append(least_leads(fitted, values, winners[-1]))
        if fit and is_against_rest(fit):
            scores.append(values)
    # Where votes are tied, the winner trails some class.
    sizes = np.clip(np.abs(plane.folded(leads)), 1e-300, 1e300)
    return plane.folded(winners), sizes, plane.folded(scores) if scores else None
