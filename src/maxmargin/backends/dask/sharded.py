"""The `ClusterRows` of Dask: a matrix in one shard for each worker.

The client holds only where each row is.
"""

import contextlib
import itertools
import queue
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from distributed import Client, KilledWorker

from maxmargin._core.backend import ClusterRows
from maxmargin._core.clock import compilation
from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices, Matrix, stacked, stored_bytes
from maxmargin._core.threads import ThreadPool
from maxmargin.backends.dask import shard
from maxmargin.backends.dask.design import RemoteDesign
from maxmargin.backends.dask.gram import RemotePlan
from maxmargin.backends.dask.shard import Call, perform, timed

_MESSAGE_BYTES = 8 * 2**20
"""Of the rows that pass through the client at a time."""
_OVERLOAD = 1.15  # times its share, beyond which a worker hands chunks to another


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Turn Dask's errors about lost data and dying workers into advice."""
    try:
        yield
    except CancelledError as error:
        raise InputError(
            "A part of X is lost, and Dask cannot compute it again: it was scattered to a worker "
            "that died, or the client was closed. Build X from files, and give a checkpoint."
        ) from error
    except KilledWorker as error:
        raise InputError(
            "Workers keep dying on one task, perhaps for lack of memory. Each needs about four "
            "times its share of X."
        ) from error


def spread(client: Client, chunks: Sequence[Any]) -> "Sharded":
    """From futures of checked matrices. They stay on their workers, unless one has too many."""
    with explained():
        sizes = client.gather(client.map(_measure, chunks, pure=False))
    if len({width for rows, width, _ in sizes if rows}) != 1:
        raise InputError("X needs rows, and the same number of features in every chunk.")
    filled = [at for at, size in enumerate(sizes) if size[0]]
    chunks, sizes = [chunks[at] for at in filled], [sizes[at] for at in filled]
    holders = client.who_has(chunks)
    held_by = [holders.get(chunk.key, ()) for chunk in chunks]
    homes = _homes(held_by, [size[2] for size in sizes], client)
    workers, shards = sorted(set(homes)), []
    for worker in workers:
        own = [chunk for chunk, home in zip(chunks, homes, strict=True) if home == worker]
        shards.append(client.submit(shard.joined, *own, **_on(worker)))
    places = Places([size[0] for size in sizes], [workers.index(home) for home in homes])
    return Sharded(client, shards, places)


def _measure(chunk: Matrix) -> tuple[int, int, int]:
    return chunk.shape[0], chunk.shape[1], stored_bytes(chunk) + chunk.shape[0]


def _homes(holders: list[Any], sizes: list[int], client: Client) -> list[str]:
    """The worker for each chunk, taking the largest chunks first."""
    loads = dict.fromkeys(workers_of(client), 0)
    homes, share = [""] * len(sizes), _OVERLOAD * sum(sizes) / len(loads)
    for at in np.argsort(sizes, kind="stable")[::-1]:
        most = max(share, sizes[at])
        staying = [w for w in holders[at] if w in loads and loads[w] + sizes[at] <= most]
        homes[at] = min(staying or loads, key=loads.__getitem__)
        loads[homes[at]] += sizes[at]
    return homes


def workers_of(client: Client) -> dict[str, int]:
    """The threads of each, once there is one. An adaptive cluster starts one only for a task."""
    while not (workers := client.nthreads()):
        client.submit(int, pure=False).result()
    return dict(workers)


def _on(worker: str) -> dict[str, Any]:
    return {"workers": [worker], "allow_other_workers": True, "pure": False}


class Places:
    """From the numbers of rows to their places in the shards. A shard is its chunks, in order."""

    def __init__(self, sizes: list[int], homes: list[int]) -> None:
        self._ends, self._homes = np.cumsum(sizes), np.array(homes, np.int16)
        self.rows, self.counts = int(self._ends[-1]), np.zeros(max(homes) + 1, np.int64)
        self._shifts = np.empty(len(sizes), np.int64)
        for at, (size, home) in enumerate(zip(sizes, homes, strict=True)):
            self.counts[home] += size
            self._shifts[at] = self.counts[home] - self._ends[at]

    def sort(self, rows: Indices) -> tuple[Indices, dict[int, Indices]]:
        """The order of the rows by shard and place, and their places in each shard that has any."""
        chunks = self._ends.searchsorted(rows, "right")
        homes, local = self._homes[chunks], rows + self._shifts[chunks]
        order = np.argsort(homes * np.int64(self.rows) + local, kind="stable")
        sizes = np.bincount(homes, minlength=len(self.counts))
        parts = np.split(local[order], sizes.cumsum()[:-1])
        return order, {k: part for k, part in enumerate(parts) if len(part)}


class Selection:
    """Distinct rows in any order. A shard learns of its own as one bit for each."""

    def __init__(self, places: Places, rows: Indices) -> None:
        self._order, local = places.sort(rows)
        self._cuts = np.cumsum([len(own) for own in local.values()])[:-1]
        self.chosen: dict[int, bytes | None] = {}
        for k, own in local.items():
            marks = np.zeros(places.counts[k], bool)
            marks[own] = True
            self.chosen[k] = None if len(own) == len(marks) else np.packbits(marks).tobytes()

    def divided(self, values: Any) -> list[Any]:
        """A value for each row becomes an array for each shard."""
        return np.split(values[self._order], self._cuts)

    def merged(self, parts: list[Any]) -> Any:
        """The inverse of `divided`."""
        out = np.empty((len(self._order), *parts[0].shape[1:]), parts[0].dtype)
        for rows, part in zip(np.split(self._order, self._cuts), parts, strict=True):
            out[rows] = part
        return out


class _SetAside(NamedTuple):
    order: Indices
    parts: list[Any]
    """A future from each shard."""


class Sharded(ClusterRows):
    def __init__(self, client: Client, shards: list[Any], places: Places) -> None:
        self.client, self._shards, self._places = client, shards, places
        with explained():
            self._infos = client.gather(client.map(shard.info_of, shards, pure=False))
        self.shape = (places.rows, self._infos[0].width)
        self.size = sum(info.size for info in self._infos)
        self.is_dense = all(info.is_dense for info in self._infos)
        self.all_rows = Selection(places, np.arange(places.rows))
        total = sum(info.bytes for info in self._infos)
        self.rows_in_a_message = max(64, int(_MESSAGE_BYTES * places.rows / (total + 1)))
        workers = workers_of(client)
        self.threads = sum(workers.values())
        self._full_copies: dict[str, Any] = {}
        self._free: queue.SimpleQueue[str] = queue.SimpleQueue()
        for turn in range(max(workers.values())):  # An entry for each thread, taking turns.
            for worker, threads in workers.items():
                if turn < threads:
                    self._free.put(worker)

    def select(self, rows: Indices) -> Selection:
        return Selection(self._places, rows)

    def ask(self, function: Callable[..., Any], arguments: dict[int, Any]) -> list[Any]:
        """``function(shard, *arguments[k])`` on each shard k that has arguments, at once."""
        before = compilation.seconds
        with explained():
            return _answers(self.client.gather(self._submit(function, arguments, timed)), before)

    def _submit(
        self, function: Callable[..., Any], arguments: dict[int, Any], task: Any = perform
    ) -> list[Any]:
        calls = [Call(self._infos[k].checksum, function, *own) for k, own in arguments.items()]
        shards = [self._shards[k] for k in arguments]
        # Keys of one name form a group that grows while calls overlap. Dask takes a large group
        # with few inputs for the root of a graph, runs it anywhere, and copies the shard there.
        group = f"maxmargin_{function.__name__.strip('_')}-{uuid.uuid4().hex}"
        keys = [(group, k) for k in arguments]
        return list(self.client.map(task, shards, calls, key=keys)) if calls else []

    def _everywhere(self, *arguments: Any) -> dict[int, Any]:
        return dict.fromkeys(range(len(self._shards)), arguments)

    def each(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self.ask(shard.of_matrix, self._everywhere(function, *arguments))

    def by_row(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.all_rows.merged(self.each(function, *arguments))

    def changed(self, function: Callable[..., Any], *arguments: Any) -> "Sharded":
        shards = self._submit(shard.transformed, self._everywhere(function, *arguments))
        return Sharded(self.client, shards, self._places)

    def __sub__(self, centre: Floats) -> "Sharded":
        return self.changed(np.subtract, centre)

    def __getitem__(self, rows: Any) -> Matrix:
        rows, step = np.asarray(rows, np.int64), self.rows_in_a_message
        if not len(rows):
            return self.ask(shard.taken, {0: (rows,)})[0]
        starts = range(0, len(rows), step)
        parts = (self._fetch(rows[at : at + step]) for at in starts)
        if not self.is_dense or len(rows) <= step:
            return stacked(list(parts))
        first = next(parts)  # A model's support vectors may be many: hold them only once.
        out = np.empty((len(rows), self.shape[1]), first.dtype)
        for at, part in zip(starts, itertools.chain([first], parts), strict=True):
            out[at : at + step] = part
        return out

    def _fetch(self, rows: Indices) -> Matrix:
        order, local = self._places.sort(rows)
        X = stacked(self.ask(shard.taken, {k: (own,) for k, own in local.items()}))
        return (X if self.is_dense else sp.csr_array(X))[np.argsort(order)]

    def run(
        self, pool: ThreadPool, rows: Any, function: Callable[..., Any], *arguments: Any
    ) -> Any:
        worker = self._free.get()
        try:
            if rows is not None:
                X = self._assembled(rows, worker)
            elif (X := self._full_copies.get(worker)) is None:
                copy = self._assembled(np.arange(self.shape[0]), worker)
                X = self._full_copies.setdefault(worker, copy)
            call = Call(0, shard.of_matrix, function, *arguments)
            before = compilation.seconds
            future = self.client.submit(timed, X, call, **_on(worker))
            with explained():
                while not future.done():
                    pool.check()
                    with contextlib.suppress(TimeoutError):
                        future.exception(timeout=0.5)
                return _answers([future.result()], before)[0]
        finally:
            self._free.put(worker)

    def set_aside(self, rows: Indices) -> _SetAside:
        order, local = self._places.sort(rows)
        parts = self._submit(shard.taken, {k: (own,) for k, own in local.items()})
        return _SetAside(np.argsort(order), parts)

    def _assembled(self, rows: Indices | _SetAside, worker: str) -> Any:
        """The rows pass from worker to worker, and not through the client."""
        order, parts = rows if isinstance(rows, _SetAside) else self.set_aside(rows)
        return self.client.submit(_in_order, order, *parts, **_on(worker))

    def design(self, index: Indices, bias: float, pool: ThreadPool) -> RemoteDesign:
        rows, features = self.shape
        return RemoteDesign(self, index, float(bias), features + 1, self.size / rows, pool)

    def plan(self, kernel: Any, *, centred: bool) -> RemotePlan:
        return RemotePlan(kernel, self, centred)


def _answers(results: list[tuple[Any, float]], before: float) -> list[Any]:
    """Of `timed` tasks that ran at once. The workers' compilation counts as the client's own, which
    stood at `before` when they began."""
    compilation.advance_to(before + max((seconds for _, seconds in results), default=0.0))
    return [answer for answer, _ in results]


def _in_order(order: Indices, *parts: Matrix) -> shard.Shard:
    return shard.Shard(stacked(parts)[order], 0)
