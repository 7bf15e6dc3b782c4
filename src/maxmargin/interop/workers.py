"""The patch in joblib's worker processes, which start as fresh interpreters."""

from collections.abc import Callable
from functools import partial
from typing import Any

from joblib.parallel import BACKENDS, LokyBackend, register_parallel_backend

import maxmargin


class _PatchedBackend(LokyBackend):
    """joblib replaces its idle workers when their initializer changes. So workers from before a
    patch do not serve under it, nor the other way round."""

    def configure(self, *arguments: Any, **options: Any) -> Any:
        given = getattr(self, "backend_kwargs", {}) | options
        users = given.get("initializer"), given.get("initargs", ())
        return super().configure(*arguments, **options | {"initializer": _start, "initargs": users})


def _start(initializer: Callable[..., None] | None, arguments: tuple[Any, ...]) -> None:
    maxmargin.patch_sklearn()
    if initializer:
        initializer(*arguments)


def patch_workers() -> Callable[[], None]:
    """Returns the function that undoes it."""
    former = BACKENDS["loky"]
    register_parallel_backend("loky", _PatchedBackend)
    return partial(register_parallel_backend, "loky", former)
