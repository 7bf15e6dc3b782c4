"""A division of space into cells: a tree of k-means centres (Lloyd, 1982; Nistér and Stewénius,
2006), in which a beam search finds a row's two nearest leaves."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from maxmargin._core.archive import Arrays, Checked, require
from maxmargin._core.rows import Floats, Indices, Matrix
from maxmargin._core.threads import ThreadPool, single_threaded_blas

_MOST_COLUMNS = 2048
_MOST_CHILDREN = 320
_MOST_LEVELS = 12
_OVERSIZE = 1.75  # times the size aimed at, from which a leaf is split
_LLOYD_STEPS = 8
_CHUNK_VALUES = 2**18  # of the distances, or of the rows, that are held at a time


@dataclass(frozen=True, eq=False)
class Partition:
    """Node 0 is the root, and nodes are numbered level by level. The leaves are the cells."""

    columns: Indices
    """The features in which distances are measured, in increasing order."""
    centres: Floats
    """Nodes × columns."""
    children: Indices
    """Those of node i are ``range(children[i], children[i + 1])``."""

    @classmethod
    def of(cls, sample: Matrix, size: float, rng: np.random.Generator) -> Self:
        """With about `size` of the sample's rows nearest to each leaf."""
        columns = _widest_columns(sample)
        sample = _projected(sample, columns)
        root = np.asarray(sample.mean(axis=0, dtype=np.float64)).reshape(1, -1)
        tree, first = cls(columns, root, np.array([1, 1])), 0
        with single_threaded_blas():
            for _ in range(_MOST_LEVELS):
                nodes, grown = len(tree.centres), dict[int, Floats]()
                for node, rows in grouped(tree._search(sample)[0]):
                    if node >= first and len(rows) > _OVERSIZE * size:
                        centres = _k_means(sample[rows], _branches(len(rows) / size), rng)
                        grown |= {node: centres} if len(centres) > 1 else {}
                if not grown:
                    break
                tree, first = tree._with_children(grown), nodes
        return tree

    def _with_children(self, grown: dict[int, Floats]) -> Self:
        centres = np.concatenate([self.centres, *grown.values()])
        counts = np.zeros(len(centres), np.int64)
        counts[: len(self.centres)] = np.diff(self.children)
        counts[[*grown]] = [*map(len, grown.values())]
        return type(self)(self.columns, centres, np.append(1, 1 + counts.cumsum()))

    @cached_property
    def _cell_of(self) -> Any:
        return (np.cumsum(np.diff(self.children) == 0) - 1).astype(np.int32)

    @property
    def cells(self) -> int:
        return int(self._cell_of[-1]) + 1

    def nearest(self, X: Matrix, pool: ThreadPool, rows: Indices | None = None) -> Any:
        """Rows × 2: each row's own cell, and the next nearest. With one cell, they are the same."""
        total = X.shape[0] if rows is None else len(rows)
        out = np.empty((total, 2), np.int32)
        # A chunk is long enough that each node of the second level gets many of its rows.
        step = int(np.clip(4 * _CHUNK_VALUES // max(X.size // X.shape[0], 1), 1024, 2**16))

        def search(at: int) -> None:
            part = X[at : at + step] if rows is None else X[rows[at : at + step]]
            out[at : at + step] = self._cell_of[self._search(_projected(part, self.columns))].T

        with single_threaded_blas():
            pool.map(search, range(0, total, step))
        return out

    def _search(self, X: Matrix) -> Indices:
        """2 × rows. At each level, the two nearest nodes give way to the two nearest of their
        children. A leaf stands for itself."""
        is_inner, everyone = np.diff(self.children) > 0, np.arange(X.shape[0])
        if not is_inner[0]:
            return np.zeros((2, len(everyone)), np.int64)
        nodes, distances = self._nearest_children(X, 0)
        while is_inner[nodes].any():
            candidates = np.concatenate([nodes, nodes])
            lengths = np.concatenate([distances, np.full(distances.shape, np.inf)])
            for beam in range(2):
                for node, rows in grouped(nodes[beam]):
                    if is_inner[node]:
                        found = self._nearest_children(X[rows], node)
                        candidates[beam::2, rows], lengths[beam::2, rows] = found
            best, distances = _two_least(np.ascontiguousarray(lengths.T))
            nodes = candidates[best, everyone]
        return nodes

    def _nearest_children(self, X: Matrix, node: int) -> tuple[Indices, Floats]:
        first, end = self.children[node : node + 2]
        places, distances = _two_nearest(X, self.centres[first:end], self.centres[0])
        return first + places, distances

    def store(self, arrays: Arrays) -> None:
        arrays |= {f"cells.{name}": getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def restore(cls, arrays: Checked, features: int) -> Self:
        columns = arrays.integers("cells.columns", None, features)
        require((np.diff(columns) > 0).all(), "its cells' columns are out of order")
        centres = arrays.floats("cells.centres", None, len(columns)).astype(np.float64)
        children = arrays.integers("cells.children", len(centres) + 1)
        counts, nodes = np.diff(children), np.arange(len(centres))
        is_tree = (
            children[0] == 1 and children[-1] == len(centres) and (children[:-1] > nodes).all()
        )
        require(is_tree and ((counts == 0) | (counts > 1)).all(), "its centres do not form a tree")
        return cls(columns, centres, children)


def grouped(numbers: Any) -> Iterator[tuple[int, Indices]]:
    """Each number that occurs, and its places in increasing order."""
    sizes = np.bincount(numbers)
    short = numbers.astype(np.uint16) if len(sizes) <= 2**16 else numbers  # for a radix sort
    order, ends = np.argsort(short, kind="stable"), sizes.cumsum()
    for number in np.flatnonzero(sizes).tolist():
        yield number, order[ends[number] - sizes[number] : ends[number]]


def _branches(leaves: float) -> int:
    """The children of a node that is to have so many leaves, in as few levels as will do."""
    levels = math.ceil(math.log(leaves) / math.log(_MOST_CHILDREN))
    return max(2, round(leaves ** (1 / levels)))


def _widest_columns(X: Matrix) -> Indices:
    """Those of greatest variance."""
    if X.shape[1] <= _MOST_COLUMNS:
        return np.arange(X.shape[1])
    if sp.issparse(X):  # Only the columns in use, as there may be billions.
        used, places = np.unique(X.indices, return_inverse=True)
        spreads = np.bincount(places, X.data**2) - np.bincount(places, X.data) ** 2 / X.shape[0]
    else:
        used, spreads = np.arange(X.shape[1]), X[:: 1 + len(X) // 512].var(axis=0)
    return np.sort(used[np.argsort(-spreads, kind="stable")[:_MOST_COLUMNS]]).astype(np.int64)


def _projected(X: Matrix, columns: Indices) -> Matrix:
    if len(columns) == X.shape[1]:
        return X
    if not sp.issparse(X):
        return X[:, columns]
    places = columns.searchsorted(X.indices)  # SciPy would take memory for every column of X.
    kept = np.append(columns, -1)[places] == X.indices
    indptr = np.append(0, kept.cumsum())[X.indptr]
    return sp.csr_array((X.data[kept], places[kept], indptr), (X.shape[0], len(columns)))


def _k_means(X: Matrix, count: int, rng: np.random.Generator) -> Floats:
    """Up to `count` distinct centres, each the mean of some rows."""
    X = X[np.sort(rng.choice(X.shape[0], min(X.shape[0], 128 * count), replace=False))]
    rows, origin = X.shape[0], np.asarray(X.mean(axis=0, dtype=np.float64)).ravel()
    starts = _dense(X[rng.choice(rows, min(rows, 4 * count), replace=False)])
    distinct = {row.tobytes(): at for at, row in enumerate(starts)}
    centres = starts[[*distinct.values()][:count]]
    if len(centres) == 1:  # Most rows are the same. Any others may be told from those.
        centres = np.vstack([centres, origin])
    for _ in range(_LLOYD_STEPS):
        if len(centres) < 2:
            break
        _, nearest = np.unique(_two_nearest(X, centres, origin)[0][0], return_inverse=True)
        shares = 1 / np.bincount(nearest)[nearest]
        centres = _dense(sp.csr_array((shares, (nearest, np.arange(rows)))) @ X)
    return centres


def _two_nearest(X: Matrix, centres: Floats, origin: Floats) -> tuple[Indices, Floats]:
    """Twice 2 × rows: the centres' places, and ‖x − centre‖² − ‖x − origin‖². An origin amid the
    rows keeps an offset in the data from swamping the differences."""
    places, distances = np.empty((2, X.shape[0]), np.int64), np.empty((2, X.shape[0]))
    step = max(_CHUNK_VALUES // 2 // len(centres), 256)
    with np.errstate(over="ignore", invalid="ignore"):
        directions = np.ascontiguousarray(-2 * (centres - origin).T)
        constants = np.square(directions).sum(axis=0) / 4 - origin @ directions
        for at in range(0, X.shape[0], step):
            table = (X if step >= X.shape[0] else X[at : at + step]) @ directions
            table += constants
            places[:, at : at + step], distances[:, at : at + step] = _two_least(table)
    return places, distances


def _two_least(table: Floats) -> tuple[Indices, Floats]:
    """Of each row of the table, which is spoilt: the places, and the values."""
    rows, first = np.arange(len(table)), table.argmin(axis=1)
    least = table[rows, first]
    table[rows, first] = np.inf
    second = table.argmin(axis=1)
    return np.array([first, second]), np.array([least, table[rows, second]])


def _dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if sp.issparse(matrix) else matrix, np.float64)
