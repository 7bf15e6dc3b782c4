"""A worker's rows, and what it does with them.

Every task is a function of a shard and its arguments alone. What a shard keeps between tasks only
saves time, so Dask can rebuild a lost one and run the task again.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from distributed import get_worker

from maxmargin._core.clock import compilation
from maxmargin._core.errors import InputError
from maxmargin._core.rows import Indices, Matrix, normal_matrix, row_hashes, stacked, stored_bytes
from maxmargin._core.threads import ThreadPool, single_threaded_blas

_KEPT = 3  # a kernel plan, and the layouts of the two subproblems that are solved at once


class Shard:
    def __init__(self, X: Matrix, checksum: int | None = None) -> None:
        self.X = X
        if checksum is None:
            places = np.arange(1, 2 * X.shape[0], 2, dtype=np.uint64)
            checksum = int((row_hashes(X) * places).sum())
        self.checksum = checksum
        self._kept: dict[Any, Any] = {}
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (self.X, self.checksum)

    def __sizeof__(self) -> int:
        return stored_bytes(self.X)

    def kept(self, key: Any, make: Callable[[], Any], version: Any = None) -> Any:
        """The latest version of each of the last few keys is kept."""
        with self._lock:
            entry = self._kept.pop(key, None)
            entry = entry if entry and entry[0] == version else None
            for stale in list(self._kept)[: max(len(self._kept) + 1 - _KEPT, 0)]:
                del self._kept[stale]
            self._kept[key] = entry = entry or (version, make())
            return entry[1]

    def rows(self, chosen: bytes | None) -> Indices:
        """`chosen` has a bit for each row; None is all."""
        if chosen is None:
            return np.arange(self.X.shape[0])
        return np.flatnonzero(np.unpackbits(np.frombuffer(chosen, np.uint8)))


class Call:
    """A function of a shard. It is no tuple, so that Dask does not search its arguments."""

    def __init__(self, checksum: int, function: Callable[..., Any], *arguments: Any) -> None:
        self.checksum, self.function, self.arguments = checksum, function, arguments


def perform(shard: Shard, call: Call) -> Any:
    if shard.checksum != call.checksum:
        raise InputError(
            "A worker was lost, and its part of X came out differently when it was computed "
            "again. Write X to files, and read it from those."
        )
    return call.function(shard, *call.arguments)


def timed(shard: Shard, call: Call) -> tuple[Any, float]:
    """Also the seconds that the worker spent on compilation meanwhile."""
    before = compilation.seconds
    return perform(shard, call), compilation.seconds - before


@contextmanager
def worker_pool() -> Iterator[ThreadPool]:
    """As many threads as the worker has."""
    with ThreadPool(get_worker().state.nthreads) as pool, single_threaded_blas():
        yield pool


class ShardInfo(NamedTuple):
    width: int
    size: int
    bytes: int
    is_dense: bool
    checksum: int


def info_of(shard: Shard) -> ShardInfo:
    X = shard.X
    return ShardInfo(X.shape[1], X.size, stored_bytes(X), not sp.issparse(X), shard.checksum)


def checked_matrix(chunk: Any) -> Matrix:
    """A chunk of an array or of a frame."""
    if hasattr(chunk, "to_scipy_sparse"):  # One of pydata/sparse.
        chunk = chunk.to_scipy_sparse()
    try:
        if hasattr(chunk, "columns"):
            is_single = all(kind == np.float32 for kind in chunk.dtypes)
            chunk = chunk.to_numpy(np.float32 if is_single else np.float64, na_value=np.nan)
        if chunk.dtype.kind == "c":
            raise ValueError("they are complex")
        X = normal_matrix(chunk)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must hold real numbers: {error}") from error
    if not np.isfinite(X.data if sp.issparse(X) else X).all():
        raise InputError("X contains NaN or infinity.")
    return X


def joined(*chunks: Matrix) -> Shard:
    return Shard(stacked(chunks))


def of_matrix(shard: Shard, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(shard.X, *arguments)


def transformed(shard: Shard, function: Callable[..., Any], *arguments: Any) -> Shard:
    return Shard(normal_matrix(function(shard.X, *arguments)))


def taken(shard: Shard, rows: Indices) -> Matrix:
    return shard.X[rows]
