"""A model, the rows of a file, and its predictions for them."""

from argparse import Namespace
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Indices, normal_matrix
from maxmargin.cli import predict
from maxmargin.cli.messages import layout_of, warn
from maxmargin.formats.alignment import Shape, align, for_model
from maxmargin.formats.data import Arrays, qids_of, read_any
from maxmargin.formats.models import read_model
from maxmargin.formats.sequences import by_qid
from maxmargin.formats.sparse_text import Rows
from maxmargin.formats.streams import display_name
from maxmargin.training.result import Outcome

label_text = predict._text


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    """Of the model's file."""
    fit: Outcome
    source: Any
    model: Any
    """It takes X, which may be wider than the training rows were."""
    X: Any
    y: Any
    labelled: Indices
    """The rows whose y counts."""
    qid: Any
    predictions: Any
    summary: str
    """The line that `predict` prints."""
    notes: list[str]
    """Warnings about the file."""

    @property
    def unit(self) -> str:
        """What `places` counts."""
        return "row" if isinstance(self.source, Arrays) else getattr(self.source, "unit", "line")

    def places(self, rows: Indices) -> list[str]:
        """Where the file has these rows."""
        numbers = rows + 1 if isinstance(self.source, Arrays) else self.source.lines[rows]
        return [str(number) for number in numbers.tolist()]


def read_case(options: Namespace) -> Case:
    notes: list[str] = []

    def note(message: str) -> None:
        notes.append(message)
        warn(message)

    fit = read_model(options.model)
    fit = replace(fit, settings=replace(fit.settings, n_jobs=options.n_jobs))
    shape, classes = Shape.of(fit), getattr(fit.model, "classes", None)
    source = rows = read_any(options.data, layout_of(options), shape.known, "test")
    machine, qid = fit.settings.machine, None
    if machine in ("rank", "sequence"):
        qid = qids_of(source, options.qid)
    elif options.qid:
        raise InputError("--qid is for ranking and sequence models.")
    if machine == "multilabel" and isinstance(source, Rows):
        rows = source._replace(labels=source.labels[:0], counts=0 * source.counts)
    is_text = classes is not None and classes.dtype.kind in "OUT"
    data = align(shape, rows, note, options.label, is_text)
    model, X = for_model(fit, source.name, data.X, data.unseen, note)
    X = normal_matrix(X)
    if machine == "sequence":
        order, starts = by_qid(source, qid, note)
        predictions = model.tag(normal_matrix(X[order]), starts, options.n_jobs)[np.argsort(order)]
    else:
        predictions = predict._predict(model, X, Namespace(**vars(options), probability=False))[0]
    summary = predict._summary(machine, model, predictions, data, source, qid)

    known = data.has_label
    if machine == "tsvc" and model.classes.tolist() == [-1, 1]:
        known = known & (data.y != 0)
    if known.any() and not known.all() and machine != "oneclass":
        notes.append(f"Rows without a label count in no score: {np.sum(~known):,} of them.")
    return Case(
        display_name(options.model), fit, source, model, X, data.y, np.flatnonzero(known), qid,
        predictions, summary, notes,
    )  # fmt: skip
