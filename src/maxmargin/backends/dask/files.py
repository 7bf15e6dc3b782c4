"""Sparse text and Parquet that the workers read, each its own parts. All must see the same path."""

import os
from collections.abc import Sequence

from distributed import Client

from maxmargin._core.errors import InputError
from maxmargin.backends.dask import parquet, text
from maxmargin.io.data import is_sparse_text
from maxmargin.io.data.dataset import Dataset, for_training
from maxmargin.io.data.preparation import Say
from maxmargin.io.streams import open_source, suffix


def read(
    client: Client,
    path: str,
    say: Say,
    label: str | None,
    ignore: Sequence[str],
    categorical: Sequence[str],
    *,
    labelled: bool,
) -> Dataset:
    """As `for_training`. The client gets the labels, and X stays on the workers."""
    if path == "-" or (os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))):
        raise InputError("Workers cannot read standard input or a pipe. Give a file.")
    if os.path.isdir(path):
        return parquet.read(client, path, say, label, ignore, categorical, labelled)
    with open_source(path) as source, open(path, "rb") as file:
        if source.head.startswith(b"PAR1") and file.read(4) == b"PAR1":
            return parquet.read(client, path, say, label, ignore, categorical, labelled)
        if source.head.startswith(b"PK") or not is_sparse_text(source, suffix(path)):
            raise InputError(
                f"On a cluster, {path} must be sparse text or Parquet. Use maxmargin convert."
            )
        file.seek(0)
        can_split = file.read(64) == source.head[:64] and b"\0" not in source.head[:64]
    rows = text.read(client, path, can_split)
    return for_training(rows, say, label, ignore, categorical, labelled=labelled)
