"""The `Backend` of Dask's arrays and frames: as rows to train on, and as rows to predict lazily.

Dask may be installed without its package `distributed`, so that is imported only where it is used.
"""

import importlib.util
import itertools
import warnings
from collections.abc import Callable
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed

from maxmargin._core.errors import InputError
from maxmargin._core.parameters import Settings
from maxmargin.backends.dask.loading import collections_in, in_place_of, joined, parts_of, unwrapped
from maxmargin.backends.dask.loading import computed as computed


def for_training(settings: Settings, X: Any, *by_row: Any) -> list[Any]:
    """X on the workers of the active client. Without one, or if need be, loaded here."""
    if (client := _active_client()) and not isinstance(X, Delayed):
        if not (obstacle := settings.cluster_obstacle()):
            return sharded(client, X, *by_row)
        warnings.warn(f"{obstacle}, so all of X is loaded into this process.", stacklevel=2)
    return computed(X, *by_row)


def is_lazy(X: Any) -> bool:
    return not isinstance(X, Delayed) and bool(importlib.util.find_spec("distributed"))


def apply(method: Callable[[Any, Any], Any], estimator: Any, X: Any) -> Any:
    if not is_lazy(X):
        return method(estimator, *computed(X))
    model = object.__new__(type(estimator))  # A later fit must not change the result.
    model.__dict__ = dict(vars(estimator))
    return _lazily(model, method.__name__, unwrapped(X))


def _active_client() -> Any:
    try:
        from distributed import get_client

        return get_client()
    except (ImportError, ValueError):
        return None


def _row_chunks(X: Any) -> Any:
    if X.ndim != 2 or not X.shape[1]:
        raise InputError(f"X must be rows × features; got a Dask collection of shape {X.shape}.")
    return X if hasattr(X, "columns") or X.numblocks[1] == 1 else X.rechunk({1: -1})


def sharded(client: Any, X: Any, *by_row: Any) -> list[Any]:
    """X on the workers, and the rest loaded here, from one computation."""
    from maxmargin.backends.dask.shard import checked_matrix
    from maxmargin.backends.dask.sharded import explained, spread

    collections = [_row_chunks(unwrapped(X)), *collections_in(by_row)]
    parts = parts_of(collections)
    futures = iter(client.compute([*itertools.chain(*parts)]))
    chunks, *others = ([*itertools.islice(futures, len(each))] for each in parts)
    checked = client.map(checked_matrix, chunks, pure=False)
    with explained():
        loaded = map(joined, collections[1:], client.gather(others))
    del futures, chunks, others  # Dask frees their results once no future is left.
    return in_place_of([X, *by_row], collections, [spread(client, checked), *loaded])


class _Method:
    """A model's method, by name. It is no tuple, so that Dask does not search it."""

    def __init__(self, model: Any, name: str, row: Any) -> None:
        """One row shows the result's type, and whatever is wrong with the model or the columns."""
        self.model, self.name = model, name
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*not seen in training")  # The row is made up.
            self.empty = getattr(model, name)(row)[:0]


def _apply(chunk: Any, method: _Method) -> Any:
    if hasattr(chunk, "to_scipy_sparse"):
        chunk = chunk.to_scipy_sparse()
    return getattr(method.model, method.name)(chunk) if chunk.shape[0] else method.empty


def _apply_to_frame(frame: Any, method: _Method) -> Any:
    import pandas as pd

    values = _apply(frame, method)
    return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, index=frame.index)


def _lazily(model: Any, name: str, X: Any) -> Any:
    """The model's method of X: an array; or for a frame, a series or frame on its index."""
    X = _row_chunks(X)
    if hasattr(X, "columns"):
        from dask.dataframe.utils import make_meta, meta_nonempty

        no_rows = make_meta(X)
        method = _Method(model, name, meta_nonempty(no_rows).iloc[:1])
        shared = dask.delayed(method, traverse=False, pure=False)
        return X.map_partitions(_apply_to_frame, shared, meta=_apply_to_frame(no_rows, method))
    method = _Method(model, name, np.ones((1, X.shape[1])))
    shared, empty = dask.delayed(method, traverse=False, pure=False), method.empty
    axes: dict[str, Any] = {"drop_axis": 1} if empty.ndim == 1 else {}
    chunks = (X.chunks[0], *((size,) for size in empty.shape[1:]))
    return X.map_blocks(_apply, shared, chunks=chunks, dtype=empty.dtype, meta=empty, **axes)
