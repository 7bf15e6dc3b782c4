"""maxmargin convert"""

import itertools
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.extras import import_extra
from maxmargin._core.files import replacing
from maxmargin._core.fit import Fit
from maxmargin.cli.messages import column_use, layout_of, require_writable, say
from maxmargin.io import data, models
from maxmargin.io.data import arrays
from maxmargin.io.data.dataset import Dataset, for_training
from maxmargin.io.data.labels import Content, labels_of
from maxmargin.io.data.sparse_text import Rows, pair_texts, quoted, row_texts, shortest
from maxmargin.io.data.spelling import csv_cell, listed, unpadded
from maxmargin.io.data.table import from_columns
from maxmargin.io.streams import open_source, suffix, write_lines

_TABLES = ("csv", "tsv", "npz", "parquet")
_MOST_CELLS = 2**31


def run(options: Namespace) -> None:
    require_writable(options.output, options.input)
    ending = suffix(options.output)[1:]
    content = _read(options)
    if isinstance(content, _Model):
        origin, fit = content
        if (options.to or ending) == "onnx":
            import_extra("interop.onnx.document", "onnx", "ONNX").write_onnx(fit, options.output)
            return
        models.write_model(fit, options.output, _model_format(options.to, ending, origin, fit))
        return
    target = options.to or (ending if ending in _TABLES else "libsvm")
    if target == "native" or (options.to or ending) == "onnx":
        raise InputError(f"{content.name} is data, and --to {options.to or ending} is for models.")
    if isinstance(content, Rows) and target not in _TABLES:
        starts, pairs = row_texts(content, shortest), pair_texts(content.features(), 1)
        _write_sparse(options.output, starts, pairs)
        return
    has_labels = (
        content.counts.any() if isinstance(content, Rows) else getattr(content, "y", 0) is not None
    )
    use = column_use(options)._replace(labelled=bool(has_labels))
    dataset = for_training(content, say, use)
    if isinstance(content, Rows) and ((content.qids >= 0).any() or dataset.weights is not None):
        raise InputError(f"{content.name} has qid or cost, which {target} would lose.")
    if dataset.y is not None and dataset.y.ndim > 1 and target != "npz":
        raise InputError(f"{content.name} has several labels a row, which only .npz can take.")
    _write_data(dataset, options.output, target)


class _Model(NamedTuple):
    format: str
    fit: Fit


def _read(options: Namespace) -> _Model | Content:
    if os.path.isdir(options.input):
        return data.read_any(options.input, layout_of(options))
    with open_source(options.input) as source:
        if (origin := models.format_of(source)) is not None:
            return _Model(origin, models.read_source(source))
        return data.read_source(source, layout_of(options), None, "train")


def _model_format(given: str | None, ending: str, origin: str, fit: Fit) -> str:
    name = given or {"mm": "native"}.get(ending, ending)
    if name in _TABLES:
        raise InputError(f"This is a model, and {name} is a format of data.")
    if name == "native" or name in models.FORMATS:
        return name
    return "native" if origin != "native" else models.usual_format(fit)


def _write_sparse(path: str, starts: Any, pairs: Iterator[str]) -> None:
    lines = ((start + rest).rstrip() or "1:0" for start, rest in zip(starts, pairs, strict=True))
    write_lines(path, lines, packed=True)


def _write_data(dataset: Dataset, path: str, target: str) -> None:
    X, y, steps = dataset.X, dataset.y, dataset.preparation
    if target == "npz":
        with replacing(path) as file:
            arrays.write_npz(file, X, y)
        return
    if target not in _TABLES:
        if y is not None and unpadded(np.unique(y)).dtype.kind == "U":
            classes, y = np.unique(y, return_inverse=True)
            numbers = ", ".join(f"{k} is {name}" for k, name in enumerate(classes, 1))
            say(f"Numbered the labels: {numbers}")
            y = y + 1
        starts = [""] * X.shape[0] if y is None else (_cell(label) + " " for label in y.tolist())
        _write_sparse(path, starts, pair_texts(X, 1))
        return

    if X.shape[0] * X.shape[1] > _MOST_CELLS:
        raise InputError(
            f"As a table, {X.shape} is over the limit of {_MOST_CELLS} cells. Use .npz."
        )
    named = steps if steps and steps.has_header else None
    names = named.feature_names if named else [f"x{k + 1}" for k in range(X.shape[1])]
    values = list((X.toarray() if sp.issparse(X) else X).T)
    if y is not None:
        names.append(named.label.name if named and named.label else "label")
        values.append(y)
        _require_readable(y, dataset.source.name, target)
    columns = dict(zip(names, values, strict=True))
    if len(columns) < len(names):
        twice = quoted(Counter(names).most_common(1)[0][0])
        raise InputError(f"{dataset.source.name} would give two columns named {twice}. Rename one.")
    if target == "parquet":
        with replacing(path) as file:
            arrays.write_parquet(file, columns)
        return

    separator = "\t" if target == "tsv" else ","
    rows = itertools.chain([columns], zip(*columns.values(), strict=True))
    write_lines(path, (separator.join(map(_cell, row)) for row in rows), packed=True)


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return csv_cell(value)
    return str(value) if type(value) is int or isinstance(value, np.integer) else shortest(value)


def _require_readable(y: Any, name: str, target: str) -> None:
    """Refuse labels that a table would give back as missing, or as fewer classes."""
    if y.dtype.kind != "U":
        return
    classes = np.unique(y)
    back, present = labels_of(from_columns(name, {"label": classes}), 0, are_classes=True)
    counts = Counter(back.tolist())
    if lost := classes[~present | [counts[label] > 1 for label in back.tolist()]].tolist():
        raise InputError(
            f"{name} has the labels {listed(lost)}, which {target} would lose or merge. "
            "Rename them, or use .npz."
        )
