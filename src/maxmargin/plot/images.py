"""Each class's weights as an image."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from matplotlib.axes import Axes

from maxmargin._core.errors import InputError
from maxmargin._core.parameters import whole
from maxmargin.plot import inputs, style
from maxmargin.plot.lines import by_class, require_class_scores
from maxmargin.svm.model import Classifier

_GAP, _CAPTION = 0.08, 0.3  # in widths of an image


def weights(model: Any, shape: Sequence[int] | None = None, *, ax: Axes | None = None) -> Axes:
    """The template that a linear classifier of pictures has learnt for each class.

    `shape` is (height, width), or (height, width, 3) for colour; by default a square. Red pixels
    speak for a class, and blue ones against. Each image has its own scale.
    """
    record = inputs.record_of(inputs.estimator_in(model))
    if isinstance(record, Classifier) and record.expansion.kernel.name != "linear":
        raise InputError("Only a linear model has a weight for each pixel. Use kernel='linear'.")
    require_class_scores(record, "plot.weights")
    matrix = record.expansion.weights if isinstance(record, Classifier) else record.coef.T
    templates = by_class(record, np.asarray(matrix.toarray() if sp.issparse(matrix) else matrix)).T
    shape = _checked(shape, templates.shape[1])

    count, height = len(templates), shape[0] / shape[1]
    columns = min(count, max(10, math.ceil(count**0.5)))
    lines = math.ceil(count / columns)
    across, down = 1 + _GAP, height + _CAPTION
    inches = min(1.5, 10 / (columns * across), 12 / (lines * down))
    ax = style.axes_or_new(ax, (inches * columns * across + 0.2, inches * lines * down + 0.2))
    for number, (name, template) in enumerate(zip(record.classes.tolist(), templates, strict=True)):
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
