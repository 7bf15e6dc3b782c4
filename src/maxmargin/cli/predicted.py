"""What a model predicts for the rows of a file, and how that compares with their labels."""

import sys
from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.progress import progress
from maxmargin._core.rows import Matrix, normal_matrix
from maxmargin.cli import scores
from maxmargin.cli.messages import layout_of
from maxmargin.io.data import read_any
from maxmargin.io.data.alignment import Shape, align, for_model
from maxmargin.io.data.labels import by_qid, label_sets, qids_of
from maxmargin.io.data.preparation import Say
from maxmargin.io.data.sparse_text import Rows, shortest

_BATCH = 16_384  # rows between steps of the progress bar


class Predicted(NamedTuple):
    machine: str
    source: Any
    model: Any
    """It takes X, which may be wider than the training rows were."""
    X: Matrix
    y: Any
    has_label: Any
    qid: Any
    predictions: Any

    def summary(self) -> str:
        """One line, or none if there are no labels."""
        machine, source, model, _, y, known, qid, predictions = self
        if machine == "oneclass":
            return scores.of_outliers(predictions)
        if machine == "multilabel":
            has_sets = len(getattr(source, "labels", ())) or np.ndim(getattr(source, "y", 0)) == 2
            return scores.of_sets(predictions, label_sets(source)) if has_sets else ""
        if not known.any():
            return ""
        if machine == "rank" and y.dtype.kind != "U":
            return scores.of_ranking(
                predictions[known], y[known], qid if qid is None else qid[known]
            )
        return scores.of_values(
            predictions[known], y[known], getattr(model, "classes", None) is None
        )


def predict_file(fit: Fit, options: Namespace, warn: Say) -> Predicted:
    shape, classes = Shape.of(fit), getattr(fit.model, "classes", None)
    source = rows = read_any(options.data, layout_of(options), shape.known, "test")
    machine, qid = fit.settings.kind.name, None
    if machine in ("rank", "sequence"):
        qid = qids_of(source, options.qid)
    elif options.qid:
        raise InputError("--qid is for ranking and sequence models.")
    if machine == "multilabel" and isinstance(source, Rows):
        rows = source._replace(labels=source.labels[:0], counts=0 * source.counts)
    data = align(
        shape, rows, warn, options.label, classes is not None and classes.dtype.kind in "OUT"
    )
    model, X = for_model(fit, source.name, data.X, data.unseen, warn)
    X, known = normal_matrix(X), data.has_label
    if machine == "tsvc" and model.classes.tolist() == [-1, 1]:
        known = known & (data.y != 0)
    if machine == "sequence":
        order, starts = by_qid(source, qid, warn)
        predictions = model.tag(X[order], starts, options.n_jobs)[np.argsort(order)]
    else:
        predictions = in_batches(model.predict, X, options)
    return Predicted(machine, source, model, X, data.y, known, qid, predictions)


def in_batches(function: Any, X: Matrix, options: Namespace) -> Any:
    parts = []
    with progress("Predicting", shown=not options.quiet and sys.stderr.isatty()) as report:
        for at in range(0, X.shape[0], _BATCH):
            parts.append(function(X[at : at + _BATCH], options.n_jobs))
            report(min((at + _BATCH) / X.shape[0], 1), np.nan)
    return np.concatenate(parts)


def label_text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(str(label) for label, is_on in enumerate(value) if is_on)
    return shortest(value) if isinstance(value, float) else str(value)
