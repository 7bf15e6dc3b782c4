"""A real cluster of two processes on loopback, and awkward ways to divide rows."""

import logging

import dask.array as da
import numpy as np
import scipy.sparse as sp
from distributed import Client, LocalCluster


def local_client():
    """It is not the default client until it is entered."""
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False}, silence_logs=logging.CRITICAL,
    )  # fmt: skip
    return cluster, Client(cluster, set_as_default=False)


def chunked(X, sparse=False):
    """Uneven chunks, of which one is empty."""
    edges = [0, len(X) // 10, len(X) // 10, len(X) // 2 + 7, len(X) - 1, len(X)]
    whole = da.from_array(X, chunks=(tuple(np.diff(edges).tolist()), -1))
    return whole.map_blocks(sp.csr_matrix, meta=sp.csr_matrix((0, 0))) if sparse else whole


def by_class(X, y):
    """Most chunks then hold one class."""
    order = np.argsort(y, kind="stable")
    return X[order], y[order]
