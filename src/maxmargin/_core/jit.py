"""The package's decorators for compiled code, and their disk cache.

Compiled code here never allocates and never counts references: callers pass every buffer. That
keeps atomic operations out of the hot loops, and shortens compilation.

The cache and two of the compiler's options are private parts of Numba. If a release drops or
changes one, the package does without it: results are the same, but they take longer.
"""

import contextlib
import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from functools import cache
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import is_jitted, overload, register_jitable

from maxmargin._core.clock import compilation
from maxmargin._core.files import replacing

if not is_jitted(numba.njit(lambda: None)):
    raise ImportError("maxmargin's vector loops run only when compiled. Unset NUMBA_DISABLE_JIT.")

Function = TypeVar("Function", bound=Callable[..., Any])


class _Timer(event.Listener):
    def on_start(self, event: Any) -> None:
        compilation.start()

    def on_end(self, event: Any) -> None:
        compilation.stop()


event.register("numba:compile", _Timer())


def _if_supported(**options: bool) -> dict[str, Any]:
    """Those of these undocumented options that Numba has. It refuses to compile with any other."""
    try:
        from numba.core.cpu import CPUTargetOptions
    except ImportError:
        return {}
    return {name: value for name, value in options.items() if hasattr(CPUTargetOptions, name)}


_NO_ALLOCATOR = _if_supported(_nrt=False)
_OPTIONS = _NO_ALLOCATOR | {"error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER = _OPTIONS | _if_supported(no_cpython_wrapper=True)
INLINE = _HELPER | {"forceinline": True}
"""The `jit_options` of an overload."""


def jit(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    # Where no folder is writable, the source is not installed, or Numba's cache has changed, each
    # process compiles for itself.
    # `cache=True` is no way out: it would load old code after a change to a callee in another file.
    with contextlib.suppress(Exception):
        dispatcher._cache = _DiskCache(function, dispatcher._cache)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return cast(Function, numba.njit(**INLINE)(function))


def helper(function: Function) -> Function:
    """As `inline`, for a function that is too large or too often called to be copied."""
    return cast(Function, numba.njit(**_HELPER)(function))


def jitable(function: Function) -> Function:
    """Leave a function as it is for Python, and let compiled code call it too."""
    return cast(Function, register_jitable(**INLINE)(function))


def generic(choose: Callable[..., Any]) -> Callable[..., Any]:
    """A function of compiled code that has a body for each kind of argument, such as dense and
    sparse rows. `choose` is given the Numba types of the arguments, and returns the body."""

    def stub(*arguments: Any) -> Any:
        raise TypeError(f"{choose.__name__}() runs only in compiled code")

    overload(stub, jit_options=INLINE, strict=False)(choose)
    return stub


def method(stub: Function) -> Function:
    """In compiled code, let ``stub(record, ...)`` run the named tuple's method of that name."""

    def choose(record, *arguments):  # type: ignore[no-untyped-def]
        return getattr(tuple_class(record), stub.__name__)

    overload(stub, jit_options=INLINE, strict=False)(choose)
    return stub


def tuple_class(kind: Any) -> type:
    """In an overload: the class of a named tuple, from its Numba type."""
    # Numba calls it `instance_class`, but does not document that. It is the only class in the type.
    return next(value for value in vars(kind).values() if isinstance(value, type))


def is_stamped(source: bytes) -> bool:
    """Whether a change to a file with this text empties the cache.

    Every file whose functions, classes or constants reach the compiler must pass, and a test checks
    that. A file that needs no such import can name `_core.jit` in its docstring.
    """
    return b"numba" in source or b"_core.jit" in source


def _sources(folder: Traversable) -> Iterator[bytes]:
    """The folder may be in a zip archive."""
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith(".py"):
            yield entry.read_bytes()
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _sources(entry)


@cache
def _source_stamp() -> bytes:
    """A digest of the compiler's version and options, and of all source that reaches it."""
    sources = b"".join(text for text in _sources(resources.files("maxmargin")) if is_stamped(text))
    if not sources:
        raise FileNotFoundError("Without the source, nothing shows that cached code is stale.")
    return hashlib.sha256(f"{numba.__version__} {INLINE}".encode() + sources).digest()


def _checksum(payload: bytes) -> bytes:
    return hashlib.sha256(_source_stamp() + payload).digest()


@cache
def _announce_compilation() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("maxmargin: compiling for this processor; later runs skip this.", file=sys.stderr)


class _DiskCache:
    """The compiled code of one function, in one self-checking file for each signature.

    Numba's dispatcher calls the public methods. Numba also chooses the folder and converts the
    code to data, but its own files are never read. They miss a change in another source file, and
    two processes that compile different signatures at once can claim the same one.

    All of that interface is private, so any exception in a load or a save only means a miss.
    """

    def __init__(self, function: Callable[..., Any], no_cache: Any) -> None:
        from numba.core.caching import FunctionCache

        _source_stamp()  # Now: by the first call, an upgrade may have replaced the imported source.
        self._no_cache = no_cache
        self._name = f"{function.__module__}.{function.__name__}.{sys.implementation.cache_tag}"
        numba_cache = FunctionCache(function)
        self.cache_path, self._converter = numba_cache.cache_path, numba_cache._impl

    def __getattr__(self, name: str) -> Any:
        """Whatever else a dispatcher asks for, it gets from the cache that stores nothing."""
        return getattr(self._no_cache, name)

    def load_overload(self, *arguments: Any, **keywords: Any) -> Any:
        with compilation, contextlib.suppress(Exception):
            if (compiled := self._load(*arguments, **keywords)) is not None:
                return compiled
        _announce_compilation()
        return None

    def save_overload(self, *arguments: Any, **keywords: Any) -> None:
        with compilation, contextlib.suppress(Exception):
            self._save(*arguments, **keywords)

    def flush(self) -> None:
        for path in Path(self.cache_path).glob(f"{self._name}.*.nbc"):
            path.unlink(missing_ok=True)

    def _path(self, signature: Any, codegen: Any) -> Path:
        signature_and_processor = repr((signature, codegen.magic_tuple())).encode()
        digest = hashlib.sha256(signature_and_processor).hexdigest()[:16]
        return Path(self.cache_path, f"{self._name}.{digest}.nbc")

    def _load(self, signature: Any, context: Any) -> Any:
        content = self._path(signature, context.codegen()).read_bytes()
        if content[:32] != _checksum(content[32:]):
            return None
        saved_signature, data = pickle.loads(content[32:])
        if saved_signature != signature:  # Two named tuples with one name share a file.
            return None
        # Numba would always import all of its compiler here and start its allocator, which takes as
        # long as the rest of a small job. Code that never allocates needs neither.
        if not _NO_ALLOCATOR:
            context.refresh()
        return self._converter.rebuild(context, data)

    def _save(self, signature: Any, compiled: Any) -> None:
        from numba.core.serialize import dumps

        if self._converter.check_cachable(compiled):
            payload = dumps((signature, self._converter.reduce(compiled)))
            path = self._path(signature, compiled.codegen)
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path, durable=False) as file:
                file.write(_checksum(payload) + payload)
