"""What a page is made of. All text here is plain: only the template writes HTML."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.rows import Indices

MOST_LISTED = 20


class Tiles(NamedTuple):
    """Figures to take in at a glance, by their names."""

    figures: dict[str, str]


class Facts(NamedTuple):
    facts: dict[str, str]


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: tuple[int, ...] = (0,)
    """The columns that hold text rather than numbers."""


class Confusion(NamedTuple):
    columns: list[str]
    names: list[str]
    counts: list[list[int]]


class Findings(NamedTuple):
    findings: Sequence[Any]


class Chart(NamedTuple):
    svg: str
    description: str


Block = str | Tiles | Facts | Table | Confusion | Findings | Chart


class Section(NamedTuple):
    title: str
    blocks: list[Block]


def share(part: float, whole: float = 1) -> str:
    """Never rounded to all or none."""
    if not whole:
        return "–"
    value = part / whole
    return f"{np.clip(value, 0.001, 0.999) if 0 < value < 1 else value:.1%}"


def amount(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value + 0.0:.4g}"


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing if number == 1 else thing + 's'}"


def clipped(text: str, longest: int = 48) -> str:
    return text if len(text) <= longest else f"{text[: longest - 17]}…{text[-16:]}"


def listed(texts: Sequence[str], most: int = 8) -> str:
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(clipped, texts[:most])) + rest


def worst(badness: Any) -> Indices:
    """The few places with the greatest positive values, in falling order."""
    order = np.argsort(-badness, kind="stable")[:MOST_LISTED]
    return np.asarray(order[badness[order] > 0])


def table(columns: dict[str, list[str]], words: tuple[int, ...] = (0,)) -> Table:
    return Table(list(columns), list(zip(*columns.values(), strict=True)), words)
