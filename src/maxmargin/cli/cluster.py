"""The Dask cluster of a command."""

import contextlib
import logging
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from maxmargin import __version__
from maxmargin._core.errors import InputError
from maxmargin._core.parameters import check_n_jobs
from maxmargin._core.threads import thread_count
from maxmargin.cli.messages import say

_CONNECT_SECONDS = 10


@contextlib.contextmanager
def client_of(options: Namespace) -> Iterator[Any]:
    """None without --cluster."""
    if not options.cluster:
        yield None
        return
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        raise InputError("--cluster needs Dask: pip install 'dask[distributed]'") from None
    check_n_jobs(options.n_jobs)
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # We tell of errors ourselves.
    with contextlib.ExitStack() as stack:
        address: Any = options.cluster
        if address == "local":
            address = stack.enter_context(
                LocalCluster(
                    n_workers=thread_count(options.n_jobs), threads_per_worker=1, host="127.0.0.1",
                    dashboard_address="127.0.0.1:0", scheduler_kwargs={"dashboard": False},
                    silence_logs=logging.CRITICAL,
                )
            )  # fmt: skip
        try:
            client = stack.enter_context(Client(address, timeout=_CONNECT_SECONDS))
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
        if not client.nthreads():
            from maxmargin.backends.dask.sharded import workers_of

            say("Waiting for a worker to join the cluster.")
            workers_of(client)
        _require_same_version(client)
        yield client


def _require_same_version(client: Any) -> None:
    import importlib.metadata

    try:
        versions = set(client.run(importlib.metadata.version, "maxmargin").values())
    except importlib.metadata.PackageNotFoundError:
        versions = {"none"}
    if others := versions - {__version__}:
        raise InputError(f"Every worker needs maxmargin {__version__}; one has {others.pop()}.")
