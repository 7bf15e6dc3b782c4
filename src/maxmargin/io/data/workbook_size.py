"""The limits of a workbook's size.

The library lays a sheet out as a full rectangle, and the process ends if that does not fit. So a
file of 2 kB with one far-off cell must be refused before the library sees the sheet.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from functools import cached_property
from xml.etree import ElementTree

from maxmargin._core.errors import InputError
from maxmargin.io.data.sparse_text import quoted

MAX_BYTES = 2**29
"""Of the unpacked workbook, and of the text in a sheet's cells."""
MAX_CELLS = 2**25
"""From A1 to the last row and column in use. A sheet of the old .xls holds at most half as many."""

_TAG = rb"<(?:\w++:)?"
_ROW, _CELL, _STRING = (re.compile(_TAG + tag + rb"\b") for tag in (b"row", b"c", b"si"))
_FILLED = rb"[^>]*+(?<!/)>(?!</)"
_ADDRESS = re.compile(_TAG + rb"""c\s[^>]*?\br=["']([A-Za-z]++)([0-9]++)""" + _FILLED)
_UNADDRESSED = re.compile(_TAG + rb"c\b(?![^>]*?\br=)" + _FILLED)
_ROW_NUMBER = re.compile(_TAG + rb"""row\s[^>]*?\br=["']([0-9]++)""" + _FILLED)
_SHARED = re.compile(rb"""t=["']s["'][^>]*+>\s*+""" + _TAG + rb"v>([0-9]++)")
_CURE = "Save the sheet as CSV, which has no such limit."


class SizeCheck:
    """Making one checks the workbook, from the directory of its zip."""

    def __init__(self, name: str, content: bytes) -> None:
        self._name = name
        self._zip = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
        members = self._zip.infolist() if self._zip else []
        self._members = {member.filename.lower(): member for member in members}
        if (size := max(sum(member.file_size for member in members), len(content))) > MAX_BYTES:
            raise InputError(
                f"{name} unpacks to {size / 2**20:.0f} MiB, over a workbook's limit of "
                f"{MAX_BYTES // 2**20} MiB. {_CURE}"
            )
        # This also finds a member that is larger than the directory says.
        self._lengths = [len(text) for block in self._strings() for text in block]

    def sheet(self, title: str) -> None:
        if self._zip is None:
            return
        height = width = rows = text = 0
        for block in self._blocks(self._paths[title], _ROW):
            if addresses := _ADDRESS.findall(block):
                letters, numbers = map(set, zip(*addresses, strict=True))
                width = max(width, *map(_column_number, letters))
                height = max(height, *map(int, numbers))
            if _UNADDRESSED.search(block):  # Such a cell follows the one before it.
                pieces = _ROW.split(block)
                width = max(width, *(len(_CELL.findall(piece)) for piece in pieces))
                rows += len(pieces) - 1
                height = max(height, rows, *map(int, _ROW_NUMBER.findall(block)))
            text += sum(self._lengths[int(place)] for place in _SHARED.findall(block))
            start = f"{self._name}, sheet {quoted(title)}:"
            if height * width > MAX_CELLS:
                raise InputError(
                    f"{start} its cells reach row {height} and column {width}, over the limit of "
                    f"{MAX_CELLS} cells. Delete any stray cell far from the table, or save the "
                    "sheet as CSV."
                )
            if text > MAX_BYTES:
                raise InputError(
                    f"{start} its text is over the limit of {MAX_BYTES // 2**20} MiB. {_CURE}"
                )

    def _strings(self) -> Iterator[list[bytes]]:
        """The texts that cells share, with their markup."""
        if (path := "xl/sharedstrings.xml") in self._members:
            yield from (_STRING.split(block)[1:] for block in self._blocks(path, _STRING))

    @cached_property
    def _paths(self) -> dict[str, str]:
        """For each sheet's name, its member of the zip."""
        links = self._tree("xl/_rels/workbook.xml.rels")
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        paths = {}
        for sheet in self._tree("xl/workbook.xml").iterfind(".//{*}sheet"):
            target = next(targets[v] for key, v in sheet.items() if key.endswith("}id"))
            path = target if target.startswith("xl/") else posixpath.join("xl", target)
            paths[sheet.get("name", "")] = path.lstrip("/").lower()
        return paths

    def _tree(self, path: str) -> ElementTree.Element:
        assert self._zip
        return ElementTree.fromstring(self._zip.read(self._members[path]))

    def _blocks(self, path: str, start: re.Pattern[bytes]) -> Iterator[bytes]:
        """A member's XML, cut only where an element with this `start` begins."""
        assert self._zip
        pending: list[bytes] = []
        with self._zip.open(self._members[path]) as member:
            while block := member.read(2**20):
                if found := start.search(block):
                    yield b"".join([*pending, block[: found.start()]])
                    pending, block = [], block[found.start() :]
                pending.append(block)
        yield b"".join(pending)


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return sum((letter - 64) * 26**k for k, letter in enumerate(reversed(letters.upper()[:8])))
