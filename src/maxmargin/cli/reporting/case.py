"""A model, the rows of a file, and its predictions for them."""

from argparse import Namespace
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maxmargin._core.fit import Fit
from maxmargin._core.rows import Indices
from maxmargin.cli.messages import warn
from maxmargin.cli.predicted import predict_file
from maxmargin.io.data.arrays import Arrays
from maxmargin.io.models import read_model
from maxmargin.io.streams import display_name


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    """Of the model's file."""
    fit: Fit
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
    fit = replace(fit, settings=fit.settings.replace(n_jobs=options.n_jobs))
    found = predict_file(fit, options, note)
    known = found.has_label
    if known.any() and not known.all() and found.machine != "oneclass":
        notes.append(f"Rows without a label count in no score: {np.sum(~known):,} of them.")
    return Case(
        display_name(options.model), fit, found.source, found.model, found.X, found.y,
        np.flatnonzero(known), found.qid, found.predictions, found.summary(), notes,
    )  # fmt: skip
