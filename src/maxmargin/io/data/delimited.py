"""CSV and its kin."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from maxmargin.io.data.dialect import dialect_of, is_one_column, row_names_header
from maxmargin.io.data.grid import SAMPLE, tables_of
from maxmargin.io.data.header import Known, Row
from maxmargin.io.data.spelling import unescaped
from maxmargin.io.data.table import Layout as Layout
from maxmargin.io.data.table import Table, joined
from maxmargin.io.streams import Source


def read_table(source: Source, layout: Layout, known: Known | None = None) -> Table:
    return joined(read_delimited(source, layout, known or Known()))


def read_delimited(source: Source, layout: Layout, known: Known) -> Iterator[Table]:
    """Part by part."""
    name, lines = source.name, source.lines()
    sample = list(itertools.islice(lines, SAMPLE))
    separator = layout.separator
    if sample and (declared := re.fullmatch(r'"?sep=(.)"?\s*', sample[0])):  # Excel's
        separator, sample[0] = separator or declared[1], "\n"
    header = layout.header
    if known.is_one_phrase and not separator and is_one_column(sample, known.names):
        separator, header = "\t", bool(known.names) if header is None else header
    dialect = dialect_of(sample, separator, known.has_quotes)
    separator, rows = dialect.separator, dialect.rows(name, itertools.chain(sample, lines))
    at = row_names_header(dialect.first_rows(sample), sample, separator)
    is_from_r = at is not None and header is not False
    if is_from_r:
        line, cells = next(itertools.islice(rows, at, None))
        rows, header = itertools.chain([Row(line, ["", *cells])], rows), True
    for table in tables_of(name, rows, header, known, separator):
        for column in table.columns:
            if is_from_r:
                column[column == "NA"] = ""
            if (is_marked := np.strings.startswith(column, "'")).any():
                column[is_marked] = list(map(unescaped, column[is_marked].tolist()))
        yield replace(
            table, names=list(map(unescaped, table.names)), decimal=layout.decimal,
            likely_decimal=None if separator == ";" else ".",
            trained_decimal=known.decimal if separator == known.separator else None,
        )  # fmt: skip
