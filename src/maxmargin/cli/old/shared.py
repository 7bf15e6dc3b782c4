"""What LIBSVM's and LIBLINEAR's commands have in common: names, weights, folds and scores."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from maxmargin._core.errors import InputError, SettingError
from maxmargin._core.rows import Floats, Indices
from maxmargin._progress import progress
from maxmargin.cli.messages import Narrator, require_writable, say
from maxmargin.cli.old.flags import Arguments
from maxmargin.formats.foreign import order_of
from maxmargin.formats.sparse_text import Rows
from maxmargin.models.linear import LinearModel
from maxmargin.training.folds import label_order
from maxmargin.training.machines import train

LAPLACE = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={}"
)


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


def known_weights(weights: dict[int, float], y: Indices) -> dict[int, float] | None:
    present = {label: weight for label, weight in weights.items() if label in y}
    for label in weights.keys() - present.keys():
        say(f"WARNING: class label {label} specified in weight is not found")
    return present or None


def fit_rows(
    settings: Any, X: Any, y: Any, weights: Any, base: int, shown: bool = False, **options: Any
) -> Any:
    """Train, with ties settled by the order in which the labels first appear."""
    if getattr(settings, "class_weight", None):  # A fold may lack a class.
        present = {label: weight for label, weight in settings.class_weight.items() if label in y}
        settings = replace(settings, class_weight=present)
    with progress("Training", shown=shown and sys.stderr.isatty()) as report:
        fit = train(
            settings,
            X,
            y,
            weights,
            listener=Narrator(report),
            name=lambda k: f"feature {k + base}",
            **options,
        )
    if getattr(fit.model, "classes", None) is not None and "classes" not in options:
        fit = replace(fit, model=replace(fit.model, precedence=label_order(y)))
    return replace(fit, index_base=base)


def held_out_predictions(
    folds: Indices, y: Any, predict: Callable[[Indices, Indices], Any]
) -> Floats:
    """`predict` takes the rows to train on, and the rows to predict."""
    out = np.empty(len(y))
    for fold in np.unique(folds):
        kept, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        is_one_class = y.dtype.kind == "i" and np.ptp(y[kept]) == 0
        out[held] = y[kept[0]] if is_one_class else predict(kept, held)
    return out


def fold_count(count: int, rows: int) -> int:
    if min(count, rows) < 2:
        raise InputError("Cross-validation needs -v of 2 or more, and at least 2 rows.")
    if count > rows:
        say("WARNING: there are more folds than rows, so each row is a fold.")
    return min(count, rows)


def regression_scores(predictions: Floats, y: Floats) -> tuple[float, float]:
    """The mean squared error, and the squared correlation."""
    a, b = predictions - predictions.mean(), y - y.mean()
    with np.errstate(all="ignore"):
        return float(np.mean(np.square(predictions - y))), float((a @ b) ** 2 / (a @ a) / (b @ b))


def print_cross_validation(predictions: Floats, y: Any, is_regression: bool) -> None:
    if is_regression:
        error, correlation = regression_scores(predictions, y)
        print(f"Cross Validation Mean squared error = {error:g}")
        print(f"Cross Validation Squared correlation coefficient = {correlation:g}")
    else:
        print(f"Cross Validation Accuracy = {100 * np.mean(predictions == y):g}%")


def require_base_one(rows: Rows, tool: str) -> None:
    if rows.index_base == 0:
        first = np.searchsorted(rows.X.indptr, rows.X.indices.argmin(), side="right") - 1
        raise InputError(
            f"{rows.name}, line {rows.lines[first]}: {tool}'s models number features from 1, and "
            "this row has a feature 0. maxmargin convert renumbers a file."
        )


def predictions_of(model: Any, X: Any, by_probability: bool) -> tuple[Any, Floats | None]:
    """With probabilities, the old tools predict the likeliest class. Their columns follow the
    order of the model file's labels."""
    if not by_probability:
        return model.predict(X, None), None
    order = order_of(model)
    probabilities = model.probabilities(X, None)[:, order]
    if isinstance(model, LinearModel):  # The same, but for ties.
        return model.predict(X), probabilities
    return model.classes[order[probabilities.argmax(axis=1)]], probabilities
