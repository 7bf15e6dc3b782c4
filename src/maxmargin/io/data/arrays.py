"""Data in NumPy's .npz and in Parquet."""

import contextlib
import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Matrix, normal_matrix
from maxmargin.io.data.folders import File, parquet_files
from maxmargin.io.data.sparse_text import MAX_EXACT
from maxmargin.io.data.table import Table, from_columns, part_rows
from maxmargin.io.streams import Source

_CSR = ("data", "indices", "indptr")


class Arrays(NamedTuple):
    """The content of an .npz."""

    name: str
    X: Matrix
    y: Any
    """None if it has no labels."""


def read_npz(name: str, packed: bytes, part: str) -> Arrays:
    """X and y; or those of the `part`, as in X_train; or a SciPy matrix."""
    content = io.BytesIO(packed)
    try:
        with np.load(content, allow_pickle=False) as file:
            keys = {key.lower(): key for key in file.files}
            endings = "", f"_{part}", "_train", "_test"
            ending = next((end for end in endings if f"x{end}" in keys), "")
            y = file[keys[f"y{ending}"]] if f"y{ending}" in keys else None
            X = file[keys[f"x{ending}"]] if f"x{ending}" in keys else None
        if X is None and "format" in keys:
            content.seek(0)
            X = sp.load_npz(content)
            if hasattr(X, "check_format"):
                X.check_format()
    except MemoryError:
        raise
    except Exception as error:  # zipfile and NumPy raise many kinds on damaged bytes.
        raise InputError(
            f"{name} is truncated, damaged or holds Python objects: {error}"
        ) from error
    if X is None:
        members = list(keys.values())[:8]
        what = "a model, not data" if "header.json" in keys else f"a zip of {members}"
        raise InputError(f"{name} is {what}. An .npz needs arrays X and y, or X_train and y_train.")
    if X.ndim != 2 or X.dtype.kind not in "biuf" or 0 in X.shape:
        raise InputError(
            f"{name}: X must be rows × features of numbers; it is {X.dtype} {X.shape}."
        )
    X = normal_matrix(X)
    if y is not None:
        y = y.ravel() if y.shape[1:] == (1,) else y
        if y.shape[:1] != X.shape[:1] or y.ndim > 2 or y.dtype.kind not in "biufUS":
            raise InputError(f"{name}: y is {y.dtype} {y.shape}, and X has {X.shape[0]} rows.")
        y = np.strings.decode(y, "utf-8", "replace") if y.dtype.kind == "S" else y
    for title, values in ("X", X.data if sp.issparse(X) else X), ("y", y):
        if values is not None and values.dtype.kind == "f" and not np.isfinite(values).all():
            raise InputError(
                f"{name}: {title} holds NaN or infinity. Drop those rows, or fill them."
            )
    return Arrays(name, X, y)


def write_npz(file: Any, X: Matrix, y: Any) -> None:
    """A sparse X is laid out as `scipy.sparse.load_npz` reads it."""
    arrays = {"X": X}
    if sp.issparse(X):
        arrays = {part: getattr(X, part) for part in _CSR} | {"format": b"csr", "shape": X.shape}
    np.savez_compressed(file, **arrays, **({} if y is None else {"y": y}))


def _arrow() -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError("Parquet needs pyarrow: pip install pyarrow") from None
    return pyarrow


@contextlib.contextmanager
def _reading(name: str) -> Iterator[Any]:
    arrow = _arrow()
    try:
        yield arrow
    except InputError:
        raise
    except (arrow.ArrowException, OSError, KeyError, ValueError) as error:
        raise InputError(f"{name} is missing, truncated or damaged: {error}") from error


def _own(names: list[str]) -> list[str]:
    return [name for name in names if not name.startswith(("__index_level_", "__null_dask_index"))]


def _index(schema: Any) -> list[str]:
    """The columns in which pandas has stored an index. It describes a range by a dict."""
    parts = (schema.pandas_metadata or {}).get("index_columns", [])
    return [part for part in parts if isinstance(part, str)]


def _values(arrow: Any, column: Any) -> Any:
    if arrow.types.is_dictionary(column.type):  # Its nulls would come out as the last category.
        column = column.cast(column.type.value_type)
    values = column.to_numpy()
    is_rounded = arrow.types.is_integer(column.type) and values.dtype.kind == "f"  # by a null
    if is_rounded and (np.abs(values) >= MAX_EXACT).any():
        return column.cast(arrow.string()).to_numpy()
    return values


def _table(arrow: Any, name: str, table: Any, names: list[str]) -> Table:
    columns = {title: _values(arrow, table[title]) for title in names}
    result = from_columns(name, columns, _index(table.schema))
    result.zones = {title.strip(): getattr(table[title].type, "tz", None) for title in names}
    return result


def read_parquet(source: Source) -> Table:
    content = b"".join(source.blocks())
    with _reading(source.name) as arrow:
        table = arrow.parquet.ParquetFile(arrow.BufferReader(content)).read(use_threads=False)
        return _table(arrow, source.name, table, _own(table.column_names))


def parquet_index(name: str, file: File) -> list[str]:
    with _reading(name) as arrow:
        return _index(arrow.parquet.read_schema(file))


def parquet_layout(name: str, files: list[File]) -> tuple[list[str], list[tuple[File, int, int]]]:
    """The columns; and for each group of rows its file, its number there and its size."""
    with _reading(name) as arrow:
        facts = [arrow.parquet.read_metadata(file) for file in files]
        names = [_own(one.schema.to_arrow_schema().names) for one in facts]
    names = [[*dict.fromkeys([*own, *file.cells])] for own, file in zip(names, files, strict=True)]
    if any(own != names[0] for own in names):
        raise InputError(f"The files of {name} do not all have the same columns.")
    groups = [
        (file, k, one.row_group(k).num_rows)
        for file, one in zip(files, facts, strict=True)
        for k in range(one.num_row_groups)
    ]
    if not names[0] or not any(rows for _, _, rows in groups):
        raise InputError(f"{name} has no rows.")
    return names[0], groups


def read_parquet_folder(name: str) -> Table:
    names, groups = parquet_layout(name, parquet_files(name))
    return read_parquet_part(name, groups, names)


def _row_group(arrow: Any, file: File, k: int, rows: int, names: list[str]) -> Any:
    table = arrow.parquet.ParquetFile(file).read_row_group(k, names, use_threads=False)
    return _with_partitions(arrow, table, file, rows, names)


def _with_partitions(arrow: Any, table: Any, file: File, rows: int, names: list[str]) -> Any:
    for key in (key for key in names if key not in table.column_names):
        cell = arrow.scalar(file.cells[key], "string")
        table = table.append_column(key, arrow.repeat(cell, rows))
    return table


def read_parquet_part(name: str, groups: list[tuple[File, int, int]], names: list[str]) -> Table:
    with _reading(name) as arrow:
        parts = [_row_group(arrow, *group, names) for group in groups]
        table = arrow.concat_tables(parts, promote_options="permissive")
        return _table(arrow, name, table, names)


def read_parquet_batches(name: str) -> Iterator[Table]:
    """A file or a folder, part by part."""
    files, first = parquet_files(name), 0
    names, _ = parquet_layout(name, files)
    with _reading(name) as arrow:
        for file in files:
            reader = arrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
            for batch in reader.iter_batches(part_rows(len(names)), use_threads=False):
                cells = arrow.table(batch).replace_schema_metadata(reader.schema_arrow.metadata)
                cells = _with_partitions(arrow, cells, file, len(batch), names)
                table = _table(arrow, name, cells, names)
                table.lines += first
                first += len(batch)
                yield table


def write_parquet(file: Any, columns: dict[str, Any]) -> None:
    arrow = _arrow()
    arrow.parquet.write_table(arrow.table(columns), file)
