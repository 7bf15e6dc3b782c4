"""Dask collections as an estimator's input. Dask is imported only when one is given."""

import copy
import functools
import importlib.util
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
import scipy.sparse as sp

from maxmargin._core.rows import stacked
from maxmargin.training.machines import cluster_obstacle

Method = TypeVar("Method", bound=Callable[..., Any])


def is_dask(value: Any) -> bool:
    return hasattr(value, "__dask_graph__") and hasattr(value, "ndim")


def computed(value: Any) -> Any:
    return value.compute() if is_dask(value) else value


def for_training(X: Any, settings: Any) -> Any:
    """On the workers of the active client. Without one, or if need be, loaded here."""
    if importlib.util.find_spec("distributed"):
        from maxmargin.distributed.collections import active_client, sharded

        if client := active_client():
            if not (obstacle := cluster_obstacle(settings)):
                return sharded(client, X)
            warnings.warn(f"{obstacle}, so all of X is loaded into this process.", stacklevel=2)
    if hasattr(X, "columns") or X.ndim != 2 or X.numblocks[1] > 1:
        return X.compute()
    import dask

    chunks = dask.compute(*np.ravel(X.to_delayed()))
    return stacked(chunks) if any(map(sp.issparse, chunks)) else np.concatenate(chunks)


def lazy(method: Method) -> Method:
    """Let a method of rows take a Dask collection, and return one."""

    @functools.wraps(method)
    def either(self: Any, X: Any) -> Any:
        if not is_dask(X) or not importlib.util.find_spec("distributed"):
            return method(self, X)
        from maxmargin.distributed.collections import lazily

        model = object.__new__(type(self))  # A later fit must not change the result.
        model.__dict__ = copy.copy(vars(self))
        return lazily(functools.partial(_call, method.__name__), model, X)

    return cast(Method, either)


def _call(name: str, model: Any, X: Any) -> Any:
    return getattr(model, name)(X)
