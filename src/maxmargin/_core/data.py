"""What training reads off the data: weights, classes, folds, and badly scaled features."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from maxmargin._core.backend import RemoteRows
from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices, Matrix

ABSENT_CLASS_SCORE = -1e30
"""The score of a class without rows: below any other, and still finite."""
_LARGEST = 1e100


def row_weights(sample_weight: Any, rows: int, warn: Callable[[str], None]) -> Floats:
    if sample_weight is None:
        return np.ones(rows)
    weights = np.asarray(sample_weight, np.float64)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise InputError(
            f"sample_weight and X have incompatible shapes: sample_weight has shape "
            f"{weights.shape}, and X has {rows} rows."
        )
    if not np.isfinite(weights).all():
        raise InputError("sample_weight contains NaN or infinity.")
    if not (weights > 0).any():
        raise InputError(
            "Invalid input - all samples have zero or negative weights. "
            "At least one weight must be a non-zero, positive number."
        )
    if (weights < 0).any():
        warn(f"{(weights < 0).sum()} sample weights are negative; those rows are left out.")
    return np.maximum(weights, 0)


def used_rows(sample_weight: Any, rows: int) -> int:
    """How many have a positive weight."""
    return int(np.count_nonzero(row_weights(sample_weight, rows, lambda _: None)))


def require_range(C: float, weights: Floats, targets: Floats | None = None) -> None:
    """Refuse numbers whose squares would overflow in the solver."""
    if targets is not None and np.abs(targets).max() > _LARGEST:
        raise InputError(f"y is too large: the limit is {_LARGEST:g}. Scale it.")
    cost = float(weights.max()) * (float(C) if math.isfinite(C) else 1.0)
    if cost > _LARGEST:
        raise InputError(
            f"C times the largest weight is too large: the limit is {_LARGEST:g}. "
            "For a hard margin, use SVC with C=inf."
        )


def classes_of(y: Any) -> tuple[NDArray[Any], Indices]:
    """The labels in order, and each row's place among them."""
    y = np.asarray(y)
    if y.dtype.kind in "iu" and len(y) > 500 and -(2**15) < y.min() <= y.max() < 2**15:
        shifted = y.astype(np.int64) - int(y.min())  # Counting is many times as quick as sorting.
        seen = np.bincount(shifted) > 0
        classes = (np.flatnonzero(seen) + int(y.min())).astype(y.dtype)
        codes = (np.cumsum(seen) - 1)[shifted]
    elif y.dtype.kind in "iuU" and y.ndim == 1 and 0 < len(y) <= 500:  # It has less to set up.
        classes = np.array(sorted(set(y.tolist())), y.dtype)
        codes = classes.searchsorted(y)
    else:
        classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise InputError(
            "The number of classes has to be greater than one; got 1 class: "
            f"every label is {classes.tolist()[0]!r}."
        )
    return classes, codes


def codes_among(classes: NDArray[Any], y: Any, title: str) -> Indices:
    labels, inverse = np.unique(y, return_inverse=True)
    numbers = {label: number for number, label in enumerate(classes.tolist())}
    if unknown := [label for label in labels.tolist() if label not in numbers]:
        raise InputError(f"{title} has labels {unknown[:5]} outside the classes {list(numbers)}.")
    return np.array([numbers[label] for label in labels.tolist()], np.int64)[inverse]


def require_two_classes(classes: NDArray[Any], totals: Any, consequence: str = "") -> None:
    """`totals` is the weight of each class's rows."""
    if np.count_nonzero(totals) < 2:
        raise InputError(
            "Invalid input - all samples with positive weights belong to the same class "
            f"({classes.tolist()[np.argmax(totals)]!r}){consequence}. "
            "At least two classes need weight."
        )


def class_weights(
    setting: Any, classes: NDArray[Any], codes: Indices, weights: Floats | None = None
) -> Floats:
    """ "balanced" counts the rows of each class, by their `weights` if those are given."""
    if setting is None:
        return np.ones(len(classes))
    if isinstance(setting, str):
        totals = np.bincount(codes, weights, len(classes))
        return np.asarray(totals.sum() / (len(classes) * np.where(totals > 0, totals, np.inf)))
    labels = classes.tolist()
    # A class that is named but absent is fine if all present are named, as in a rare class's fold.
    unknown = [label for label in setting if label not in labels]
    if unknown and any(label not in setting for label in labels):
        raise InputError(f"class_weight names {unknown}, which y lacks. Its classes are {labels}.")
    return np.array([setting.get(label, 1.0) for label in labels], np.float64)


def without_absent_classes(settings: Any, y: Any) -> Any:
    """The settings for a part of the rows, whose labels y may lack a class that has a weight."""
    if not isinstance(given := getattr(settings, "class_weight", None), dict):
        return settings
    return settings.replace(class_weight={k: weight for k, weight in given.items() if k in y})


def far_centre(X: Matrix, rows: Indices) -> Floats | None:
    """About the mean of these rows, if X is dense and that is far from the origin."""
    if not (X.is_dense if isinstance(X, RemoteRows) else isinstance(X, np.ndarray)):
        return None
    sample = X[rows[:: 1 + len(rows) // 64]].astype(np.float64, copy=False)
    with np.errstate(all="ignore"):
        centre = sample.mean(axis=0)
        return centre if np.square(centre).sum() > 30 * sample.var(axis=0).sum() else None


def scale_advice(
    X: Any, name: Callable[[int], str], *, from_origin: bool = False, limit: float = 100.0
) -> str:
    """A sentence that names the features which dwarf the others or exceed `limit`, or ""."""
    if isinstance(X, RemoteRows):
        X = X[np.arange(0, X.shape[0], 1 + X.shape[0] // 500)]
    if sp.issparse(X):  # Only the columns in use, as there may be billions.
        features, columns = np.unique(X.indices, return_inverse=True)
        X = sp.csr_array((X.data, columns, X.indptr), (X.shape[0], max(len(features), 1)))
        low, high = X.min(axis=0).toarray().ravel(), X.max(axis=0).toarray().ravel()
    else:
        features, low, high = np.arange(X.shape[1]), X.min(axis=0), X.max(axis=0)
    sizes = np.maximum(high, -low) if from_origin else high - low
    if not sizes.any():
        return ""
    too_large = sizes > 50 * np.quantile(sizes[sizes > 0], 0.25, method="lower")
    too_large |= sizes > limit
    worst = [k for k in np.argsort(-sizes, kind="stable")[:5] if too_large[k]]
    if not worst:
        return ""
    listed = ", ".join(f"{name(features[k])} ({low[k]:.3g} to {high[k]:.3g})" for k in worst)
    more = f" and {too_large.sum() - len(worst)} more" if too_large.sum() > len(worst) else ""
    return f"These features are badly scaled: {listed}{more}. Scale all features to a like range."


def seed_of(settings: Any) -> int:
    state = settings.random_state
    if state is None:  # As in scikit-learn, NumPy's global seed then decides.
        return int(np.random.randint(2**31))  # noqa: NPY002
    return int(state.randint(2**31) if isinstance(state, np.random.RandomState) else state)


def even_folds(y: Any, count: int, seed: int) -> Indices:
    """Each row's fold, at random, with each class or range of values spread evenly."""
    order = np.random.default_rng(seed).permutation(len(y))
    folds = np.empty(len(y), np.int64)
    folds[order[np.argsort(y[order], kind="stable")]] = np.arange(len(y)) % count
    return folds
