"""The features of a column of dates or times: the elapsed time, and a point on each cycle.

A cycle is a sine and a cosine, so that Sunday lies beside Monday, and December beside January.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.archive import require
from maxmargin._core.rows import Floats
from maxmargin.io.data.notes import Say, counted
from maxmargin.io.data.table import Table
from maxmargin.io.data.timestamps import DAY, Timestamps, read_timestamps

CYCLES = ("day", "week", "year")
_YEAR = 365.2425  # days


class Dates(NamedTuple):
    start: float
    span: float
    """The elapsed time is (t − start) / span, in seconds. It runs from 0 to 1 in training."""
    fill: float
    """The elapsed time of an empty cell, which lies at the centre of each cycle."""
    cycles: tuple[str, ...]
    has_days: bool
    """False for times of day alone."""
    day_first: bool | None
    """Of training's dates, if they were like 01/02/2024."""
    offset: float | None
    """Their usual offset from UTC in seconds, if they had offsets and none was 0."""

    @property
    def names(self) -> list[str]:
        return ["elapsed", *(f"{cycle} {part}" for cycle in self.cycles for part in ("sin", "cos"))]

    @classmethod
    def learn(cls, found: Timestamps) -> "Dates | None":
        """None if all cells are the same. A cycle is left out if they do not go round it."""
        has_days = 2 * np.sum(~np.isnan(found.days)) > np.sum(~np.isnan(found.seconds))
        moments = found.seconds + (found.days * DAY if has_days else 0)
        moments = moments[~np.isnan(moments)]
        if not (span := float(np.ptp(moments))):
            return None
        days = np.unique(moments // DAY).astype(np.int64)
        dates = days.astype("datetime64[D]")
        are_months = any((own == own.astype("datetime64[M]")).all() for own in (dates, dates + 1))
        varies = (
            np.ptp(moments % DAY) > 0,
            has_days and np.ptp(days % 7) > 0 and not are_months,
            span > DAY * _YEAR / 2 and len({str(date)[-5:] for date in dates[:400]}) > 1,
        )
        cycles = tuple(cycle for cycle, is_used in zip(CYCLES, varies, strict=True) if is_used)
        offsets, counts = np.unique(found.offsets[~np.isnan(found.offsets)], return_counts=True)
        offset = float(offsets[counts.argmax()]) if len(offsets) and offsets.all() else None
        start = float(moments.min())
        fill = (float(np.median(moments)) - start) / span
        return cls(start, span, fill, cycles, bool(has_days), found.day_first, offset)

    def encode(self, table: Table, place: int, say: Say) -> Floats:
        found = read_timestamps(table, place, "Mend it, or leave it empty.", self.day_first)
        title = table.title(place)
        if None not in (found.day_first, self.day_first) and found.day_first != self.day_first:
            first = "day" if found.day_first else "month"
            say(f"In {title}, the dates have the {first} first, unlike those of training.")
        if self.offset is not None and (in_utc := found.offsets == 0).any():
            note = (
                "In {title}, {count} times in UTC were moved by {hours:+g} h, to training's zone."
            )
            say(counted(note, title=title, count=in_utc.sum(), hours=self.offset / 3600))
            found = found._replace(seconds=found.seconds + self.offset * in_utc)
        return self.features(found, table, place, say)

    def features(self, found: Timestamps, table: Table, place: int, say: Say) -> Floats:
        is_empty = np.isnan(found.seconds)
        if self.has_days and (lacks_day := np.isnan(found.days) & ~is_empty).any():
            table.refuse(lacks_day.argmax(), place, "is a time without a date. Mend it.")
        moments = found.seconds + (found.days * DAY if self.has_days else 0)
        days = moments // DAY  # Day 0 was a Thursday.
        turns = {"day": moments % DAY / DAY, "week": (days + 3) % 7 / 7, "year": days / _YEAR % 1}
        angles = [2 * np.pi * turns[cycle] for cycle in self.cycles]
        waves = [wave(angle) for angle in angles for wave in (np.sin, np.cos)]
        features = np.column_stack([(moments - self.start) / self.span, *waves])
        if is_empty.any():
            features[is_empty] = [self.fill] + [0] * len(waves)
            note = "Filled {count} empty cells of {title} with the median time, and no cycles."
            say(counted(note, count=is_empty.sum(), title=table.title(place)))
        return features

    @classmethod
    def restore(cls, plain: Any) -> "Dates":
        dates = cls(*(plain[key] for key in cls._fields))
        numbers = dates.start, dates.span, dates.fill, 0 if dates.offset is None else dates.offset
        is_valid = (
            all(type(number) in (int, float) and math.isfinite(number) for number in numbers)
            and dates.span > 0
            and isinstance(dates.cycles, list | tuple)
            and [*dates.cycles] == [cycle for cycle in CYCLES if cycle in dates.cycles]
            and type(dates.has_days) is bool
            and (dates.day_first is None or type(dates.day_first) is bool)
        )
        require(is_valid, "a column of dates is invalid")
        return dates._replace(cycles=tuple(dates.cycles))
