"""Atomic replacement of files."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from maxmargin._core.errors import InputError

PathLike = str | os.PathLike[str]


def try_folder_of(path: PathLike) -> None:
    """Raises OSError if no file can be made beside this one."""
    tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(path))).close()


def require_writable_folder(path: PathLike) -> None:
    """Fail now, rather than when there is work to lose."""
    try:
        try_folder_of(path)
    except OSError as error:
        raise InputError(f"Cannot write {os.fspath(path)}: {error.strerror}.") from error


@contextlib.contextmanager
def replacing(path: PathLike, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """Write to `path` so that it holds either its old content or all of the new."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # A pipe or a device stays in place.
            with open(path, "wb") as stream:
                yield stream
            return
        with open(draft, "xb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):  # A full disk names no file.
            error.filename = os.fspath(path)
        raise
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
