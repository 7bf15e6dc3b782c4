"""A model's predictions for the rows of a file, for `predict` and `report`."""

from argparse import Namespace

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.rows import normal_matrix
from maxmargin.cli.messages import layout_of
from maxmargin.cli.tasks import HANDLERS, Evaluation
from maxmargin.io.data import read_any
from maxmargin.io.data.alignment import Shape, align, for_model
from maxmargin.io.data.labels import Content, qids_of
from maxmargin.io.data.notes import Say, counted
from maxmargin.io.data.spelling import label_text, listed


def evaluate(fit: Fit, options: Namespace, warn: Say) -> Evaluation:
    """Read the whole file of data, and predict its rows."""
    source = read_any(options.data, layout_of(options), Shape.of(fit).known, "test")
    return evaluate_rows(fit, source, options, warn)


def evaluate_rows(fit: Fit, source: Content, options: Namespace, warn: Say) -> Evaluation:
    handler, shape = HANDLERS[fit.settings.kind.task](options), Shape.of(fit)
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
        own = "" if classes is None else listed(list(map(label_text, classes.tolist())))
        note = "{title} has labels that the model does not know: {unknown}."
        note += " Its classes are {own}." * bool(own)
        warn(counted(note, title=source.name, unknown=listed(unknown, 20), own=own))
    return evaluation
