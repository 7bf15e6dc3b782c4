"""The distribution of margins."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from maxmargin._core.backend import computed_together
from maxmargin._core.data import ABSENT_CLASS_SCORE
from maxmargin._core.public import public
from maxmargin._core.rows import Floats
from maxmargin.analysis.margins import ON_MARGIN, is_against_rest
from maxmargin.analysis.public import functional_margin
from maxmargin.plot import inputs, style


@public("maxmargin.plot")
@computed_together
def margins(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a histogram of a classifier's functional margins, for any number of features.

    A row's margin is the lead of its own class's score over the nearest rival, which for two
    classes is y·f(x). The bars are coloured by whether the rows are on the wrong side of a
    boundary, within the margin, or on or past it, and the legend counts each group. Far outliers
    are counted in the outermost bins.

    A dashed line marks the margin that training asks for: 1, or `delta` in a `LinearClassifier`.
    Logistic, softmax and structured models have no such line, nor has one-vs-rest with three or
    more classes. Their rows are only on the wrong side or on the right side.

    Parameters
    ----------
    model : estimator
        A fitted maxmargin classifier, a fitted search, or a pipeline that ends in one of those.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The rows, as `model.predict` takes them. They need not be the training rows.
    y : array-like of shape (n_samples,)
        The true classes of the rows. Each must be a class of the model.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. With None, a new figure is made.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on. `ax.figure.savefig(path)` saves the picture.

    See Also
    --------
    maxmargin.analysis.functional_margin : The numbers that are drawn here.
    boundary : The margins as lines, on two features.

    Examples
    --------
    >>> from maxmargin import SVC, plot
    >>> model = SVC(kernel="linear", C=10).fit([[-1.0], [1.0]], [0, 1])
    >>> ax = plot.margins(model, [[-2.0], [-0.5], [0.5], [3.0]], [0, 1, 1, 1])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['wrong side: 1', 'within the margin: 1', 'on or past it: 2']
    """
    fit = inputs.fit_of(inputs.estimator_in(model))
    values = functional_margin(model, X, y)
    ax = style.axes_or_new(ax, (7.0, 3.6))
    style.legend(ax, draw_margins(ax, values, target_margin(fit)))
    return ax


def target_margin(fit: Any) -> float | None:
    """The functional margin that the loss asks for. One-vs-rest has none, as its loss is on each
    class's score, and not on their differences."""
    return None if fit is None or is_against_rest(fit) else fit.settings.margin


def draw_margins(ax: Axes, values: Floats, hinge: float | None) -> style.Key:
    groups = [("wrong side", style.RED, values <= 0)]
    if hinge:
        is_past = values >= (1 - ON_MARGIN) * hinge
        groups.append(("within the margin", style.SKY, (values > 0) & ~is_past))
        groups.append(("on or past it", style.BLUE, is_past))
        values = np.where(is_past, np.maximum(values, hinge), values)
        ax.axvline(hinge, color=style.ink(), lw=0.8, ls="--")
    else:
        groups.append(("right side", style.BLUE, values > 0))
    ax.set_xlabel("margin")
    return draw_groups(ax, values, groups, hinge)


def draw_groups(
    ax: Axes, values: Floats, groups: list[tuple[str, str, Any]], unit: float | None = None
) -> style.Key:
    """A stacked histogram of named, coloured sets of rows. 0 and `unit` are edges of its bins,
    and 0 itself counts to the left."""
    # A class without weight has no score.
    real = np.where(values > ABSENT_CLASS_SCORE / 2, values, 0)
    # A few far rows would squeeze the rest into one bin, so they count in the outermost.
    low, high = np.quantile(real, [0.01, 0.99], method="nearest")
    low, high = np.clip([1.5 * low - high / 2, 1.5 * high - low / 2], real.min(), real.max())
    low, high = min(low, 0.0), max(high, unit or 0.0)
    width = (high - low) / np.clip(2 * np.sqrt(len(values)), 10, 50) or 1.0
    if unit and width < 2 * unit:
        width = unit / np.ceil(unit / width)
    bins = np.minimum(np.floor(values / width + 1e-9), np.where(values > 0, np.inf, -1))
    first, last = int(np.floor(low / width + 1e-9)), int(np.floor(high / width + 1e-9))
    first = min(first, -1) if bins.min() < 0 else first
    places = np.clip(bins, first, last).astype(np.int64) - first
    edges, base = np.arange(first, last + 2) * width, np.zeros(last - first + 1)
    key: style.Key = []
    for name, colour, members in groups:
        top = base + np.bincount(places[members], minlength=len(base))
        bars = ax.stairs(top, edges, baseline=base, fill=True, color=colour, lw=0)
        key.append((bars, f"{name}: {members.sum():,}"))
        base = top
    ax.axvline(0, color=style.ink(), lw=1.3)
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    ax.set(ylabel="rows", ylim=(0, 1.05 * base.max()))
    return key
