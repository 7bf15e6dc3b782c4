"""How delimited text is written: its separator, its quotes, and whether R has named its rows."""

import contextlib
import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from maxmargin._core.errors import InputError
from maxmargin.io.data.header import Row
from maxmargin.io.data.table import is_word, readings

_SEPARATORS = "\t;|, "  # the least likely to be part of a cell first
_CUT = re.compile(r'[\t;|,] ?"[^"]*$')  # The wrong separator has ended a cell within quotes.
_ODD_QUOTES = re.compile(r"'.*'|\\\"")


class Dialect(NamedTuple):
    separator: str
    quote: str = '"'
    has_escapes: bool = False
    """Whether a quote within a cell follows a backslash, as R and Weka write it."""
    has_stray_quotes: bool = False
    """Whether a line whose quotes do not pair is taken as it stands. Tab-separated sentences are
    often written with no quoting at all."""

    def rows(self, name: str, lines: Iterable[str]) -> Iterator[Row]:
        """Those that are not empty."""
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() for line in lines)
        if self.has_escapes:
            lines = (line.replace("\\" + self.quote, 2 * self.quote) for line in lines)
        line, width, again, record = 1, 0, deque[str](), list[str]()
        source = iter(lines)

        def recorded() -> Iterator[str]:
            while (text := again.popleft() if again else next(source, None)) is not None:
                record.append(text)
                yield text

        while True:
            reader = csv.reader(
                recorded(), delimiter=self.separator, quotechar=self.quote, skipinitialspace=True,
                strict=True,
            )  # fmt: skip
            try:
                for cells in reader:
                    is_joined = len(record) > 1 and width > 1
                    if is_joined and all(self._is_row(text, width) for text in record):
                        raise csv.Error  # Two stray quotes have joined the rows between them.
                    if any(cells := [cell.strip() for cell in cells]):
                        width = len(cells)
                        yield Row(line, cells)
                    line += len(record)
                    record.clear()
                return
            except csv.Error as error:
                if not self._is_row(record[0], width):
                    fault = f"{error}. A quote may be left open."
                    raise InputError(f"{name}, line {line}: {fault}") from None
            yield Row(line, [cell.strip() for cell in record[0].split(self.separator)])
            line += 1
            again.extendleft(reversed(record[1:]))
            record.clear()

    def _is_row(self, line: str, width: int) -> bool:
        """Whether it is one as it stands, below a row of this width, or of 0 if there is none."""
        cells = line.split(self.separator)
        is_short = max(map(len, cells)) <= csv.field_size_limit()
        is_as_wide = len(cells) == width if width else len(cells) > 1
        return self.has_stray_quotes and is_short and is_as_wide

    def first_rows(self, sample: Iterable[str]) -> list[Row]:
        """Up to any fault, since a sample may end within quotes."""
        rows: list[Row] = []
        with contextlib.suppress(InputError):
            rows.extend(self.rows("", sample))
        return rows


def dialect_of(sample: list[str], separator: str | None, keeps_apostrophes: bool) -> Dialect:
    usual = _with_separator(sample, Dialect(""), separator)
    if any(map(_ODD_QUOTES.search, sample)):
        single = _with_separator(sample, Dialect("", "'", True), separator)
        is_as_even = _even_rows(sample, single) >= _even_rows(sample, usual) - 1
        if is_as_even and not keeps_apostrophes and _is_single_quoted(sample, single):
            return single
        escaped = _with_separator(sample, Dialect("", '"', True), separator)
        if _even_rows(sample, escaped) > _even_rows(sample, usual):
            return escaped
    is_from_r = row_names_header(usual.first_rows(sample), sample, usual.separator) is not None
    return usual._replace(has_escapes=is_from_r, has_stray_quotes=usual.separator == "\t")


def is_one_column(sample: list[str], names: Sequence[str]) -> bool:
    """Whether the first line is just one of the `names`; or, with none, no separator is usual."""
    lines = [line.strip().strip('"').casefold() for line in sample if line.strip()]
    if any(name.casefold() in lines[:1] for name in names):
        return True
    counts = (sum(separator in line for line in lines) for separator in _SEPARATORS.strip(" "))
    return not names and max(counts) <= 0.8 * len(lines)


def _even_rows(sample: list[str], dialect: Dialect) -> int:
    widths = Counter(len(cells) for _, cells in dialect.first_rows(sample) if len(cells) > 1)
    return max(widths.values(), default=0)


def _is_single_quoted(sample: list[str], single: Dialect) -> bool:
    """An apostrophe that begins a cell and ends none, as in 'tis, shows that it is not."""
    gap = re.escape(single.separator)
    start, end = rf"(?:^|(?<={gap})) *", rf"(?= *(?:{gap}|\r?$))"
    whole = re.compile(rf"{start}'(?:[^'\\]|''|\\.)*+'{end}")
    marked = [at for at, line in enumerate(sample) if whole.search(line)]
    if not marked or any(re.search(f'{start}"', whole.sub("", line)) for line in sample):
        return False
    even, usual = _even_rows(sample, single), _even_rows(sample, Dialect(single.separator))
    is_common = marked[0] == 0 or 10 * len(marked) > len(sample)
    return even > usual or (even >= usual - 1 and is_common and _is_whole(sample, single))


def _is_whole(sample: list[str], dialect: Dialect) -> bool:
    """Whether no row is lost to a quote that stays open."""
    return len(dialect.first_rows(sample)) == len(Dialect(dialect.separator).first_rows(sample))


def _with_separator(sample: list[str], dialect: Dialect, given: str | None) -> Dialect:
    return dialect._replace(separator=given or _separator(sample, dialect))


def _separator(sample: list[str], dialect: Dialect) -> str:
    shares = {}
    for separator in _SEPARATORS:
        lines = (line for line in sample if not line.startswith("#"))
        rows = dialect._replace(separator=separator).first_rows(lines)
        divided = [cells for _, cells in rows if len(cells) > 1]
        if dialect.quote == "'":  # A cell that keeps its closing quote was cut out of another.
            divided = [cells for cells in divided if not any(map(_is_cut_single, cells))]
        widths = Counter(len(cells) for cells in divided if not any(map(_CUT.search, cells)))
        shares[separator] = max(widths.values(), default=0) / max(len(rows), 1)
        if separator != " ":
            continue
        last = rows[-1].cells if rows else []
        # Spaces are often part of a cell, unless what lies between them is numbers.
        if sum(bool(readings(cell)) and cell[-1] != "," for cell in last) < max(2, len(last) - 1):
            shares[" "] /= 100
        elif _has_tabbed_header(sample):
            shares[" "] = 0  # They only divide the words of a title, or of a name.
        elif shares[" "] >= max(shares.values()) and not re.search("[\t;|]|, ", sample[-1]):
            return " "
    best = max(shares.values(), default=0)
    # Titles excuse some uneven lines, unless a separator leaves none.
    enough = (key for key, share in shares.items() if share == 1 or 0.8 * best < share <= best < 1)
    return next(enough, ",")


def _has_tabbed_header(sample: list[str]) -> bool:
    """Whether tabs divide a line of words, and the last line has as many cells and no spaces."""
    last = sample[-1].strip()
    names = next((line.strip().split("\t") for line in sample if "\t" in line.strip()), [])
    return " " not in last and len(names) == last.count("\t") + 1 and all(map(is_word, names))


def _is_cut_single(cell: str) -> bool:
    return bool(re.search(r"[\t;|, ]'[^']*$", cell))


def row_names_header(rows: list[Row], sample: list[str], separator: str) -> int | None:
    """The place among the rows of a header from R's write.table, which has no cell for the names
    of the rows. None if there is no such header."""
    width = len(rows[-1].cells) if rows else 0
    at = next((at for at, row in enumerate(rows) if len(row.cells) == width), 0)
    if width < 3 or not 0 < at < 30 or any(len(row.cells) != width for row in rows[at:]):
        return None
    head, body = rows[at - 1], rows[at:]
    names = [row.cells[0] for row in body]
    is_short = len(head.cells) == head.filled == width - 1 and not head.cells[0].startswith("#")
    if not (is_short and len(set(names)) == len(names) and any(row.cells[-1] for row in body)):
        return None
    if all(sample[row.line - 1].startswith('"') for row in (head, body[0], body[-1])):
        return at - 1
    # Without quotes, it might be a title above a header, or decimal commas among separators.
    is_title = all(map(is_word, filter(None, body[0].cells)))
    are_names = all(map(is_word, names)) or (separator != "," and all(map(str.isdecimal, names)))
    return at - 1 if are_names and all(map(is_word, head.cells)) and not is_title else None
