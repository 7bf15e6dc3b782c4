"""A folder of Parquet files. With Hive's partitioning, a subfolder ``key=value`` is a column."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from maxmargin._core.errors import InputError

_SUFFIXES = (".parquet", ".parq", ".pq")
_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    path: str
    cells: dict[str, str | None]
    """What the names of its folders say of each of its rows."""

    def __fspath__(self) -> str:
        return self.path


def parquet_files(path: str) -> list[File]:
    """Of a folder or a file. The order is Dask's: part.2 comes before part.10."""
    root = Path(path).absolute()
    if not root.is_dir():
        return [File(str(root), {})]
    if (root / "_delta_log").is_dir():
        raise InputError(f"{path} is a Delta table, whose files may hold deleted rows. Export it.")
    found = []
    for file in sorted(filter(Path.is_file, root.rglob("*")), key=_natural_order):
        *folders, _ = parts = file.relative_to(root).parts
        pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
        cells = {key: None if value == _NULL else value for key, value in pairs}
        is_hidden = any(part[0] == "." or (part[0] == "_" and "=" not in part) for part in parts)
        # Hive's own files have no suffix.
        if not is_hidden and (file.suffix.lower() in _SUFFIXES or (cells and not file.suffix)):
            found.append(File(str(file), cells))
    if not found:
        raise InputError(f"{path} is a folder without .parquet files.")
    return found


def _natural_order(file: Path) -> list[str | int]:
    pieces = re.split(r"([0-9]+)", str(file))
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)]
