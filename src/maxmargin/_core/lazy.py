"""Modules that are imported at their first use, as `_core.jit` does with the compiler."""

from importlib import import_module
from typing import Any


class _LazyModule:
    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # Tools that inspect a module's globals ask for these.
            raise AttributeError(name)
        return getattr(import_module(self.__name), name)


def lazy_module(name: str) -> Any:
    return _LazyModule(name)
