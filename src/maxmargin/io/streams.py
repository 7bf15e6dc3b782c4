"""Opening a file as people have it: compressed or not, in any usual encoding, or from a pipe."""

import bz2
import codecs
import contextlib
import gzip
import io
import lzma
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from typing import Any
from unicodedata import normalize

from maxmargin._core.errors import InputError
from maxmargin._core.files import PathLike, replacing

MAX_LINE = 2**27
_BLOCK = 2**20
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_PACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNMARKED: dict[Any, str] = {(True, False): "utf-16le", (False, True): "utf-16be"}
"""UTF-16 without a byte-order mark, by which of its first two bytes is not 0."""


def display_name(path: PathLike) -> str:
    return "standard input" if path == "-" else os.fspath(path)


def suffix(path: PathLike) -> str:
    """The last extension that is not a compressor's, in lower case."""
    stem, last = os.path.splitext(os.fspath(path).lower())
    return os.path.splitext(stem)[1] if last in _PACKERS else last


def _encoding(text: bytes) -> str:
    """That of a byte-order mark; or else UTF-8, or else Windows-1252."""
    if text.isascii():  # It needs no library, and so plain files start sooner.
        return "ascii"
    from bs4.dammit import UnicodeDammit

    # Latin-1 takes any bytes, so nothing is guessed. As on the web, it stands for Windows-1252.
    found = UnicodeDammit(text, user_encodings=["utf-8", "latin-1"]).original_encoding
    return str(found).replace("latin-1", "windows-1252")


class Source:
    """The bytes of a file, decompressed. They can be read once, but `head` shows their start."""

    def __init__(self, name: str, stream: Any) -> None:
        self.name, self._stream = name, stream
        self.head = self._read()
        self.lacks_last_break = False
        """Known once `texts` has ended."""

    def _read(self) -> bytes:
        try:
            return bytes(self._stream.read(_BLOCK))
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise InputError(f"{self.name} is truncated or damaged: {error}") from error

    def blocks(self) -> Iterator[bytes]:
        yield self.head
        yield from iter(self._read, b"")

    def _as_utf8(self, blocks: Iterable[bytes]) -> Iterable[bytes]:
        start = self.head[:2]  # The library sees a mark only if some text follows it.
        encoding = _UNMARKED.get(tuple(map(bool, start))) or _encoding(start + b"\n\n")
        if not encoding.startswith("utf-16"):
            return blocks
        return (text.encode() for text in codecs.iterdecode(blocks, encoding, "replace"))

    def first_lines(self) -> list[str]:
        text = b"".join(self._as_utf8([self.head[: 2**16]])).decode("utf-8-sig", "replace")
        return text.splitlines()

    def texts(self) -> Iterator[bytes]:
        """Pieces that each end with a line break. UTF-16 is turned into UTF-8."""
        parts: list[bytes] = []
        for block in self._as_utf8(self.blocks()):
            # A return at the very end may be the first half of a line break.
            cut = max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1
            if cut:
                yield b"".join([*parts, block[:cut]])
                parts = []
            parts.append(block[cut:])
            if sum(map(len, parts)) > MAX_LINE:
                raise LongLine(self.name)
        if any(parts):
            self.lacks_last_break = not parts[-1].endswith(b"\r")
            yield b"".join([*parts, b"\n"])

    def lines(self) -> Iterator[str]:
        """With their line breaks."""
        for text in self.texts():
            if b"\0" in text:
                raise InputError(
                    f"{self.name} is not text. Give sparse text, a table, .npz or Parquet."
                )
            # Joined files may mix encodings, line by line.
            pieces = [text] if _encoding(text) in ("ascii", "utf-8") else text.splitlines(True)
            decoded = "".join(piece.decode(_encoding(piece), "replace") for piece in pieces)
            plain = normalize("NFC", decoded.replace("\ufeff", "").replace("\x1a", ""))
            yield from io.StringIO(plain, newline="")


class LongLine(InputError):
    def __init__(self, place: str) -> None:
        super().__init__(f"{place}: a line is over the limit of {MAX_LINE} bytes.")


@contextlib.contextmanager
def open_source(path: PathLike) -> Iterator[Source]:
    """The content decides the compression; "-" is standard input."""
    with contextlib.ExitStack() as stack:
        stream: Any = stack.enter_context(
            open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-")
        )
        for magic, opener in _OPENERS.items():
            if stream.peek(8).startswith(magic):
                stream = stack.enter_context(opener(stream))
                break
        yield Source(display_name(path), stream)


def write_lines(path: PathLike, lines: Iterable[str], *, packed: bool = False) -> None:
    """Replace a file whole, or write to standard output for "-". If `packed`, a name such as
    data.gz compresses it."""
    if path == "-":
        sys.stdout.writelines(f"{line}\n" for line in lines)
        return
    packer = _PACKERS.get(os.path.splitext(path)[1].lower()) if packed else None
    with (
        replacing(path) as file,
        packer(file, "wb") if packer else contextlib.nullcontext(file) as out,
    ):
        out.writelines(f"{line}\n".encode() for line in lines)
