"""maxmargin predict"""

import json
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.parameters import check_n_jobs
from maxmargin._core.rows import normal_matrix
from maxmargin.cli.messages import layout_of, require_writable, say, warn
from maxmargin.cli.tasks import HANDLERS, Evaluation, in_batches
from maxmargin.io.data import read_any
from maxmargin.io.data.alignment import Shape, align, for_model
from maxmargin.io.data.labels import qids_of
from maxmargin.io.data.preparation import Say
from maxmargin.io.data.sparse_text import shortest
from maxmargin.io.data.spelling import csv_cell, label_text, listed
from maxmargin.io.models import read_model
from maxmargin.io.streams import suffix, write_lines
from maxmargin.svm.model import KernelFit


def run(options: Namespace) -> None:
    check_n_jobs(options.n_jobs)
    fit = read_model(options.model)
    if options.probability and not (
        fit.settings.probability if isinstance(fit, KernelFit) else fit.model.link
    ):
        raise InputError(
            f"{options.model} has no probabilities. Train a classifier with --probability, "
            "or use --model logistic."
        )
    if options.output:
        require_writable(options.output, options.model, options.data)
    evaluation = evaluate(fit, options, warn)
    rests = [""] * len(evaluation.predictions)
    if options.probability:
        rows = in_batches(evaluation.model.probabilities, evaluation.X, options).tolist()
        rests = ["".join(f" {shortest(value)}" for value in row) for row in rows]
    summary = "" if options.quiet else evaluation.summary
    path = options.output or "-"
    write_lines(path, _lines(evaluation.predictions.tolist(), rests, path))
    if summary:
        say(summary)


def evaluate(fit: Fit, options: Namespace, warn: Say) -> Evaluation:
    """Read the file of data, and predict its rows."""
    handler, shape = HANDLERS[fit.settings.kind.task](options), Shape.of(fit)
    source = read_any(options.data, layout_of(options), shape.known, "test")
    if options.qid and not handler.uses_qid:
        raise InputError("--qid is for ranking and sequence models.")
    qid = qids_of(source, options.qid) if handler.uses_qid else None
    classes = fit.model.classes if handler.has_classes else None
    data = align(shape, handler.for_alignment(source), warn, options.label, classes)
    model, X = for_model(fit, source.name, data.X, data.unseen, warn)
    X, labelled = normal_matrix(X), np.flatnonzero(handler.has_label(model, data))
    predictions = handler.predict(model, X, source, qid, warn)
    evaluation = Evaluation(fit, handler, source, model, X, data.y, labelled, qid, predictions)
    if unknown := list(map(label_text, handler.unknown_labels(evaluation))):
        message = f"{source.name} has labels that the model does not know: {listed(unknown, 20)}."
        if classes is not None:
            message += f" Its classes are {listed(list(map(label_text, classes.tolist())))}."
        warn(message)
    return evaluation


def _lines(labels: list[Any], rests: list[str], path: str) -> Iterator[str]:
    is_table = suffix(path) in (".csv", ".tsv", ".tab")
    for label, rest in zip(labels, rests, strict=True):
        if not isinstance(label, str):
            yield label_text(label) + rest
        elif is_table:
            yield csv_cell(label, rest)
        else:
            yield (json.dumps(label) if "\n" in label or "\r" in label else label) + rest
