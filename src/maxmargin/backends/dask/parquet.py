"""Parquet files, of which each worker reads its own columns, and then its own groups of rows."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from distributed import Client

from maxmargin._core.rows import Indices, Matrix
from maxmargin.backends.dask.sharded import explained, spread
from maxmargin.io.data import arrays, dataset, summaries
from maxmargin.io.data.columns import Learnt, learn_column
from maxmargin.io.data.dataset import ColumnUse, Dataset, Roles
from maxmargin.io.data.folders import File, parquet_files
from maxmargin.io.data.preparation import Preparation, Say, filled
from maxmargin.io.data.table import Table


class _Layout(NamedTuple):
    name: str
    names: list[str]
    groups: list[tuple[File, int, int]]
    """As `parquet_layout` gives them."""
    frame_index: list[str]

    @property
    def outline(self) -> Table:
        names = [title.strip() for title in self.names]
        places = [place for place, title in enumerate(self.names) if title in self.frame_index]
        return Table(self.name, names, [], np.arange(0), named_index=places)

    def column(self, place: int, rows: Any = slice(None)) -> Table:
        """The table, with the cells of one column standing for all."""
        one = arrays.read_parquet_part(self.name, self.groups, [self.names[place]]).take(rows)
        names, index = self.outline.names, self.outline.named_index
        return replace(one, names=names, columns=one.columns * len(names), named_index=index)


def read(client: Client, path: str, say: Say, use: ColumnUse, day_first: bool | None) -> Dataset:
    """Medians and categories are of whole columns, so workers first read a column each."""
    files = parquet_files(path)
    layout = _Layout(
        path, *arrays.parquet_layout(path, files), arrays.parquet_index(path, files[0])
    )
    roles = Roles.of(layout.outline, use)
    y, present = None, np.ones(sum(rows for _, _, rows in layout.groups), bool)
    with explained():
        left_out, notes = client.submit(_summaries, layout, pure=False).result()
    for message in notes:
        say(message)
    present[left_out] = False
    table = layout.column(roles.label or 0, present)
    if roles.label is not None:
        y, has_label = dataset.table_labels(table, roles, say, use.labelled)
        if use.labelled:
            y, present[present.copy()] = y[has_label], has_label
    # A large keyword of `map` gets its own name as a key, which all clients of a cluster share.
    learn = partial(_learn, layout, np.packbits(present), roles, day_first)
    with explained():
        learnt = client.gather(client.map(learn, roles.features, pure=False))
    steps = dataset.preparation_of(layout.outline, learnt, roles.label, say)

    chunks, first = [], 0
    pieces = max(len(client.nthreads()) // len(layout.groups), 1)
    for group in layout.groups:
        own = layout._replace(groups=[group])
        for rows in np.array_split(np.flatnonzero(present[first : first + group[2]]), pieces):
            chunks.append(client.submit(_encode, own, first, rows, steps, pure=False))
        first += group[2]
    return Dataset(spread(client, chunks), y, table, steps)


def _summaries(layout: _Layout) -> tuple[list[int], list[str]]:
    """The rows of totals, and the notes on them."""
    notes: list[str] = []
    groups = [group for group in layout.groups if group[2]]
    sizes = np.cumsum([rows for _, _, rows in reversed(groups)])
    last = groups[1:][-1 - np.searchsorted(sizes, summaries.LAST_ROWS) :]
    ends = summaries.ends_of(arrays.read_parquet_part(layout.name, groups[:1] + last, layout.names))
    ends.named_index = layout.outline.named_index
    return summaries.summary_rows(ends, layout.column, notes.append), notes


def _learn(layout: _Layout, kept: Any, roles: Roles, day_first: bool | None, place: int) -> Learnt:
    """`kept` has a bit for each row."""
    table = layout.column(place, np.flatnonzero(np.unpackbits(kept)))
    table.day_first = day_first
    learnt = learn_column(table, place, roles.reading(place))
    if learnt.column and learnt.column.is_number:
        filled(table, place, learnt.column.fill, learnt.notes.append)
    return learnt


def _encode(layout: _Layout, first: int, rows: Indices, steps: Preparation) -> Matrix:
    if not len(rows):
        return np.empty((0, 0))
    names = [layout.names[column.place] for column in steps.columns]
    table = arrays.read_parquet_part(layout.name, layout.groups, names)
    table.lines += first
    return steps.encode(table.take(rows), list(range(len(names))), lambda message: None)
