"""The distribution of margins."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from maxmargin._core.data import NEVER
from maxmargin._core.rows import Floats
from maxmargin.analysis.margins import ON_MARGIN, is_against_rest
from maxmargin.analysis.public import functional_margin
from maxmargin.plot import inputs, style


def margins(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """A histogram of a classifier's functional margins, for any number of features."""
    fit = inputs.fit_of(inputs.estimator_in(model))
    values = functional_margin(model, X, y)
    ax = style.axes_or_new(ax, (7.0, 3.6))
    style.legend(ax, draw_margins(ax, values, wanted_lead(fit)))
    return ax


def wanted_lead(fit: Any) -> float | None:
    """Against the rest, the loss is on each score, and no lead of one over another ends it."""
    return None if fit is None or is_against_rest(fit) else inputs.hinge_at(fit)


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
    # A few far rows would squeeze the rest into one bin, so they count in the outermost.
    real = np.where(values > NEVER / 2, values, 0)  # A class without weight has no score.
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
