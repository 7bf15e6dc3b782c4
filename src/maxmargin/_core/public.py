"""Public names: each is defined in its family's folder, and known by its public path."""

import sys
from abc import ABCMeta
from collections.abc import Callable
from typing import Any, TypeVar

Named = TypeVar("Named", bound=Callable[..., Any])

_SOURCE_MODULES: dict[Any, str] = {}
"""Not an attribute of each class, because a `Protocol` would then demand it of its instances."""


def public(module: str = "maxmargin") -> Callable[[Named], Named]:
    """Make pickles name a class or function by this module, so that its file is free to move.

    A class needs the metaclass `PublicClass` too.
    """

    def decorate(named: Any) -> Any:
        line = vars(named).get("__firstlineno__")  # Python 3.13 drops it with the old module.
        _SOURCE_MODULES[named], named.__module__ = named.__module__, module
        if line is not None:
            named.__firstlineno__ = line
        return named

    return decorate


class PublicClass(ABCMeta):
    """Lets `inspect` find the source of a `public` class.

    `pickle` and `inspect` both locate a class by `__module__` alone, and neither has a hook. The
    first needs the public module and the second the real one, so the answer depends on who asks.
    """

    def __getattribute__(cls, name: str) -> Any:
        if name == "__module__" and sys._getframe(1).f_globals.get("__name__") == "inspect":
            return _SOURCE_MODULES.get(cls) or super().__getattribute__(name)
        return super().__getattribute__(name)
