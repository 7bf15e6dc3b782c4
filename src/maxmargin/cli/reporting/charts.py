"""The figures, as SVG to stand in the page. They hold none of the user's text."""

import io
import re
from collections.abc import Callable
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from maxmargin._core.rows import Floats
from maxmargin.cli.reporting.blocks import Chart
from maxmargin.plot import style
from maxmargin.plot.distribution import draw_groups, draw_margins

# The page's own colour of text replaces this one, so that the figures follow dark mode.
_INK = "#010203"
_STYLE = {
    **dict.fromkeys(("text.color", "axes.edgecolor", "axes.labelcolor"), _INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), _INK),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 10.5,
    "svg.fonttype": "none",
}
_MOST_DOTS = 1500


def of_margins(margins: Floats, hinge: float | None) -> Chart:
    return _chart("Histogram of the rows' margins", lambda ax: draw_margins(ax, margins, hinge))


def of_novelty(values: Floats) -> Chart:
    def draw(ax: Axes) -> style.Key:
        ax.set_xlabel("decision value")
        groups = [("outliers", style.RED, values <= 0), ("inliers", style.BLUE, values > 0)]
        return draw_groups(ax, values, groups)

    return _chart("Histogram of the rows' decision values", draw)


def of_values(values: Floats, name: str) -> Chart:
    def draw(ax: Axes) -> style.Key:
        is_spread = np.ptp(values) > 1e-9 * np.abs(values).max()
        ax.hist(values, 40 if is_spread else 1, color=style.BLUE, histtype="stepfilled")
        ax.set(xlabel=name, ylabel="rows")
        return []

    return _chart(f"Histogram of each row's {name}", draw)


def of_residuals(predictions: Floats, residuals: Floats, epsilon: float | None) -> Chart:
    def draw(ax: Axes) -> style.Key:
        shown = np.random.default_rng(0).permutation(len(residuals))[:_MOST_DOTS]
        size, is_crowded = style.dot_area(len(shown)) ** 0.5, len(shown) > 300
        look: Any = {"color": style.BLUE, "alpha": 0.55 if is_crowded else 0.9}
        dots = ax.plot(predictions[shown], residuals[shown], "o", ms=size, mew=0, **look)[0]
        key: style.Key = [(dots, style.sample_note(len(shown), len(residuals)) or "rows")]
        ax.axhline(0, color=_INK, lw=1)
        if epsilon:
            band = ax.axhspan(-epsilon, epsilon, color=style.ORANGE, alpha=0.35, lw=0)
            key.append((band, "tube"))
        ax.set(xlabel="prediction", ylabel="residual")
        return key

    return _chart("Residuals against predictions", draw)


def _chart(description: str, draw: Callable[[Axes], style.Key]) -> Chart:
    # The user's matplotlibrc plays no part, and a fixed salt gives the same page each time.
    with matplotlib.style.context(["default", _STYLE | {"svg.hashsalt": description}]):
        figure = Figure((4.8, 3.2), layout="constrained")
        ax = figure.add_subplot()
        if key := draw(ax):
            artists, names = zip(*key, strict=True)
            figure.legend(
                artists, names, loc="outside upper center", ncols=2, frameon=False, handlelength=1
            )
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        for axis in ax.xaxis, ax.yaxis:
            axis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:,.8g}".replace("-", "−")))
        text = io.StringIO()
        figure.savefig(text, format="svg", transparent=True)
    svg = text.getvalue()
    # A page needs no prologue or namespaces, and its ids must differ from figure to figure.
    svg = re.sub(r"(?s)<metadata>.*?</metadata>| xmlns\S*?=\".*?\"", "", svg[svg.index("<svg") :])
    return Chart(re.sub(r'<g id="[\w.]+"', "<g", svg).replace(_INK, "currentColor"), description)
