"""maxmargin predict"""

import sys
from argparse import Namespace
from typing import Any

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.rows import normal_matrix
from maxmargin._progress import progress
from maxmargin.cli import scores
from maxmargin.cli.messages import layout_of, require_writable, say, warn
from maxmargin.formats.alignment import Aligned, Shape, align, for_model
from maxmargin.formats.data import label_sets, qids_of, read_any
from maxmargin.formats.models import read_model
from maxmargin.formats.sequences import by_qid
from maxmargin.formats.sparse_text import Rows, shortest
from maxmargin.formats.streams import write_lines
from maxmargin.training.result import Fit
from maxmargin.training.settings import check

_BATCH = 16_384  # rows between steps of the progress bar


def run(options: Namespace) -> None:
    check("n_jobs", options.n_jobs)
    fit = read_model(options.model)
    if options.probability and not (
        fit.settings.probability if isinstance(fit, Fit) else fit.model.link
    ):
        raise InputError(
            f"{options.model} has no probabilities. Train a classifier with --probability, "
            "or use --model logistic."
        )
    if options.output:
        require_writable(options.output, options.model, options.data)
    shape, classes = Shape.of(fit), getattr(fit.model, "classes", None)
    source = rows = read_any(options.data, layout_of(options), shape.known, "test")
    machine, qid = fit.settings.machine, None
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

    if machine == "sequence":
        order, starts = by_qid(source, qid, warn)
        predictions = model.tag(normal_matrix(X[order]), starts, options.n_jobs)[np.argsort(order)]
        lines = list(map(_text, predictions.tolist()))
    else:
        predictions, lines = _predict(model, X, options)
    summary = "" if options.quiet else _summary(machine, model, predictions, data, source, qid)
    write_lines(options.output or "-", lines)
    if summary:
        say(summary)


def _predict(model: Any, X: Any, options: Namespace) -> tuple[Any, list[str]]:
    parts, lines = [], []
    with progress("Predicting", shown=not options.quiet and sys.stderr.isatty()) as report:
        for at in range(0, X.shape[0], _BATCH):
            batch = normal_matrix(X[at : at + _BATCH])
            parts.append(model.predict(batch, options.n_jobs))
            columns = [parts[-1].tolist()]
            if options.probability:
                columns += model.probabilities(batch, options.n_jobs).T.tolist()
            lines += [" ".join(map(_text, row)) for row in zip(*columns, strict=True)]
            report(len(lines) / X.shape[0], np.nan)
    return np.concatenate(parts), lines


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(str(label) for label, is_on in enumerate(value) if is_on)
    return shortest(value) if isinstance(value, float) else str(value)


def _summary(
    machine: str, model: Any, predictions: Any, data: Aligned, source: Any, qid: Any
) -> str:
    if machine == "oneclass":
        return scores.of_outliers(predictions)
    if machine == "multilabel":
        has_sets = len(getattr(source, "labels", ())) or np.ndim(getattr(source, "y", 0)) == 2
        return scores.of_sets(predictions, label_sets(source)) if has_sets else ""
    known = data.has_label
    if machine == "tsvc" and model.classes.tolist() == [-1, 1]:
        known = known & (data.y != 0)
    if not known.any():
        return ""
    if machine == "rank" and data.y.dtype.kind != "U":
        return scores.of_ranking(
            predictions[known], data.y[known], qid if qid is None else qid[known]
        )
    return scores.of_values(
        predictions[known], data.y[known], getattr(model, "classes", None) is None
    )
