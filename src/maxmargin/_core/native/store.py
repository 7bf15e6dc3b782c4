"""Where machine code is kept: shipped in the package, or in a cache of what was compiled here.

Each file holds one function for one signature. It starts with a checksum that also covers its name
and all that it was compiled for, so a file that is damaged, stale or foreign is only a miss.
"""

import contextlib
import hashlib
import json
import os
import platform
import sys
from collections.abc import Iterator
from functools import cache
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maxmargin._core.files import replacing
from maxmargin._core.native.processor import INSTRUCTION_SETS, InstructionSet, processor

LABEL = "label.json"
"""The file that says what a folder of shipped code was built for."""
_PACKAGE = resources.files("maxmargin")
_HOME = _PACKAGE / "_core" / "native"


class Code(NamedTuple):
    machine_code: bytes
    """An object file."""
    entry: str
    """The symbol to call."""
    needs: list[str]
    """The symbols that it takes from the process."""


def is_stamped(source: bytes) -> bool:
    """Whether a change to a file with this text makes all compiled code stale.

    Every file whose functions, classes or constants reach the compiler must pass, and a test checks
    that. A file that needs no such import can name `_core.jit` in its docstring.
    """
    return b"numba" in source or b"_core.jit" in source or b"_core.native" in source


def _sources(folder: Traversable) -> Iterator[bytes]:
    """The folder may be in a zip archive."""
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith(".py"):
            yield entry.read_bytes()
        elif "." not in entry.name and entry.name not in ("__pycache__", "shipped"):
            yield from _sources(entry) if entry.is_dir() else ()


def _source_digest() -> str:
    """It is empty without the source, as nothing then shows that code is stale."""
    sources = b"".join(text for text in _sources(_PACKAGE) if is_stamped(text))
    return hashlib.sha256(sources).hexdigest() if sources else ""


# Now: by the first call, an upgrade may have replaced the imported source.
REQUIREMENTS = {
    "source": _source_digest(),
    "platform": f"{sys.platform} {platform.machine()} {sys.maxsize.bit_length() + 1}-bit",
    "layout of Python's objects": f"{sys.implementation.name} {object.__basicsize__}",
    "major version of NumPy": np.__version__.split(".")[0],
}
"""All that code depends on, beside the processor."""


class Folder(NamedTuple):
    path: Traversable
    target: str
    """The processor or the instruction set, and the width of vectors."""

    def read(self, call: str) -> Code | None:
        """The code for a call, as `signatures.spelt` gives it."""
        try:
            content = self.file(call).read_bytes()
        except OSError:
            return None
        if not REQUIREMENTS["source"] or content[:32] != self._checksum(call, content[32:]):
            return None
        symbols, _, machine_code = content[32:].partition(b"\n")
        entry, *needs = symbols.decode().split()
        return Code(machine_code, entry, needs)

    def write(self, call: str, code: Code) -> None:
        payload = " ".join([code.entry, *code.needs]).encode() + b"\n" + code.machine_code
        path = Path(str(self.file(call)))
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, durable=False) as file:
            file.write(self._checksum(call, payload) + payload)

    def file(self, call: str) -> Traversable:
        digest = hashlib.sha256(f"{call} {self.target}".encode()).hexdigest()
        return self.path / f"{call.partition('(')[0].rpartition('.')[2]}.{digest[:16]}.code"

    def _checksum(self, call: str, payload: bytes) -> bytes:
        return hashlib.sha256(f"{REQUIREMENTS} {call} {self.target}".encode() + payload).digest()


def folder_for(instructions: InstructionSet, root: Traversable = _HOME / "shipped") -> Folder:
    return Folder(root / instructions.name, f"{instructions.cpu} {instructions.vector_bytes}")


def objection_to(instructions: InstructionSet) -> str | None:
    """Why the shipped code for this instruction set cannot be used."""
    path = folder_for(instructions).path
    if not path.is_dir():
        return "the package has none"
    if missing := processor().lacks(instructions):
        return f"the processor lacks {', '.join(missing)}"
    try:
        label = dict(json.loads((path / LABEL).read_bytes()))
    except (OSError, TypeError, ValueError):
        return "it is damaged"
    for name, value in REQUIREMENTS.items():
        if label.get(name) != value:
            return f"it was built for another {name}"
    return None


SHIPPED = next((each for each in INSTRUCTION_SETS if not objection_to(each)), None)
"""The instruction set of the shipped code in use."""
VECTOR_BYTES = (SHIPPED or processor().best).vector_bytes
"""All code in a process must agree on it."""


@cache
def caches() -> list[Folder]:
    """Code is read from any of these, and written to the first that allows it."""
    target = f"{processor()} {VECTOR_BYTES}"
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Folder(Path(chosen, "maxmargin"), target)]
    from platformdirs import user_cache_dir

    own = [_HOME / "__pycache__"] if isinstance(_HOME, Path) else []
    # Several installations share the user's folder.
    shared = Path(user_cache_dir("maxmargin", False), REQUIREMENTS["source"][:16])
    return [Folder(path, target) for path in (*own, shared)]


def stored(call: str) -> Iterator[Code]:
    """The shipped code for a call, and then any in the caches."""
    if SHIPPED and (code := folder_for(SHIPPED).read(call)):
        yield code
    yield from filter(None, (folder.read(call) for folder in caches()))


def keep(call: str, code: Code) -> Folder | None:
    """Returns the cache that took it."""
    for folder in caches() if REQUIREMENTS["source"] else []:
        with contextlib.suppress(OSError):
            folder.write(call, code)
            return folder
    return None
