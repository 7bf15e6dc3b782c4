"""maxmargin predict"""

from argparse import Namespace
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
from maxmargin.io.models import read_model
from maxmargin.io.streams import write_lines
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
    columns = [evaluation.predictions.tolist()]
    if options.probability:
        columns += in_batches(evaluation.model.probabilities, evaluation.X, options).T.tolist()
    summary = "" if options.quiet else evaluation.summary
    lines = (" ".join(map(label_text, row)) for row in zip(*columns, strict=True))
    write_lines(options.output or "-", lines)
    if summary:
        say(summary)


def evaluate(fit: Fit, options: Namespace, warn: Say) -> Evaluation:
    """Read the file of data, and predict its rows."""
    handler, shape = HANDLERS[fit.settings.kind.task](options), Shape.of(fit)
    source = read_any(options.data, layout_of(options), shape.known, "test")
    if options.qid and not handler.uses_qid:
        raise InputError("--qid is for ranking and sequence models.")
    qid = qids_of(source, options.qid) if handler.uses_qid else None
    classes = getattr(fit.model, "classes", None)
    is_text = classes is not None and classes.dtype.kind in "OUT"
    data = align(shape, handler.for_alignment(source), warn, options.label, is_text)
    model, X = for_model(fit, source.name, data.X, data.unseen, warn)
    X, labelled = normal_matrix(X), np.flatnonzero(handler.has_label(model, data))
    predictions = handler.predict(model, X, source, qid, warn)
    return Evaluation(fit, handler, source, model, X, data.y, labelled, qid, predictions)


def label_text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(str(label) for label, is_on in enumerate(value) if is_on)
    return shortest(value) if isinstance(value, float) else str(value)
