"""Loading several Dask collections by one computation.

X and y may come from one task that shuffles or samples. Computed apart, their rows would not match.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import dask
import numpy as np
import scipy.sparse as sp
from dask.delayed import Delayed

from maxmargin._core.backend import is_dask
from maxmargin._core.rows import stacked


def computed(*values: Any) -> list[Any]:
    collections = collections_in(values)
    parts = dask.compute(*parts_of(collections))
    return in_place_of(values, collections, [*map(joined, collections, parts)])


def unwrapped(value: Any) -> Any:
    return value if hasattr(value, "to_delayed") else value.data


def collections_in(values: Sequence[Any]) -> list[Any]:
    return [unwrapped(value) for value in values if is_dask(value)]


def parts_of(collections: list[Any]) -> list[list[Any]]:
    """The delayed chunks of each. Dask's optimiser would give each collection its own copy of the
    tasks that they share."""
    return [_delayed(each, len(collections) == 1) for each in collections]


def _delayed(collection: Any, optimise: bool) -> list[Any]:
    if isinstance(collection, Delayed):
        return [collection]
    parts = collection.to_delayed(optimize_graph=optimise)
    return parts if isinstance(parts, list) else list(parts.flat)


def joined(collection: Any, parts: Sequence[Any]) -> Any:
    """What `compute` would make of these chunks."""
    if isinstance(collection, Delayed):
        return parts[0]
    keys = collection.__dask_keys__()
    if any(map(sp.issparse, parts)) and collection.numblocks[1:] == (1,):
        return stacked(parts)
    finish, arguments = collection.__dask_postcompute__()
    return finish(_nested_like(keys, iter(parts)), *arguments)


def _nested_like(keys: Any, parts: Any) -> Any:
    return [_nested_like(key, parts) for key in keys] if isinstance(keys, list) else next(parts)


def in_place_of(values: Sequence[Any], collections: list[Any], results: list[Any]) -> list[Any]:
    """The values, with the result of each collection."""
    _warn_of_unrelated_randomness(collections, results)
    remaining = iter(results)
    return [next(remaining) if is_dask(value) else value for value in values]


def _warn_of_unrelated_randomness(collections: list[Any], results: list[Any]) -> None:
    """Columns of a frame that were made into arrays have had their shared tasks copied already."""
    if len(collections) == 1:
        return
    tasks = set(collections[0].__dask_graph__())
    for collection, result in zip(collections[1:], results[1:], strict=True):
        if not tasks.isdisjoint(collection.__dask_graph__()):
            continue
        if _differ(result, joined(collection, dask.compute(*_delayed(collection, False)))):
            warnings.warn(
                "The labels, weights or groups come out differently each time that Dask computes "
                "them, and they share no task with X, so they may not belong to its rows. Call "
                "persist() on the collection from which they and X are taken.",
                stacklevel=2,
            )
            return


def _differ(first: Any, second: Any) -> bool:
    """By more than the order of a sum can explain."""
    first, second = (np.asarray(v.toarray() if sp.issparse(v) else v) for v in (first, second))
    if first.shape != second.shape:
        return True
    if first.dtype.kind == second.dtype.kind == "f":
        scale = np.abs(first[np.isfinite(first)]).max(initial=0)
        return not np.allclose(first, second, 0, 1e-5 * scale, equal_nan=True)
    if first.dtype == object:  # A missing value would not equal itself.
        first, second = first.astype(str), second.astype(str)
    return not np.array_equal(first, second)
