"""Dask arrays and frames: as rows to train on, and as rows to predict lazily."""

import warnings
from collections.abc import Callable
from typing import Any

import dask
import numpy as np
from distributed import Client, get_client

from maxmargin._core.errors import InputError
from maxmargin.distributed.shard import checked_matrix
from maxmargin.distributed.sharded import Sharded, spread


def active_client() -> Client | None:
    try:
        return get_client()
    except ValueError:
        return None


def _row_chunks(X: Any) -> Any:
    if X.ndim != 2 or not X.shape[1]:
        raise InputError(f"X must be rows × features; got a Dask collection of shape {X.shape}.")
    return X if hasattr(X, "columns") or X.numblocks[1] == 1 else X.rechunk({1: -1})


def sharded(client: Client, X: Any) -> Sharded:
    parts = _row_chunks(X).to_delayed()
    chunks = client.compute(parts if isinstance(parts, list) else parts.ravel().tolist())
    return spread(client, client.map(checked_matrix, chunks, pure=False))


class _Method:
    """Of a model as it is now. It is no tuple, so that Dask does not search it."""

    def __init__(self, function: Callable[..., Any], model: Any, nothing: Any) -> None:
        self.function, self.model, self.nothing = function, model, nothing


def _apply(chunk: Any, method: _Method) -> Any:
    if hasattr(chunk, "to_scipy_sparse"):
        chunk = chunk.to_scipy_sparse()
    return method.function(method.model, chunk) if chunk.shape[0] else method.nothing


def _apply_to_frame(frame: Any, method: _Method) -> Any:
    import pandas as pd

    values = _apply(frame, method)
    return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, index=frame.index)


def lazily(function: Callable[..., Any], model: Any, X: Any) -> Any:
    """``function(model, X)``: an array; or for a frame, a series or frame on its index."""
    X = _row_chunks(X)
    # One row shows the type of the result, and whatever is wrong with the model or the columns.
    is_frame = hasattr(X, "columns")
    row = X._meta_nonempty.iloc[:1] if is_frame else np.ones((1, X.shape[1]))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*not seen in training")  # The row is made up.
        method = _Method(function, model, function(model, row)[:0])
    shared = dask.delayed(method, traverse=False, pure=False)
    if is_frame:
        return X.map_partitions(_apply_to_frame, shared, meta=_apply_to_frame(X._meta, method))
    shape, dtype = method.nothing.shape, method.nothing.dtype
    axes: dict[str, Any] = {"drop_axis": 1} if len(shape) == 1 else {}
    chunks = (X.chunks[0], *((size,) for size in shape[1:]))
    return X.map_blocks(_apply, shared, chunks=chunks, dtype=dtype, meta=method.nothing, **axes)
