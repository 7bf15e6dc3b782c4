"""Rows with two features, and a model's values on a grid about them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from numpy.typing import NDArray

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices
from maxmargin.analysis.public import unwrapped
from maxmargin.kernels.functions import kernel_class
from maxmargin.plot import inputs, style

_MOST_IN_LEGEND, _MOST_NAMED = 12, 60
_CHUNK = 2**22  # values of outputs that are held at a time


def points_of(X: Any, title: str = "X") -> Floats:
    if len(shape := np.shape(X)) != 2 or shape[1] != 2:
        raise InputError(
            f"This plot needs rows of 2 features, and {title} has shape {shape}. Fit a model to 2 "
            "columns or 2 principal components, or use plot.margins, which takes any number."
        )
    return inputs.numbers_of(X, title)


def reaching(model: Any, X: Any) -> tuple[Any, Any]:
    """The family's own model, and the rows as they reach it through any pipeline."""
    estimator, X = unwrapped(model, X)
    fitted, X = estimator._ready(X)
    return fitted, X


class Plane:
    """The view of some points, and a grid of `side` × `side` nodes that covers it."""

    def __init__(self, model: Any, X: Any, points: Floats, side: int = 240) -> None:
        fit = inputs.fit_of(inputs.estimator_in(model))
        kernel = kernel_class(getattr(fit and fit.settings, "kernel", None))
        if kernel.is_precomputed:
            raise InputError("A precomputed kernel has no values between the rows to draw.")
        self._model, self._X, self.points = model, X, points
        low, high = points.min(axis=0), points.max(axis=0)
        spans = np.where(high > low, high - low, (high - low).max() or 1.0)
        # Angles and widths mean something only on equal scales, which suit only similar ranges.
        self.is_to_scale = spans.max() <= 4 * spans.min()
        room = 0.08 * (spans.max() if self.is_to_scale else spans) + (spans - high + low) / 2
        self.low, self.high = low - room, high + room
        if kernel.needs_counts and hasattr(model, "_ready"):  # It takes no negative features.
            self.low = np.maximum(self.low, 0)
        self.xs, self.ys = np.linspace(self.low, self.high, side).T

    def grid(self, outputs: int) -> Iterator[tuple[Any, Any]]:
        """As `reaching`, for the grid's points, line by line and in parts."""
        nodes = np.stack(np.meshgrid(self.xs, self.ys), axis=-1).reshape(-1, 2)
        for part in np.array_split(nodes, 1 + len(nodes) * outputs // _CHUNK):
            yield self.at(part)

    def at(self, points: Floats) -> tuple[Any, Any]:
        return reaching(self._model, inputs.like(self._X, points))

    def folded(self, parts: list[NDArray[Any]]) -> NDArray[Any]:
        values = np.concatenate(parts)
        return values.reshape(len(self.ys), len(self.xs), *values.shape[1:])

    def contour(self, ax: Axes, field: Floats, level: float, gid: str, **look: Any) -> Any:
        """None if the field does not cross the level in view."""
        if not field.min() < level < field.max():
            return None
        lines = ax.contour(self.xs, self.ys, field, [level], zorder=2.5, **look)
        lines.set_gid(gid)
        return lines

    def frame(self, ax: Axes) -> None:
        ax.set(xlim=self.xs[[0, -1]], ylim=self.ys[[0, -1]])
        if self.is_to_scale:
            ax.set_aspect("equal")
        else:
            ax.set_box_aspect(1)
        style.label_axes(ax, inputs.names_of(self._X, "feature 1", "feature 2"))

    def scatter(self, ax: Axes, codes: Indices, names: list[Any]) -> tuple[style.Key, Indices]:
        """Draw the rows by class; a code past the names is a row without one. Returns the
        legend's entries, and the rows that are shown."""
        shown, key = style.thinned(codes), []
        area = style.dot_area(len(shown))
        if len(rest := shown[codes[shown] == len(names)]):
            dots = style.dots(ax, self.points[rest], area / 2, c=style.GREY, gid="rows")
            key.append((dots, "no label"))
        for code, name in enumerate(names):
            own = self.points[shown[codes[shown] == code]]
            look = {"c": style.colour(code), "marker": style.marker(code), "gid": "rows"}
            dots = style.dots(ax, own, area, **look)
            if len(names) <= _MOST_IN_LEGEND:
                key.insert(code, (dots, name))
            elif len(names) <= _MOST_NAMED and len(own):
                _name_at(ax, np.median(own, axis=0), name)
        return key, shown


def _name_at(ax: Axes, place: Floats, name: Any) -> None:
    halo = patheffects.withStroke(linewidth=2.5, foreground=ax.get_facecolor())
    text = ax.text(place[0], place[1], "", ha="center", va="center", path_effects=[halo], zorder=4)
    style.write(text, name, 14)
