"""Each class's weights as an image."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from matplotlib.axes import Axes

from maxmargin._core.errors import InputError
from maxmargin._core.parameters import whole
from maxmargin._core.public import public
from maxmargin.plot import inputs, style
from maxmargin.plot.lines import by_class, require_class_scores
from maxmargin.svm.model import Classifier

_GAP, _CAPTION = 0.08, 0.3  # in widths of an image


@public("maxmargin.plot")
def weights(model: Any, shape: Sequence[int] | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw each class's weights as an image, for a linear classifier of pictures.

    The image is the template that the model has learnt for that class. Red pixels raise the class's
    score, and blue ones lower it. Each image has its own scale, and its class as a caption.

    Parameters
    ----------
    model : estimator
        A fitted linear classifier with a score for each class, a fitted search, or a pipeline that
        ends in one of those. Of a pipeline, the weights are those of the last step. An `SVC` needs
        `kernel="linear"`, and with three or more classes a `multi_class` other than `"ovo"`.
    shape : tuple of int, default=None
        The shape of a picture: (height, width), or (height, width, 3) for colour, in which case the
        weights are shown as red, green and blue about a middle grey. Its product must be the number
        of features, which are taken line by line. With None, the picture is a square.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. With None, a new figure is made.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on. `ax.figure.savefig(path)` saves the picture.

    See Also
    --------
    zero_lines : The scores of the classes, on two features.

    Examples
    --------
    >>> from maxmargin import LinearSVC, plot
    >>> X = [[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0]]  # pictures of 2 x 2 pixels
    >>> model = LinearSVC().fit(X, ["top", "bottom", "left"])
    >>> ax = plot.weights(model, shape=(2, 2))
    >>> [caption.get_text() for caption in ax.texts]
    ['bottom', 'left', 'top']
    """
    fitted = inputs.fitted_model(inputs.estimator_in(model))
    if isinstance(fitted, Classifier) and not fitted.expansion.kernel.is_linear:
        raise InputError("Only a linear model has a weight for each pixel. Use kernel='linear'.")
    require_class_scores(fitted, "plot.weights")
    matrix = fitted.expansion.weights if isinstance(fitted, Classifier) else fitted.coef.T
    templates = by_class(fitted, np.asarray(matrix.toarray() if sp.issparse(matrix) else matrix)).T
    shape = _checked(shape, templates.shape[1])

    count, height = len(templates), shape[0] / shape[1]
    columns = min(count, max(10, math.ceil(count**0.5)))
    lines = math.ceil(count / columns)
    across, down = 1 + _GAP, height + _CAPTION
    inches = min(1.5, 10 / (columns * across), 12 / (lines * down))
    ax = style.axes_or_new(ax, (inches * columns * across + 0.2, inches * lines * down + 0.2))
    for number, (name, template) in enumerate(zip(fitted.classes.tolist(), templates, strict=True)):
        left, top = number % columns * across, number // columns * down
        image = template.reshape(shape) / (2 * np.abs(template).max() or 1) + 0.5
        extent = (left, left + 1, top + height, top)
        ax.imshow(image, "RdBu_r", vmin=0, vmax=1, extent=extent, origin="upper")
        caption = ax.text(left + 0.5, top + height + 0.05, "", ha="center", va="top", size="small")
        style.write(caption, name, 12)
    ax.set(xlim=(0, columns * across - _GAP), ylim=(lines * down, 0))
    ax.set_axis_off()
    return ax


def _checked(shape: Any, features: int) -> tuple[int, ...]:
    if shape is None:
        shape = (math.isqrt(features),) * 2
        if math.prod(shape) != features:
            raise InputError(f"{features} features make no square. Give shape=(height, width).")
    sizes = tuple(shape) if np.iterable(shape) else ()
    if len(sizes) < 2 or sizes[2:] not in ((), (3,)) or not all(whole(n) and n > 0 for n in sizes):
        raise InputError(f"shape must be (height, width) or (height, width, 3); got {shape!r}.")
    if math.prod(sizes) != features:
        raise InputError(
            f"shape={sizes} has {math.prod(sizes)} values, and the model has {features} features."
        )
    return sizes
