"""Notes to the user on what was done to a file."""

from collections.abc import Callable
from typing import Any

Say = Callable[[str], None]
"""Shows a note to the user."""


class _Counted(str):
    """A note that each part of a file may give again, with its own count and example."""

    template: str
    fields: dict[str, Any]


def counted(template: str, **fields: Any) -> str:
    """Notes with one `template` and one ``title`` are the same, and their ``count`` adds up."""
    note = _Counted(template.format(**fields))
    note.template, note.fields = template, fields
    return note


class Tally:
    """Collects the notes on the parts of a file, so that each is shown once."""

    def __init__(self) -> None:
        self._notes: dict[Any, str] = {}

    def add(self, note: str) -> None:
        key = (note.template, note.fields.get("title")) if isinstance(note, _Counted) else note
        first = self._notes.setdefault(key, note)
        if first is not note and isinstance(first, _Counted) and "count" in first.fields:
            assert isinstance(note, _Counted)
            total = first.fields["count"] + note.fields["count"]
            self._notes[key] = counted(first.template, **first.fields | {"count": total})

    @property
    def notes(self) -> list[str]:
        return list(self._notes.values())
