"""How LIBSVM and LIBLINEAR predict, cross-validate and score, so that our figures match theirs."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices
from maxmargin.cli.messages import say
from maxmargin.interop.old.scores import regression_scores
from maxmargin.io.models.shared import order_of

LAPLACE = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={}"
)


def predictions_of(model: Any, X: Any, by_probability: bool) -> tuple[Any, Floats | None]:
    """With probabilities, the old tools predict the likeliest class. Their columns follow the
    order of the model file's labels."""
    if not by_probability:
        return model.predict(X, None), None
    if not hasattr(model, "classes"):  # Of one class: first the inlier's.
        return model.predict(X, None), model.probabilities(X, None)[:, ::-1]
    order = order_of(model)
    probabilities = model.probabilities(X, None)[:, order]
    if getattr(model, "link", None):  # A linear model's likeliest class is its usual prediction.
        return model.predict(X), probabilities
    return model.classes[order[probabilities.argmax(axis=1)]], probabilities


def label_order(y: Any) -> Indices:
    """Places among the sorted classes, by first appearance; but +1 comes before −1."""
    classes, firsts = np.unique(y, return_index=True)
    return np.array([1, 0]) if classes.tolist() == [-1, 1] else np.argsort(firsts)


def _c_rand() -> Iterator[int]:
    """What the GNU C library's unseeded rand() returns: rᵢ = rᵢ₋₃ + rᵢ₋₃₁."""
    start = [pow(16807, k, 2**31 - 1) for k in range(31)]
    recent, skipped = deque(start + start[:3], 31), 0
    while True:
        recent.append((recent[-3] + recent[0]) % 2**32)
        skipped += 1
        if skipped > 310:
            yield recent[-1] >> 1


class Rand:
    """The random numbers of one process of an old tool. Any thread may draw them."""

    def __init__(self) -> None:
        self._numbers, self._lock = _c_rand(), threading.Lock()

    def draw(self, count: int) -> list[int]:
        with self._lock:
            return [next(self._numbers) for _ in range(count)]


PROCESS_RAND = Rand()
"""In the old tools' Python modules, each call goes on where the last one stopped."""


def libsvm_folds(rows: int, count: int, rand: Rand, y: Any = None) -> Indices:
    """Each row's fold. With `y`, every class is spread evenly."""
    groups, random, folds = [np.arange(rows)], iter(rand.draw(rows)), np.empty(rows, np.int64)
    if y is not None and count < rows:
        groups = [np.flatnonzero(y == label) for label in np.unique(y)[label_order(y)]]
    for group in groups:
        order = group.tolist()
        for at in range(len(order)):
            other = at + next(random) % (len(order) - at)
            order[at], order[other] = order[other], order[at]
        folds[order] = np.arange(count).repeat(np.diff(np.arange(count + 1) * len(order) // count))
    return folds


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


def print_cross_validation(predictions: Floats, y: Any, is_regression: bool) -> float:
    """Returns the first figure that it prints."""
    if is_regression:
        error, correlation = regression_scores(predictions, y)
        print(f"Cross Validation Mean squared error = {error:g}")
        print(f"Cross Validation Squared correlation coefficient = {correlation:g}")
        return error
    accuracy = float(100 * np.mean(predictions == y))
    print(f"Cross Validation Accuracy = {accuracy:g}%")
    return accuracy
