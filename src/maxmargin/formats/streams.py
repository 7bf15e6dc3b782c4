"""Opening a text file as people have it: compressed or not, in UTF-8 or UTF-16."""

import bz2
import codecs
import contextlib
import gzip
import io
import lzma
import os
import sys
import zlib
from collections.abc import Iterator
from typing import Any

from maxmargin._core.errors import InputError
from maxmargin._core.files import PathLike

_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}


def display_name(path: PathLike) -> str:
    return "standard input" if path == "-" else os.fspath(path)


@contextlib.contextmanager
def open_text(path: PathLike) -> Iterator[io.TextIOWrapper]:
    """The content decides the compression and the encoding; "-" is standard input."""
    with contextlib.ExitStack() as stack:
        stream: Any = stack.enter_context(
            open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-")
        )
        try:
            for magic, opener in _OPENERS.items():
                if stream.peek(8).startswith(magic):
                    stream = stack.enter_context(opener(stream))
                    break
            # Stray bytes in a comment do no harm, and anywhere else they fail as a number would.
            yield stack.enter_context(
                io.TextIOWrapper(stream, _encoding(stream.peek(4)), "replace")
            )
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise InputError(f"{display_name(path)} is truncated or damaged: {error}") from error


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if start[:2].count(0) == 1:
        return "utf-16-be" if start[0] == 0 else "utf-16-le"
    return "utf-8-sig"
