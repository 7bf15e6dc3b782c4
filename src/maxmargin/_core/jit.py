"""The package's decorators for compiled code.

Compiled code here never allocates and never counts references: callers pass every buffer. That
keeps atomic operations out of the hot loops, and lets the code run without Numba. So Numba is
imported only when something has to be compiled, and until then the decorators only take note.
"""

import os
import sys
import threading
from collections.abc import Callable
from functools import cache, cached_property, update_wrapper
from importlib import import_module
from typing import Any, TypeVar, cast

from maxmargin._core.clock import compilation
from maxmargin._core.lazy import lazy_module
from maxmargin._core.native import store
from maxmargin._core.native.loader import loaded
from maxmargin._core.native.signatures import Signature, kind_of, spelt

Function = TypeVar("Function", bound=Callable[..., Any])


types, ir = lazy_module("numba.types"), lazy_module("llvmlite.ir")
"""For code that runs during compilation."""
_numba, _extending = lazy_module("numba"), lazy_module("numba.extending")
_compiler = lazy_module("maxmargin._core.native.compiler")
_registrations: list[Callable[[], Any]] = []
_lock = threading.RLock()


def _renew_lock() -> None:
    """A thread that held it does not exist in the child."""
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


def before_compilation(register: Callable[[], Any]) -> None:
    """Call this to tell Numba something, before it next compiles."""
    _registrations.append(register)


class Deferred:
    """In compiled code, it stands for what `make` gives for the function."""

    def __init__(self, function: Callable[..., Any], make: Callable[[Any], Any]) -> None:
        update_wrapper(cast(Any, self), function)
        self.function, self._make = function, make

    @cached_property
    def made(self) -> Any:
        return self._make(self.function)

    def __reduce__(self) -> str:
        return self.function.__qualname__


class Compiled(Deferred):
    """A function that Python can call, with positional arguments."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, _numba_helper)
        self._entries: tuple[Callable[..., Any], ...] = ()
        self._by_signature: dict[Signature, Callable[..., Any]] = {}
        self.origins: dict[Signature, str] = {}
        """For each signature in use: "stored", "compiled", or "Numba" if that runs it."""

    def __call__(self, *arguments: Any) -> Any:
        for entry in self._entries:
            if (result := entry(*arguments)) is not NotImplemented:
                return result
        return self._entry_for(tuple(map(kind_of, arguments)))(*arguments)

    def compile(self, signature: Signature) -> store.Code | None:
        with _lock, compilation:
            compiler = import_module("maxmargin._core.native.compiler")
            while _registrations:
                _registrations[0]()
                del _registrations[0]
            code: store.Code | None = compiler.object_code(self.made, signature)
            return code

    def _entry_for(self, signature: Signature) -> Callable[..., Any]:
        with _lock, compilation:
            if signature not in self.origins:
                self._by_signature[signature], self.origins[signature] = self._find(signature)
                self._entries = tuple(self._by_signature.values())
        return self._by_signature[signature]

    def _find(self, signature: Signature) -> tuple[Callable[..., Any], str]:
        call, name = spelt(self.function, signature), self.function.__name__
        is_ours = self.function.__module__.startswith("maxmargin.")  # No stamp covers another.
        for each in store.stored(call) if is_ours else ():
            if entry := loaded(each, name, signature):
                return entry, "stored"
        _announce_compilation()
        if (code := self.compile(signature)) and (entry := loaded(code, name, signature)):
            if is_ours:
                store.keep(call, code)
            return entry, "compiled"
        return _numba.njit(nogil=True, **_compiler.WRAPPED)(self.function), "Numba"


@cache
def _announce_compilation() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("maxmargin: compiling for this processor; later runs skip this.", file=sys.stderr)


def _numba_helper(function: Callable[..., Any]) -> Any:
    return _numba.njit(**_compiler.HELPER)(function)


def jit(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and its code is stored."""
    return cast(Function, Compiled(function))


def inline(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return cast(Function, Deferred(function, lambda own: _numba.njit(**_compiler.INLINE)(own)))


def helper(function: Function) -> Function:
    """As `inline`, for a function that is too large or too often called to be copied."""
    return cast(Function, Deferred(function, _numba_helper))


def intrinsic(function: Callable[..., Any], *, prefer_literal: bool = False) -> Any:
    """Numba's decorator for a function that emits LLVM instructions."""
    return Deferred(function, lambda own: _extending.intrinsic(prefer_literal=prefer_literal)(own))


def jitable(function: Function) -> Function:
    """Leave a function as it is for Python, and let compiled code call it too."""
    before_compilation(lambda: _extending.register_jitable(**_compiler.INLINE)(function))
    return function


def _overload(stub: Callable[..., Any], choose: Callable[..., Any]) -> None:
    before_compilation(
        lambda: _extending.overload(stub, jit_options=_compiler.INLINE, strict=False)(choose)
    )


def generic(choose: Callable[..., Any]) -> Callable[..., Any]:
    """A function of compiled code that has a body for each kind of argument, such as dense and
    sparse rows. `choose` is given the Numba types of the arguments, and returns the body."""

    def stub(*arguments: Any) -> Any:
        raise TypeError(f"{choose.__name__}() runs only in compiled code")

    _overload(stub, choose)
    return stub


def method(stub: Function) -> Function:
    """In compiled code, let ``stub(record, ...)`` run the named tuple's method of that name."""

    def choose(record, *arguments):  # type: ignore[no-untyped-def]
        return getattr(tuple_class(record), stub.__name__)

    _overload(stub, choose)
    return stub


def tuple_class(kind: Any) -> type:
    """In an overload: the class of a named tuple, from its Numba type."""
    # Numba calls it `instance_class`, but does not document that. It is the only class in the type.
    return next(value for value in vars(kind).values() if isinstance(value, type))
