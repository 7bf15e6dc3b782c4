"""The scores of a search over C and γ."""

import math
from numbers import Real
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from maxmargin._core.errors import InputError
from maxmargin._core.public import public
from maxmargin.plot import style

_MOST_TICKS = 12
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@public("maxmargin.plot")
def heat_map(search: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the cross-validated score at each C and γ of a search.

    The best point has a red frame, and the title gives its score. A point without a score is grey.
    The worst quarter of the cells share one colour, so that the good ones can be told apart. If the
    search varied other parameters too, each cell shows its best score over them.

    Parameters
    ----------
    search : estimator
        A fitted `SVCCV`, `SVRCV` or scikit-learn `GridSearchCV`, or a pipeline that ends in one. It
        must vary `C` or `gamma`, which may be those of a pipeline's step, as in `svc__C`. Of
        several scores, the one that its `refit` names is drawn.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. With None, a new figure is made.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on. `ax.figure.savefig(path)` saves the picture.

    See Also
    --------
    maxmargin.SVCCV : The search for a classifier's C and γ.
    maxmargin.SVRCV : The same for a regression.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from maxmargin import SVCCV, plot
    >>> X, y = load_iris(return_X_y=True)
    >>> search = SVCCV(Cs=[0.001, 1, 1000], gammas=[1e-6, 0.5, 1000], cv=3).fit(X, y)
    >>> ax = plot.heat_map(search)
    >>> [tick.get_text() for tick in ax.get_xticklabels()]
    ['0.001', '1', '1000']
    """
    while hasattr(search, "steps"):
        search = search[-1]
    if not hasattr(search, "cv_results_"):
        raise InputError(
            f"plot.heat_map takes a fitted SVCCV, SVRCV or GridSearchCV; this "
            f"{type(search).__name__} has no cv_results_."
        )
    points, scores = search.cv_results_["params"], _scores(search)
    (Cs, across), (gammas, up) = _axis(points, "C"), _axis(points, "gamma")
    if Cs == gammas == [None]:
        raise InputError("This search varies neither C nor gamma.")
    cells = np.full((len(gammas), len(Cs)), np.nan)
    np.fmax.at(cells, (up, across), scores)
    best = getattr(search, "best_index_", np.nanargmax(scores))

    ax = style.axes_or_new(ax, (6.4, 4.8 if len(gammas) > 2 else 2.4))
    known = cells[np.isfinite(cells)]
    # Hopeless corners would use up the colours, and leave all good points looking alike.
    floor = np.quantile(known, 0.25) if np.quantile(known, 0.25) < known.max() else known.min()
    colours = colormaps["viridis"].with_extremes(bad="#cccccc")
    image = ax.imshow(cells, colours, vmin=floor, origin="lower", aspect="auto")
    title = "cross-validated score"
    if len(set(zip(up, across, strict=True))) < len(points):
        title += ", at best"
    extend = "min" if floor > known.min() else "neither"
    ax.figure.colorbar(image, ax=ax, label=title, extend=extend)
    corner = (across[best] - 0.5, up[best] - 0.5)
    frame = Rectangle(corner, 1, 1, fill=False, ec=style.RED, lw=2.5, clip_on=False, zorder=3)
    ax.add_patch(frame).set_gid("best")
    for axis, values in (ax.xaxis, Cs), (ax.yaxis, gammas):
        places = range(0, len(values), math.ceil(len(values) / _MOST_TICKS))
        names = _tick_names(values)
        axis.set_ticks(places, [names[place] for place in places], parse_math=False)
    chosen = [("C", Cs[across[best]]), ("γ", gammas[up[best]])]
    where = ", ".join(f"{name} = {_short(value)}" for name, value in chosen if value is not None)
    ax.set(xlabel="C" * (Cs != [None]), ylabel="γ" * (gammas != [None]))
    ax.set_title(f"Best: {scores[best]:.4g} at {where}", size="medium")
    return ax


def _scores(search: Any) -> Any:
    results = search.cv_results_
    name = "score" if "mean_test_score" in results else getattr(search, "refit", None)
    if f"mean_test_{name}" not in results:
        raise InputError("This search has several scores. Name the one to draw in its refit.")
    scores = np.asarray(results[f"mean_test_{name}"], np.float64)
    if not np.isfinite(scores).any():
        raise InputError("No point of this search has a score.")
    return scores


def _axis(points: list[dict[str, Any]], setting: str) -> tuple[list[Any], list[int]]:
    """The values of a setting in order, numbers first, and each point's place among them."""
    values = [
        next((value for name, value in point.items() if name.split("__")[-1] == setting), None)
        for point in points
    ]
    ordered = sorted(set(values), key=lambda v: (0, v) if isinstance(v, Real) else (1, str(v)))
    return ordered, [ordered.index(value) for value in values]


def _tick_names(values: list[Any]) -> list[str]:
    numbers = [float(value) for value in values if isinstance(value, Real)]
    if len(numbers) == len(values) > 4 and all(math.frexp(value)[0] == 0.5 for value in numbers):
        return [f"2{str(round(math.log2(value))).translate(_RAISED)}" for value in numbers]
    return ["none" * (len(values) > 1) if value is None else _short(value) for value in values]


def _short(value: Any) -> str:
    if not isinstance(value, Real):
        return str(value)
    return f"{value:.0f}" if 100 <= float(value) < 1e5 else f"{value:.3g}"
