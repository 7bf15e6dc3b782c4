"""What `train` and `tune` tell of a model beyond its certificate: whether it beats a constant, and
whether another kind would suit the data."""

from argparse import Namespace
from typing import Any

import numpy as np
import scipy.sparse as sp

from maxmargin._core.data import classes_of, row_weights
from maxmargin._core.fit import Fit
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats, Indices, normal_matrix
from maxmargin.cli.messages import teller, warn
from maxmargin.cli.tasks import HANDLERS, TrainingData
from maxmargin.io.data.sparse_text import quoted
from maxmargin.io.data.spelling import label_text

_WIDE = 1000  # features
_SAMPLE = 2000  # rows on which a model is compared with a constant
_LEAST_GAIN = 0.02  # of the constant's errors, which a better model must spare


def advise_on_width(training: TrainingData, task: Task, options: Namespace) -> None:
    X, steps = training.X, training.shape.preparation
    is_wide = sp.issparse(X) and X.shape[1] >= _WIDE and 20 * X.nnz < X.shape[0] * X.shape[1]
    if not options.model and (is_wide or (steps and steps.has_words)):
        name = "linearsvr (the regression of linearsvc)" if task is Task.REGRESSION else "linearsvc"
        teller(options)(
            f"The data is sparse, with {X.shape[1]} features. On text and other wide data, "
            f"--model {name} is much faster, and usually as accurate."
        )


def judge_training(fit: Fit, training: TrainingData, options: Namespace) -> None:
    """Compare with a constant, on a sample of the training rows and by the weights of training."""
    task, y = fit.settings.kind.task, training.y
    if task not in (Task.CLASSIFICATION, Task.REGRESSION) or options.costs or fit.targets > 1:
        return
    weights = row_weights(training.weights, len(y), lambda message: None)
    codes = classes_of(y)[1] if task is Task.CLASSIFICATION else np.zeros(len(y), np.int64)
    if is_weighted := bool(getattr(options, "class_weight", None)):
        assert fit.class_weights is not None
        weights = weights * fit.class_weights[codes]
    rows, weights = _sample(codes, weights)
    predictions, y = fit.model.predict(normal_matrix(training.X[rows]), options.n_jobs), y[rows]
    if task is Task.CLASSIFICATION:
        name = "Weighted accuracy" if is_weighted else "Accuracy"
        value = y[np.argmax(codes[rows] == np.bincount(codes[rows], weights).argmax())].item()
        ours, its = (np.average(own == y, weights=weights) for own in (predictions, value))
        gain = (ours - its) / (1 - its)
        scores = f"{ours:.1%}; always predicting {_shown(value)} scores {its:.1%}"
    elif np.ptp(y) and (share := getattr(fit.settings, "quantile", None)):
        ours, its = (
            np.average(np.maximum(share * errors, (share - 1) * errors), weights=weights)
            for errors in (y - predictions, y - np.quantile(y, share))
        )
        gain, name = 1 - ours / its, "Pinball loss"
        scores = f"{ours:.4g}; always predicting that quantile of all rows has {its:.4g}"
    elif np.ptp(y):
        # An SVM minimises absolute errors, so it may beat the median and yet not the mean.
        y, predictions = y / np.ptp(y), predictions / np.ptp(y)
        spread = weights @ np.square(y - np.average(y, weights=weights))
        ours = 1 - weights @ np.square(y - predictions) / spread if spread else 1.0
        absolute = weights @ np.abs(y - np.median(y))
        gain = max(ours, 1 - weights @ np.abs(y - predictions) / (absolute or 1.0))
        name, scores = "R2", f"{ours:.3f}; always predicting the mean scores 0"
    else:
        return
    sample = "" if len(rows) == len(codes) else f"{len(rows)} of "
    line = f"{name} on {sample}the training rows: {scores}."
    cure = _for_rare_class(training.y, task, options)
    if gain >= _LEAST_GAIN:
        teller(options)(f"{line} {cure}".rstrip())
        return
    tries = ["--scale"] * (not options.scale) + ["a larger -C"] * ("C" in fit.settings.parameters)
    cure = cure or f"Try {' or '.join([*tries, 'maxmargin tune'])}."
    warn(f"The model is no better than a constant. {line} {cure}")


def judge_search(
    ours: Floats, constant: Any, scoring: str, y: Any, task: Task, options: Namespace
) -> None:
    """`ours` are the best point's scores on the folds. As the best of many, it must lead the
    constant by more than chance would give."""
    leads, its = ours - constant.scores, constant.scores.mean()
    unit = abs(its) if scoring.startswith("neg_") else 1  # Errors have the unit of the labels.
    its = 0 if abs(its) < 1e-4 * unit else its
    line = (
        f"Cross-validated {scoring}: {ours.mean():.4g}; always predicting "
        f"{_shown(constant.value)} scores {its:.4g}."
    )
    cure = _for_rare_class(y, task, options)
    if leads.mean() > 2 * leads.std(ddof=1) / np.sqrt(len(leads)) + 1e-9 * unit:
        teller(options)(f"{line} {cure}".rstrip())
        return
    within = ", beyond chance" * bool(leads.mean() > 1e-9 * unit)
    cure = cure or "The features may say little about the labels, or the rows may be too few."
    warn(f"The model is no better than a constant{within}. {line} {cure}")


def _for_rare_class(y: Any, task: Task, options: Namespace) -> str:
    """Empty unless a class is rare, and the user has not allowed for it."""
    if not HANDLERS[task].has_classes:
        return ""
    classes, codes = classes_of(y)
    sizes = np.bincount(codes)
    flags = [] if options.class_weight else ["--class-weight balanced"]
    if options.command == "train":
        flags += ["in tune also --scoring balanced_accuracy"] * len(flags)
    elif options.scoring in (None, "accuracy"):
        flags.append("--scoring balanced_accuracy")
    if 4 * sizes.min() > sizes.max() or not flags:
        return ""
    rare, share = _shown(classes[sizes.argmin()].item()), sizes.min() / len(y)
    return (
        f"Class {rare} has only {100 * share:.2g}% of the rows, so missing it costs little "
        f"accuracy. Give {', and '.join(flags)}."
    )


def _sample(codes: Indices, weights: Floats) -> tuple[Indices, Floats]:
    """As many rows of each class, where it has them; and weights that keep the classes' totals."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(weights))
    if len(order) <= _SAMPLE:
        return np.sort(order), weights[np.sort(order)]
    order = order[np.argsort(codes[order], kind="stable")]
    ranks = np.arange(len(order)) - np.searchsorted(codes[order], codes[order])
    rows = np.sort(order[ranks < max(_SAMPLE // (codes.max() + 1), 5)])
    whole, part = np.bincount(codes, weights), np.bincount(codes[rows], weights[rows])
    return rows, weights[rows] * whole[codes[rows]] / part[codes[rows]]


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return quoted(value) if isinstance(value, str) else label_text(value)
