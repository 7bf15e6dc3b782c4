"""What all plots share: colours, legends, and text that is shown as it was typed."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.text import Text

from maxmargin._core.rows import Indices

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, PINK, SKY, RED, YELLOW = COLOURS = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#d4c41c",
)  # fmt: skip
GREY = "#999999"
_MARKERS = "os^DvPXp"  # Eight against seven colours, so 56 classes differ.
MOST_POINTS = 4000

Key = list[tuple[Any, str]]
"""The artists of a legend, and their names."""


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (7.2, 4.6)) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # It picks a backend, which those who bring axes can do without.

    return pyplot.figure(figsize=size, layout="compressed").add_subplot()


def ink() -> Any:
    """The colour of lines, which a dark style changes."""
    return rcParams["text.color"]


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def marker(number: int) -> str:
    return _MARKERS[number % len(_MARKERS)]


def dot_area(points: int) -> float:
    return float(np.clip(250 / np.sqrt(max(points, 1)), 4, 30))


def dots(ax: Axes, points: Any, area: float, **look: Any) -> Any:
    look = {"lw": 0, "zorder": 2} | look
    return ax.scatter(points[:, 0], points[:, 1], area, **look)


def rings(ax: Axes, points: Any, area: float) -> tuple[Any, str]:
    """Circle the support vectors."""
    look: dict[str, Any] = {"facecolors": "none", "edgecolors": ink(), "gid": "support"}
    look["alpha"] = float(np.clip(150 / len(points), 0.35, 1))  # Many would hide their rows.
    return dots(ax, points, 3.2 * area, lw=area**0.5 / 7, zorder=2.2, **look), "support vector"


def thinned(groups: Indices) -> Indices:
    """About `MOST_POINTS` rows, drawn evenly, except that a rare group keeps some."""
    if len(groups) <= MOST_POINTS:
        return np.arange(len(groups))
    counts = np.bincount(groups)
    chances = np.maximum(MOST_POINTS / len(groups), 20 / counts[groups])
    return np.flatnonzero(np.random.default_rng(0).random(len(groups)) < chances)


def sample_note(shown: int, rows: int) -> str | None:
    return f"{shown:,} of {rows:,} rows" if shown < rows else None


def legend(ax: Axes, key: Key, title: str | None = None) -> None:
    """Beside the axes if the figure makes room for that, or else within them."""
    if not key:
        return
    figure: Any = ax.figure
    beside = {"loc": "upper left", "bbox_to_anchor": (1.02, 1), "borderaxespad": 0}
    place: Any = beside | {"frameon": False} if figure.get_layout_engine() else {"loc": "best"}
    # The names come later, since Matplotlib would drop those that start with an underscore.
    box = ax.legend(
        [artist for artist, _ in key], ["-"] * len(key),
        title=title, fontsize="small", title_fontsize="small", **place,
    )  # fmt: skip
    for text, (_, name) in zip(box.get_texts(), key, strict=True):
        write(text, name)


def label_axes(ax: Axes, names: Sequence[Any]) -> None:
    for axis, name in zip((ax.xaxis, ax.yaxis), names, strict=True):
        write(axis.label, name, 48)


def write(text: Text, words: Any, longest: int = 32) -> None:
    """Show a user's words literally, on one line, in a font that has their letters."""
    line = "".join(letter if letter.isprintable() else " " for letter in str(words))
    if len(line) > longest:  # Long names often differ only at their ends.
        tail = longest // 3
        line = f"{line[: longest - tail - 1]}…{line[-tail:]}"
    text.set(text=line, parse_math=False, usetex=False)
    if not line.isascii():
        own = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
        others = {_family_with(letter) for letter in line if not own.get_char_index(ord(letter))}
        text.set_fontfamily([*text.get_fontfamily(), *sorted(filter(None, others))])


@cache
def _family_with(letter: str) -> str | None:
    for entry in font_manager.fontManager.ttflist:
        if entry.style != "normal" or entry.weight != 400 or entry.name.startswith("Last Resort"):
            continue
        try:
            if font_manager.get_font(entry.fname).get_char_index(ord(letter)):
                return str(entry.name)
        except (OSError, RuntimeError):  # Matplotlib's list can outlive a font.
            continue
    return None
