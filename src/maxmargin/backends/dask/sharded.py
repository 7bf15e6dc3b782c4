"""A matrix in one shard for each worker. The client holds only where each row is."""

import contextlib
import itertools
import queue
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

import numpy as np
import scipy.sparse as sp
from distributed import Client, KilledWorker

from maxmargin._core.backend import RemoteRows
from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices, Matrix, stacked, stored_bytes
from maxmargin._core.threads import ThreadPool
from maxmargin.backends.dask import shard
from maxmargin.backends.dask.design import RemoteDesign
from maxmargin.backends.dask.gram import RemotePlan
from maxmargin.backends.dask.selection import MESSAGE_BYTES, Places, Selection
from maxmargin.backends.dask.shard import Call, Facts, perform

_OVERLOAD = 1.15  # times its share, beyond which a worker hands chunks to another


@contextlib.contextmanager
def explained() -> Iterator[None]:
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
    homes = _homes(
        [holders.get(chunk.key, ()) for chunk in chunks], [size[2] for size in sizes], client
    )
    workers = sorted(set(homes))
    shards = [
        client.submit(
            shard.joined,
            *itertools.compress(chunks, (home == worker for home in homes)),
            **_on(worker),
        )
        for worker in workers
    ]
    places = Places([size[0] for size in sizes], [workers.index(home) for home in homes])
    return Sharded(client, shards, places)


def _measure(chunk: Matrix) -> tuple[int, int, int]:
    return chunk.shape[0], chunk.shape[1], stored_bytes(chunk) + chunk.shape[0]


def _homes(holders: list[Any], sizes: list[int], client: Client) -> list[str]:
    loads = dict.fromkeys(_workers(client), 0)
    homes, share = [""] * len(sizes), _OVERLOAD * sum(sizes) / len(loads)
    for at in np.argsort(sizes, kind="stable")[::-1]:
        staying = [
            w for w in holders[at] if w in loads and loads[w] + sizes[at] <= max(share, sizes[at])
        ]
        homes[at] = min(staying or loads, key=loads.__getitem__)
        loads[homes[at]] += sizes[at]
    return homes


def _workers(client: Client) -> dict[str, int]:
    while not (workers := client.nthreads()):
        client.wait_for_workers(1)
    return dict(workers)


def _on(worker: str) -> dict[str, Any]:
    return {"workers": [worker], "allow_other_workers": True, "pure": False}


class Sharded(RemoteRows):
    def __init__(self, client: Client, shards: list[Any], places: Places) -> None:
        self.client, self._shards, self.places = client, shards, places
        with explained():
            self._facts: list[Facts] = client.gather(client.map(shard.facts_of, shards, pure=False))
        self.shape = (places.rows, self._facts[0].width)
        self.size = sum(facts.size for facts in self._facts)
        self.is_dense = all(facts.is_dense for facts in self._facts)
        self.everyone = Selection(places, None)
        workers = _workers(client)
        self.threads = sum(workers.values())
        self._wholes: dict[str, Any] = {}
        self._free: queue.SimpleQueue[str] = queue.SimpleQueue()
        for turn, (worker, threads) in itertools.product(
            range(max(workers.values())), workers.items()
        ):
            if turn < threads:
                self._free.put(worker)

    @property
    def rows_in_a_message(self) -> int:
        return max(
            64, int(MESSAGE_BYTES * self.shape[0] / (sum(facts.bytes for facts in self._facts) + 1))
        )

    def ask(self, function: Callable[..., Any], arguments: dict[int, Any]) -> list[Any]:
        """``function(shard, *arguments[k])`` on each shard k that has arguments, at once."""
        with explained():
            return list(self.client.gather(self._post(function, arguments)))

    def _post(self, function: Callable[..., Any], arguments: dict[int, Any]) -> list[Any]:
        calls = [Call(self._facts[k].checksum, function, *own) for k, own in arguments.items()]
        shards = [self._shards[k] for k in arguments]
        # Keys of one name form a group that grows while calls overlap. Dask takes a large group
        # with few inputs for the root of a graph, runs it anywhere, and copies the shard there.
        group = f"maxmargin_{function.__name__.strip('_')}-{uuid.uuid4().hex}"
        keys = [(group, k) for k in arguments]
        return list(self.client.map(perform, shards, calls, key=keys)) if calls else []

    def _everywhere(self, *arguments: Any) -> dict[int, Any]:
        return dict.fromkeys(range(len(self._shards)), arguments)

    def each(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self.ask(shard.of_matrix, self._everywhere(function, *arguments))

    def by_row(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.everyone.merged(self.each(function, *arguments))

    def changed(self, function: Callable[..., Any], *arguments: Any) -> "Sharded":
        shards = self._post(shard.remade, self._everywhere(function, *arguments))
        return Sharded(self.client, shards, self.places)

    def __sub__(self, centre: Floats) -> "Sharded":
        return self.changed(np.subtract, centre)

    def __getitem__(self, rows: Any) -> Matrix:
        rows, step = np.asarray(rows, np.int64), self.rows_in_a_message
        if not len(rows):
            return self.ask(shard.taken, {0: (rows,)})[0]
        parts = (self._fetch(rows[at : at + step]) for at in range(0, len(rows), step))
        if not self.is_dense or len(rows) <= step:
            return stacked(list(parts))
        first = next(parts)  # A model's support vectors may be many: hold them only once.
        out = np.empty((len(rows), self.shape[1]), first.dtype)
        for at, part in zip(
            range(0, len(rows), step), itertools.chain([first], parts), strict=True
        ):
            out[at : at + step] = part
        return out

    def _fetch(self, rows: Indices) -> Matrix:
        order, local = self.places.sort(rows)
        X = stacked(self.ask(shard.taken, {k: (own,) for k, own in local.items()}))
        return (X if self.is_dense else sp.csr_array(X))[np.argsort(order)]

    def run(
        self, pool: ThreadPool, rows: Any, function: Callable[..., Any], *arguments: Any
    ) -> Any:
        worker = self._free.get()
        try:
            if rows is not None:
                X = self._assembled(rows, worker)
            elif (X := self._wholes.get(worker)) is None:
                X = self._wholes.setdefault(
                    worker, self._assembled(np.arange(self.shape[0]), worker)
                )
            call = Call(0, shard.of_matrix, function, *arguments)
            future = self.client.submit(perform, X, call, **_on(worker))
            with explained():
                while not future.done():
                    pool.check()
                    with contextlib.suppress(TimeoutError):
                        future.exception(timeout=0.5)
                return future.result()
        finally:
            self._free.put(worker)

    def _assembled(self, rows: Indices, worker: str) -> Any:
        """The rows pass from worker to worker, and not through the client."""
        order, local = self.places.sort(rows)
        parts = self._post(shard.taken, {k: (own,) for k, own in local.items()})
        return self.client.submit(_in_order, np.argsort(order), *parts, **_on(worker))

    def design(self, index: Indices, bias: float, pool: ThreadPool) -> RemoteDesign:
        return RemoteDesign(
            self, index, float(bias), self.shape[1] + 1, self.size / self.shape[0], pool
        )

    def plan(self, kernel: Any, *, centred: bool) -> RemotePlan:
        return RemotePlan(kernel, self, centred)


def _in_order(order: Indices, *parts: Matrix) -> shard.Shard:
    return shard.Shard(stacked(parts)[order], 0)
