"""Dates and times of day, in their usual spellings.

A cell is divided into its day and its clock. Days repeat, so python-dateutil, which is slow, reads
each only once. It would make a date of almost anything, so it gets only what has the shape of one.
"""

import contextlib
import datetime
import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats
from maxmargin.io.data.sparse_text import quoted
from maxmargin.io.data.table import MISSING, Table, distinct_cells

DAY = 86_400  # seconds
_EPOCH = datetime.datetime(1970, 1, 1)
NO_DATE = MISSING | {"nat", "0000-00-00", "0000-00-00 00:00:00"}  # MySQL's
_LONGEST = 80  # characters

_CLOCK = re.compile(
    r"(?:(?<=[0-9])T|(?<=[0-9]{4}):|(?<![\w:+./-]))([0-9]{1,2})"
    r"(?::([0-5][0-9])(?::([0-6][0-9](?:[.,][0-9]+)?))?|(?=\s?[ap]\.?m\b))(?![0-9])"
    r"(?:\s?([ap])\.?m\b\.?)?"
    r"\s?(?:(Z\b|UTC|GMT)|(?-i:[A-Z]{1,2}[SDE]T\b))?\s?(?:([-+][0-9]{2}):?([0-9]{2})?)?",
    re.IGNORECASE,
)
_PLAIN_ISO = re.compile(r"(?a:[12]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?)?)?")
_YEAR_FIRST = re.compile(r"[0-9]{4}([-/.])[0-9]{1,2}\1[0-9]{1,2}|(?:19|20)[0-9]{2}[-/][0-9]{2}")
_COMPACT = re.compile(r"(?:19|20)[0-9]{2}[01][0-9][0-3][0-9]")
_MONTH_AND_YEAR = re.compile(r"[01]?[0-9]/(?:19|20)[0-9]{2}")
# With points and a short year, only leading zeros tell a date from a version such as 1.2.10.
_YEAR_LAST = re.compile(
    r"[0-9]{1,2}([-/]|\. ?)[0-9]{1,2}\1[0-9]{4}|[0-9]{1,2}([-/])[0-9]{1,2}\2[0-9]{2}"
    r"|[0-9]{2}\.[0-9]{2}\.[0-9]{2}"
)
_NAMED_MONTH = re.compile(
    r"(?=.*(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))"
    r"(?=.*(?:(?<![0-9])(?:1[89]|2[01])[0-9]{2}(?![0-9])|[0-9][^0-9]+[0-9]))[\w\s,./'-]+",
    re.IGNORECASE,
)


class Timestamps(NamedTuple):
    """A column as the clocks showed it. Empty cells are NaN throughout."""

    days: Floats
    """Since 1970. NaN for a time of day alone."""
    seconds: Floats
    """Since midnight."""
    offsets: Floats
    """From UTC, in seconds; NaN where none is given."""
    day_first: bool | None
    """None if no cell is like 01/02/2024."""


def is_timestamp(cell: str) -> bool:
    return not np.isnan(_cell(cell)[2])


def read_timestamps(table: Table, place: int, cure: str, usual: bool | None = None) -> Timestamps:
    """`usual` says whether the day comes first, if neither the column nor the user does."""
    cells, rows = distinct_cells(table.texts(place))
    found = _cells(cells)
    for at in np.flatnonzero(np.isnan(found[:, 2])).tolist():
        if cells[at].lower() not in NO_DATE:
            table.refuse((rows == at).argmax(), place, f"is not a date or a time. {cure}")
    by_month, by_day, seconds, offsets = found[rows].T
    day_first = _order(table, place, by_month, by_day, usual)
    days = by_day if day_first else by_month
    if zone := table.zones.get(table.names[place]):
        offsets = _offsets(days * DAY + seconds, zone)
        carried, seconds = np.divmod(seconds + offsets, DAY)
        days = days + carried
    return Timestamps(days, seconds, offsets, day_first)


def _order(
    table: Table, place: int, by_month: Floats, by_day: Floats, usual: bool | None
) -> bool | None:
    """Whether the day comes first, from the days that each order gives."""
    demands = {
        True: np.isnan(by_month) & ~np.isnan(by_day),
        False: np.isnan(by_day) & ~np.isnan(by_month),
    }
    shown = sorted((rows.argmax(), order) for order, rows in demands.items() if rows.any())
    is_open = np.abs(by_month - by_day) > 0
    if not (shown or is_open.any()):
        return None
    given = usual if table.day_first is None else table.day_first
    order = table.orders.get(place, shown[0][1] if shown else given)
    if order is None:
        row = is_open.argmax()
        either = " or ".join(day_text(days[row]) for days in (by_day, by_month))
        cure = "Give --day-first or --month-first, or write the dates as 2024-12-31."
        table.refuse(row, place, f"may be {either}, and no other date tells. {cure}")
    if (wrong := demands[not order]).any():
        own, others = ("month", "day") if order else ("day", "month")
        fault = f"has the {own} first, and earlier dates were read with the {others} first."
        cure = f"Use one order throughout, or give --{own}-first if that is theirs too."
        table.refuse(wrong.argmax(), place, f"{fault} {cure}")
    table.orders[place] = order
    return order


def day_text(days: float) -> str:
    return str(np.datetime64(int(days), "D"))


def _cells(cells: list[str]) -> Floats:
    """A row for each, as `_cell` gives it. NumPy reads the commonest spelling ten times as fast."""
    if all(map(_PLAIN_ISO.fullmatch, cells)):
        with contextlib.suppress(ValueError):  # There is no such day.
            moments = np.array(cells, "datetime64[us]")
            days = moments.astype("datetime64[D]")
            seconds = (moments - days) / np.timedelta64(1, "s")
            numbers = np.where(np.isnat(days), np.nan, days.astype(np.int64))
            return np.column_stack([numbers, numbers, seconds, np.full(len(cells), np.nan)])
    return np.fromiter(map(_cell, cells), np.dtype((np.float64, 4)), len(cells))


def _cell(cell: str) -> tuple[float, float, float, float]:
    """Its day with the month first and with the day first, its seconds, and its offset."""
    nothing = (np.nan,) * 4
    if len(cell) > _LONGEST:
        return nothing
    if cell[8:9] == "T":  # ISO 8601 without its hyphens and colons
        with contextlib.suppress(ValueError):
            cell = datetime.datetime.fromisoformat(cell).isoformat()
    seconds, offset = 0.0, np.nan
    if clock := _CLOCK.search(cell):
        hours, minutes, rest, half, utc, ahead, ahead_minutes = clock.groups()
        hour = int(hours)
        if hour > (12 if half else 24):
            return nothing
        if half:
            hour = hour % 12 + 12 * (half in "pP")
        seconds = 3600 * hour + 60 * int(minutes or 0) + float((rest or "0").replace(",", "."))
        if ahead:
            offset = 3600 * int(ahead) + 60 * int(ahead[0] + (ahead_minutes or "0"))
        elif utc:
            offset = 0
        if not (cell := f"{cell[: clock.start()]} {cell[clock.end() :]}".strip(" ,")):
            return np.nan, np.nan, seconds, offset
    days = _days(cell)
    return (*days, seconds, offset) if days else nothing


@lru_cache(2**16)
def _days(text: str) -> tuple[float, float] | None:
    """With the month first, and with the day first. One may be NaN."""
    if _YEAR_LAST.fullmatch(text):
        first, text = int(re.split("[-/.]", text)[0]), text.replace(" ", "")
        # The library would swap a day and a month that do not fit.
        by_month, by_day = _parsed(text, False), _parsed(text, True)
        by_month = by_month if by_month and by_month.month == first else None
        by_day = by_day if by_day and by_day.day == first else None
    elif any(shape.fullmatch(text) for shape in (_YEAR_FIRST, _COMPACT, _MONTH_AND_YEAR)):
        by_month = by_day = _parsed(text, False)
        if by_day and len(text) == 7 and by_day.day != 1:  # a season, such as 2012-13
            return None
    else:
        by_month = by_day = _parsed(text, False) if _NAMED_MONTH.fullmatch(text) else None
    if not (by_month or by_day):
        return None
    return _day_number(by_month), _day_number(by_day)


def _day_number(date: datetime.datetime | None) -> float:
    return (date - _EPOCH).days if date else np.nan


def _parsed(text: str, day_first: bool) -> datetime.datetime | None:
    try:
        found = _parser().parse(text, default=_EPOCH, ignoretz=True, dayfirst=day_first)
    except (ValueError, OverflowError):
        return None
    return found if found.time() == _EPOCH.time() else None


@cache
def _parser() -> Any:
    from dateutil import parser

    class FixedCentury(parser.parserinfo):
        """As in POSIX, 69 is 1969 and 68 is 2068. The library's own rule moves with the years."""

        def convertyear(self, year: int, century_specified: bool = False) -> int:
            return year if century_specified or year >= 100 else 1969 + (year - 69) % 100

    return parser.parser(FixedCentury())


def _offsets(moments: Floats, name: str) -> Floats:
    """Those of a time zone, at these seconds since 1970 in UTC."""
    from dateutil import tz

    if (zone := tz.gettz(f"UTC{name}" if name[0] in "+-" else name)) is None:
        raise InputError(f"The time zone {quoted(name)} is unknown.")
    quarters, places = np.unique(np.nan_to_num(moments) // 900, return_inverse=True)
    start = _EPOCH.replace(tzinfo=datetime.UTC)
    times = (start + datetime.timedelta(seconds=900 * quarter) for quarter in quarters.tolist())
    offsets = [time.astimezone(zone).utcoffset() or datetime.timedelta() for time in times]
    seconds = np.array([offset.total_seconds() for offset in offsets])
    return np.where(np.isnan(moments), np.nan, seconds[places])
