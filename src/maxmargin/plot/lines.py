"""Where each class's score is zero, and which way it rises."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from maxmargin._core.data import codes_among
from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats
from maxmargin.analysis.margins import is_classifier, values_of
from maxmargin.analysis.public import labels_of
from maxmargin.plot import inputs, style
from maxmargin.plot.plane import Plane, points_of
from maxmargin.svm.model import Classifier


def zero_lines(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """For each class, the line on which its score is 0, with an arrow toward rising score."""
    record = inputs.record_of(inputs.estimator_in(model))
    require_class_scores(record, "plot.zero_lines")
    plane = Plane(model, X, points_of(X), 160)
    classes = record.classes
    codes = codes_among(classes, labels_of(y, len(plane.points)), "y")
    scores = plane.folded([_scores(*part) for part in plane.grid(len(classes))])

    ax = style.axes_or_new(ax)
    key, shown = plane.scatter(ax, codes, classes.tolist())
    for code in range(len(classes)):
        colour = style.colour(code)
        line = plane.contour(ax, scores[..., code], 0, colors=[colour], linewidths=1.6)
        if line is not None:
            line.set_gid("zero")
            start = _foot(max(line.allsegs[0], key=len), plane)
            end = start + _step_up(plane, start, code)
            arrow = {"fc": colour, "ec": style.ink(), "lw": 0.6, "width": 3, "headwidth": 10}
            ax.annotate("", tuple(end), tuple(start), arrowprops=arrow, annotation_clip=False)
    plane.frame(ax)
    style.legend(ax, key, style.sample_note(len(shown), len(codes)))
    return ax


def require_class_scores(record: Any, title: str) -> None:
    if not is_classifier(record):
        raise InputError(f"{title} is for a model that gives each row one class.")
    if isinstance(record, Classifier) and record.pairwise and len(record.classes) > 2:
        raise InputError(
            f"{title} needs a score for each class, and this model has one for each pair. "
            "Fit it with multi_class='ovr', or use LinearSVC or LinearClassifier."
        )


def by_class(record: Any, outputs: Any) -> Any:
    """From a column for each output to one for each class. Two classes may share an output."""
    if outputs.shape[1] > 1:
        return outputs
    return outputs * ((1, -1) if isinstance(record, Classifier) else (-1, 1))


def _scores(record: Any, rows: Any) -> Floats:
    return np.asarray(by_class(record, values_of(record, rows)))


def _foot(line: Floats, plane: Plane) -> Floats:
    """A third of the way along: the lines of several classes tend to cross at their halves."""
    choices = line[[len(line) // 3, 2 * len(line) // 3]]
    offsets = (choices - plane.low) / (plane.high - plane.low) - 0.5
    return np.asarray(choices[np.abs(offsets).max(axis=1).argmin()])


def _step_up(plane: Plane, start: Floats, code: int) -> Floats:
    """A step that looks square to the line, however the axes are scaled."""
    spans = plane.high - plane.low
    units = np.full(2, spans.max()) if plane.is_to_scale else spans
    heights = _scores(*plane.at(start + 1e-4 * np.vstack([np.zeros(2), np.diag(units)])))[:, code]
    slope = heights[1:] - heights[0]
    return np.asarray(0.15 * units * slope / (np.hypot(*slope) or 1))
