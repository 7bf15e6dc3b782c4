"""The package's decorators for compiled code, and their disk cache.

Compiled code here never allocates and never counts references: callers pass every buffer. That
keeps atomic operations out of the hot loops, and shortens compilation.
"""

import contextlib
import hashlib
import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.extending import overload, register_jitable

from maxmargin._core.files import replacing

if numba.config.DISABLE_JIT:
    raise ImportError("maxmargin's vector loops run only when compiled. Unset NUMBA_DISABLE_JIT.")

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
INLINE = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
"""The `jit_options` of an overload."""


def jit(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # No folder is writable: compile in each process.
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return cast(Function, numba.njit(**INLINE)(function))


def helper(function: Function) -> Function:
    """As `inline`, for a function that is too large or too often called to be copied."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def jitable(function: Function) -> Function:
    """Leave a function as it is for Python, and let compiled code call it too."""
    return cast(Function, register_jitable(**INLINE)(function))


def method(stub: Function) -> Function:
    """In compiled code, let ``stub(record, ...)`` run the named tuple's method of that name."""

    def choose(record, *arguments):  # type: ignore[no-untyped-def]
        return getattr(record.instance_class, stub.__name__)

    overload(stub, jit_options=INLINE, strict=False)(choose)
    return stub


@cache
def _source_stamp() -> bytes:
    """A digest of all source that reaches the compiler.

    Numba's own stamp covers one file, and so misses a change in a callee elsewhere.
    """
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if b"numba" in source or b"_core.jit" in source:
            digest.update(source)
    return digest.digest()


@cache
def _announce_compilation() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("maxmargin: compiling for this processor; later runs skip this.", file=sys.stderr)


class _Files:
    """One self-checking file for each signature.

    Numba numbers its files through a shared index, so two processes that compile different
    signatures at once can each claim the same number.
    """

    def __init__(self, folder: str, name: str) -> None:
        self._folder, self._name = Path(folder), name

    def _path(self, key: Any) -> Path:
        signature_and_processor = repr(key[:2]).encode()
        digest = hashlib.sha256(signature_and_processor).hexdigest()[:16]
        return self._folder / f"{self._name}.{digest}.nbc"

    @staticmethod
    def _seal(payload: bytes) -> bytes:
        return hashlib.sha256(_source_stamp() + payload).digest()

    def load(self, key: Any) -> Any:
        with contextlib.suppress(OSError):
            content = self._path(key).read_bytes()
            if content[:32] == self._seal(content[32:]):
                return pickle.loads(content[32:])
        _announce_compilation()
        return None

    def save(self, key: Any, data: Any) -> None:
        payload = numba.core.serialize.dumps(data)
        with contextlib.suppress(OSError), replacing(self._path(key), durable=False) as file:
            file.write(self._seal(payload) + payload)

    def flush(self) -> None:
        for path in self._folder.glob(f"{self._name}.*.nbc"):
            path.unlink(missing_ok=True)


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = f"{function.__module__}.{function.__name__}.{sys.implementation.cache_tag}"
        self._cache_file = _Files(self.cache_path, name)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all of its compiler and start its allocator, which takes as long
        # as the rest of a small job. Code that never allocates needs neither.
        return self._load_overload(signature, context)
