"""How LIBSVM and LIBLINEAR predict, cross-validate and score."""

from collections.abc import Callable
from typing import Any

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices
from maxmargin.cli.messages import say
from maxmargin.io.foreign import order_of
from maxmargin.linear.model import LinearModel

LAPLACE = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={}"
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
