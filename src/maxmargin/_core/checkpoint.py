"""A file from which a fit that was killed goes on. docs/formats.md specifies it."""

import hashlib
import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from maxmargin._core import archive
from maxmargin._core.archive import Arrays
from maxmargin._core.backend import RemoteRows
from maxmargin._core.errors import InputError
from maxmargin._core.files import try_folder_of
from maxmargin._core.parameters import plain
from maxmargin._core.rows import row_hashes
from maxmargin._core.stopping import Slot

VERSION = 1
_FORMAT = "maxmargin checkpoint"
_SECONDS = 2.0  # between two writes, at the least
_SHARE = 0.05  # of the time that writing may take


class Checkpoint:
    """The state of each numbered part of a fit. With no path, it keeps nothing."""

    def __init__(
        self,
        path: Any,
        header: dict[str, Any],
        defaults: dict[str, Any],
        warn: Callable[[str], None],
    ) -> None:
        self._path, self._header, self._defaults, self._warn = path, header, defaults, warn
        self._has_warned = False
        self._states: dict[int, Arrays] = {}
        self._lock, self._is_stale, self._pause = threading.Lock(), False, _SECONDS
        self._written = time.monotonic()

    def slot(self, part: int) -> Slot | None:
        if self._path is None:
            return None
        due = [time.monotonic() + _SECONDS / 2]

        def offer(state: Callable[[], Arrays], is_last: bool = False) -> None:
            if is_last or time.monotonic() >= due[0]:
                due[0] = time.monotonic() + self._pause / 2
                self._put(part, {name: np.array(array) for name, array in state().items()})

        return Slot(self._states.get(part, {}), offer)

    def _put(self, part: int, state: Arrays) -> None:
        with self._lock:
            self._states[part], self._is_stale = state, True
            if time.monotonic() >= self._written + self._pause:
                self.write()

    def write(self) -> None:
        if self._is_stale:
            start = time.monotonic()
            arrays = {
                f"{k}.{name}": a for k, state in self._states.items() for name, a in state.items()
            }
            try:
                archive.write(self._path, self._header, arrays)
                self._is_stale = False
            except OSError as error:
                self._warn_once(error)
            self._written = time.monotonic()
            self._pause = max(_SECONDS, (self._written - start) / _SHARE)

    def try_folder(self) -> None:
        """Tell of a wrong path now, while there is no work to lose."""
        try:
            try_folder_of(self._path)
        except OSError as error:
            self._warn_once(error)

    def _warn_once(self, error: OSError) -> None:
        if not self._has_warned:
            self._has_warned = True
            self._warn(
                f"Cannot write the checkpoint {os.fspath(self._path)}: {error.strerror or error}. "
                "The fit goes on, and tries again later."
            )

    def read(self) -> None:
        try:
            with open(self._path, "rb") as file:
                is_zip = file.read(2) == b"PK"
                header, arrays = archive.read(file) if is_zip else ({}, {})
            self._require_own(header)
            for key, array in arrays.items():
                part, _, name = key.partition(".")
                if not part.isdecimal() or array.dtype.kind not in "if":
                    raise InputError("the file is damaged")
                self._states.setdefault(int(part), {})[name] = array
        except InputError as error:
            raise InputError(
                f"Cannot resume from {os.fspath(self._path)}: {error}. Give another checkpoint, or "
                "delete this one to start afresh."
            ) from error

    def _require_own(self, header: dict[str, Any]) -> None:
        if header.get("format") != _FORMAT or not isinstance(header.get("settings"), dict):
            raise InputError("it is not a maxmargin checkpoint")
        if header.get("version") != VERSION:
            raise InputError(f"it has version {header.get('version')}, from a newer maxmargin")
        then, now = header["settings"], self._header["settings"]
        if then.get("machine") == now["machine"]:  # A setting newer than the file had its default.
            then = self._defaults | then
        if changed := [f"{k}={v!r}" for k, v in then.items() if now.get(k) != v]:
            raise InputError(f"it is of other settings: it has {', '.join(changed)}")
        if header.get("data") != self._header["data"]:
            raise InputError("it is of other data: X, y, the weights or the folds differ")


NO_CHECKPOINT = Checkpoint(None, {}, {}, lambda message: None)
"""It has no slots, so any number of fits may share it."""


@contextmanager
def checkpoint_of(
    settings: Any, warn: Callable[[str], None], X: Any, *arrays: Any, **more: Any
) -> Iterator[Checkpoint]:
    """`arrays` are the rest of the data, and `more` the rest of the settings."""
    path = settings.checkpoint
    if path is None:
        yield NO_CHECKPOINT
        return
    if callable(getattr(settings, "kernel", None)):
        raise InputError(
            "A checkpoint cannot tell one kernel function from another. Precompute it."
        )
    declared = settings.parameters
    values = {
        name: value for name, value in vars(settings).items() if declared[name].changes_optimum
    }
    values = {name: _plain(value) for name, value in (values | more).items()}
    header: dict[str, Any] = {"format": _FORMAT, "version": VERSION, "data": _digest(X, arrays)}
    header["settings"] = values | {"machine": settings.kind.name}
    defaults = {name: _plain(declared[name].default) for name in values if name in declared}
    checkpoint = Checkpoint(path, header, defaults, warn)
    if os.path.exists(path) and os.path.getsize(path):
        checkpoint.read()
    checkpoint.try_folder()
    try:
        yield checkpoint
    finally:
        checkpoint.write()


def _plain(value: Any) -> Any:
    """As JSON gives it back. 1 and 1.0 are the same setting."""
    if isinstance(value, dict):
        return sorted(
            ([str(label), float(weight)] for label, weight in value.items()), key=json.dumps
        )
    if isinstance(value, list):
        return [*map(_plain, value)]
    return plain(value)


def _digest(X: Any, arrays: Any) -> str:
    """The same however X is stored or divided."""
    hashes = X.by_row(row_hashes) if isinstance(X, RemoteRows) else row_hashes(X)
    digest = hashlib.sha256(str(tuple(map(int, X.shape))).encode() + hashes.astype("<u8").tobytes())
    for array in map(np.asarray, (a for a in arrays if a is not None)):
        is_numeric = array.dtype.kind in "biuf"
        digest.update(
            array.astype("<f8").tobytes() if is_numeric else "\0".join(map(str, array)).encode()
        )
    return digest.hexdigest()
