"""What the old training commands share: from their flags to a fit."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from maxmargin._core.data import without_absent_classes
from maxmargin._core.errors import InputError, SettingError
from maxmargin._core.progress import progress
from maxmargin._core.registry import Task, train
from maxmargin._core.rows import Indices
from maxmargin.cli.messages import Narrator, require_writable, say
from maxmargin.cli.old.flags import Arguments
from maxmargin.cli.old.validation import label_order
from maxmargin.io.data.sparse_text import Rows, read_rows
from maxmargin.io.models.shared import gamma_flag
from maxmargin.kernels.functions import kernel_of_code


def model_path(arguments: Arguments) -> str:
    """By default in the current folder, and named after the data."""
    data, *given = arguments.files
    path = given[0] if given else ("stdin" if data == "-" else os.path.basename(data)) + ".model"
    require_writable(path, data)
    return path


@contextmanager
def flags_named(letters: dict[str, str]) -> Iterator[None]:
    """Let an error in a setting name its flag."""
    try:
        yield
    except SettingError as error:
        name = re.match(r"The '(\w+)' parameter", str(error))
        raise InputError(
            f"-{letters[name[1]]}: {error}" if name and name[1] in letters else str(error)
        ) from None


def labels_for(task: Task, rows: Rows, cure: str) -> Any:
    """`cure` is for labels that cannot name classes. A one-class machine needs no labels."""
    if task is Task.CLASSIFICATION:
        return rows.classes(cure)
    return rows.targets(required=task is not Task.NOVELTY)


def known_weights(weights: dict[int, float], y: Indices) -> dict[int, float] | None:
    """Those of -w whose class is in the data."""
    present = {label: weight for label, weight in weights.items() if label in y}
    for label in weights.keys() - present.keys():
        say(f"WARNING: class label {label} specified in weight is not found")
    return present or None


def fit_rows(
    settings: Any, X: Any, y: Any, weights: Any, shown: bool = False, base: int = 1, **options: Any
) -> Any:
    """Train, with ties settled by the order in which the labels first appear."""
    settings = without_absent_classes(settings, y)
    with progress("Training", shown=shown and sys.stderr.isatty()) as report:
        listener = Narrator(report, lambda k: f"feature {k + base}")
        fit = train(settings, X, y, weights, listener, **options)
    if getattr(fit.model, "classes", None) is not None and "classes" not in options:
        fit = replace(fit, model=replace(fit.model, precedence=label_order(y)))
    return replace(fit, index_base=base)


def read_from_one(path: str, tool: str) -> Rows:
    """Read the data for a tool that has no feature 0."""
    rows = read_rows(path)
    if rows.index_base == 0:
        first = np.searchsorted(rows.X.indptr, rows.X.indices.argmin(), side="right") - 1
        raise InputError(
            f"{rows.name}, line {rows.lines[first]}: {tool}'s models number features from 1, and "
            "this row has a feature 0. maxmargin convert renumbers a file."
        )
    return rows


def svmlight_kernel(flags: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The settings of the kernel, and the letters of their flags."""
    kernel = kernel_of_code(flags["t"])
    letters = {"gamma": gamma_flag(kernel), "degree": "d", "coef0": "r"}
    values = {name: flags[letter] for name, letter in letters.items()}
    return values | {"kernel": kernel.name}, letters
