"""The decision boundary."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from maxmargin._core.data import codes_among
from maxmargin._core.errors import InputError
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


def boundary(
    model: Any, X: Any, y: Any = None, *, X_unlabeled: Any = None, ax: Axes | None = None
) -> Axes:
    """The regions of a classifier or a one-class model on two features, with its margins.

    The rows are coloured by `y`, or without it by their predictions. Those of `X_unlabeled` are
    grey. If the rows are the ones that trained the model, its support vectors are circled.
    """
    estimator = inputs.estimator_in(model)
    fit, record = inputs.fit_of(estimator), inputs.record_of(estimator)
    is_one_class = isinstance(record, NoveltyDetector)
    if not (is_one_class or is_classifier(record)):
        raise InputError(
            f"plot.boundary is for a classifier or OneClassSVM; got {type(estimator).__name__}. "
            "For a regression, use plot.tube."
        )
    points = points_of(X)
    labelled = len(points)
    if X_unlabeled is not None:
        points = np.vstack([points, points_of(X_unlabeled, "X_unlabeled")])
    classes = np.array([1, -1]) if is_one_class else record.classes
    plane = Plane(model, X, points, 240 if len(classes) <= 30 else 120)
    record, rows = plane.at(points)
    if y is None or is_one_class:
        y = record.predict(reaching(model, X)[1], None)
    codes = np.full(len(points), len(classes))
    codes[:labelled] = codes_among(classes, labels_of(y, labelled), "y")
    winners, leads, heights = _survey(plane, fit, classes)
    hinge = None if is_one_class else inputs.hinge_at(fit)
    support = support_among(fit, rows)
    if (
        hinge
        and not isinstance(fit, KernelFit)
        and not fit.is_foreign
        and len(points) == fit.shape[0]
    ):
        # A linear model keeps no support vectors. They are the rows that are not past the margin.
        reach = loss_margins(replace(fit, model=record), rows, classes.take(codes, mode="clip"))
        support = np.flatnonzero(reach < (1 + ON_MARGIN) * hinge)

    ax = style.axes_or_new(ax)
    names = ["inlier", "outlier"] if is_one_class else classes.tolist()
    key, shown = plane.scatter(ax, codes, names)
    if support is not None and len(support := np.intersect1d(support, shown)):
        key.append(style.rings(ax, points[support], style.dot_area(len(shown))))
    solid: Any = {"colors": [style.ink()], "linewidths": 1.3, "linestyles": "-"}
    dashed: Any = solid | {"linewidths": 0.8, "linestyles": "--"}
    edges: list[bool] = []
    bands: list[bool] = []
    for code in np.unique(winners).tolist():
        # On both sides of an edge the lead is that of the same pair, so this field is smooth there.
        field = np.where(winners == code, leads, -leads)
        fill: Any = {"colors": [style.colour(code)], "alpha": 0.14, "zorder": 0}
        ax.contourf(plane.xs, plane.ys, field, [0, 2 * leads.max() + 1], **fill)
        if len(classes) > 2 or not edges:
            edges.append(_named(plane.contour(ax, field, 0, **solid), "boundary"))
        if hinge:
            field = field if heights is None else heights[..., code]
            own = {"colors": [style.colour(code)]} if len(classes) > 2 else {}
            bands.append(_named(plane.contour(ax, field, hinge, **dashed | own), "margin"))
    if any(edges):
        key.append((Line2D([], [], color=style.ink(), lw=1.3), "boundary"))
    if any(bands):
        key.append((Line2D([], [], color=style.ink(), lw=0.8, ls="--"), "margin"))
    plane.frame(ax)
    style.legend(ax, key, style.sample_note(len(shown), len(points)))
    return ax


def _named(contour: Any, name: str) -> bool:
    if contour is not None:
        contour.set_gid(name)
    return contour is not None


def _survey(plane: Plane, fit: Any, classes: Any) -> tuple[Indices, Floats, Floats | None]:
    """On the grid: the winning class and its lead; and against the rest, each class's own score."""
    winners, leads, scores = [], [], []
    for record, rows in plane.grid(len(classes) ** 2):
        values = values_of(record, rows)
        if isinstance(record, NoveltyDetector):
            winners.append((values.ravel() <= 0).astype(np.int64))
            leads.append(values.ravel())
            continue
        winners.append(codes_among(classes, record.predict(rows, None), "predict"))
        leads.append(least_leads(record, values, winners[-1]))
        if fit and is_against_rest(fit):
            scores.append(values)
    # Where votes are tied, the winner trails some class.
    sizes = np.clip(np.abs(plane.folded(leads)), 1e-300, 1e300)
    return plane.folded(winners), sizes, plane.folded(scores) if scores else None
