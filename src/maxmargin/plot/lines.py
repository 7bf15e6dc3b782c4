"""Where each class's score is zero, and which way it rises."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from maxmargin._core.backend import computed_together
from maxmargin._core.data import codes_among
from maxmargin._core.errors import InputError
from maxmargin._core.public import public
from maxmargin._core.rows import Floats
from maxmargin.analysis.margins import is_classifier, values_of
from maxmargin.analysis.public import labels_of
from maxmargin.plot import inputs, style
from maxmargin.plot.plane import Plane, points_of
from maxmargin.svm.model import Classifier


@public("maxmargin.plot")
@computed_together
def zero_lines(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the line on which each class's score is 0, for a classifier on two features.

    An arrow on each line points the way in which that score rises. A line that does not cross the
    view is left out. These lines are not the decision boundaries: with three or more classes, the
    prediction is the class with the highest score, whatever its sign.

    Parameters
    ----------
    model : estimator
        A fitted maxmargin classifier with a score for each class, a fitted search, or a pipeline
        that ends in one of those. With three or more classes, an `SVC` or a `NuSVC` has such scores
        only if its `multi_class` is not `"ovo"`. Its kernel cannot be `"precomputed"`.
    X : array-like, sparse matrix or data frame of shape (n_samples, 2)
        The rows to draw, as `model.predict` takes them. A frame's columns name the axes. Of more
        than 4,000 rows only a sample is drawn, which keeps the rare classes.
    y : array-like of shape (n_samples,)
        The classes by which to colour the rows.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. With None, a new figure is made.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on. `ax.figure.savefig(path)` saves the picture.

    See Also
    --------
    boundary : The regions in which each class is predicted.
    weights : Each class's weights as an image.

    Examples
    --------
    >>> from maxmargin import LinearSVC, plot
    >>> X, y = [[0, 0], [0, 1], [4, 0], [4, 1], [2, 4], [3, 4]], ["a", "a", "b", "b", "c", "c"]
    >>> model = LinearSVC().fit(X, y)
    >>> ax = plot.zero_lines(model, X, y)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['a', 'b', 'c']
    """
    fitted = inputs.fitted_model(inputs.estimator_in(model))
    require_class_scores(fitted, "plot.zero_lines")
    plane = Plane(model, X, points_of(X), 160)
    classes = fitted.classes
    codes = codes_among(classes, labels_of(y, len(plane.points)), "y")
    scores = plane.folded([_scores(*part) for part in plane.grid(len(classes))])

    ax = style.axes_or_new(ax)
    key, shown = plane.scatter(ax, codes, classes.tolist())
    for code in range(len(classes)):
        colour = style.colour(code)
        line = plane.contour(ax, scores[..., code], 0, "zero", colors=[colour], linewidths=1.6)
        if line is not None:
            start = _foot(max(line.allsegs[0], key=len), plane)
            end = start + _step_up(plane, start, code)
            arrow = {"fc": colour, "ec": style.ink(), "lw": 0.6, "width": 3, "headwidth": 10}
            ax.annotate("", tuple(end), tuple(start), arrowprops=arrow, annotation_clip=False)
    plane.frame(ax)
    style.legend(ax, key, style.sample_note(len(shown), len(codes)))
    return ax


def require_class_scores(fitted: Any, title: str) -> None:
    if not is_classifier(fitted):
        raise InputError(f"{title} is for a model that gives each row one class.")
    if isinstance(fitted, Classifier) and fitted.pairwise and len(fitted.classes) > 2:
        raise InputError(
            f"{title} needs a score for each class, and this model has one for each pair. "
            "Fit it with multi_class='ovr', or use LinearSVC or LinearClassifier."
        )


def by_class(fitted: Any, outputs: Any) -> Any:
    """From a column for each output to one for each class. Two classes may share an output."""
    if outputs.shape[1] > 1:
        return outputs
    return outputs * ((1, -1) if isinstance(fitted, Classifier) else (-1, 1))


def _scores(fitted: Any, rows: Any) -> Floats:
    return np.asarray(by_class(fitted, values_of(fitted, rows)))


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
