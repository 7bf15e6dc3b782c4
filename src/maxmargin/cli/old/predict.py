"""LIBSVM's svm-predict and LIBLINEAR's predict."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats, normal_matrix
from maxmargin.cli.messages import require_writable, warn
from maxmargin.cli.old import validation
from maxmargin.cli.old.flags import Arguments
from maxmargin.interop.old.scores import score_lines
from maxmargin.io.data.alignment import Shape, align, for_model
from maxmargin.io.data.sparse_text import Rows, read_rows
from maxmargin.io.data.spelling import unpadded
from maxmargin.io.models import read_model
from maxmargin.io.models.shared import order_of
from maxmargin.io.streams import write_lines


class Inputs(NamedTuple):
    fit: Fit
    """Its model takes X, which may be wider than the training rows were."""
    X: Any
    y: Floats
    """NaN where there is no label."""
    rows: Rows


def read_inputs(data: str, model: str, output: str, *, sequences: bool = False) -> Inputs:
    fit = read_model(model)
    kind = fit.settings.kind
    if kind.task is Task.MULTILABEL or (kind.task is Task.SEQUENCE) != sequences:
        raise InputError(f"{model} is a model of the kind {kind.name}. Use maxmargin predict.")
    require_writable(output, data, model)
    rows = read_rows(data)
    aligned = align(Shape.of(fit), rows, warn)
    ready, X = for_model(fit, rows.name, aligned.X, aligned.unseen, warn)
    if getattr(ready, "classes", None) is not None:
        ready = replace(ready, classes=unpadded(ready.classes))
    return Inputs(replace(fit, model=ready), normal_matrix(X), aligned.y, rows)


def run(arguments: Arguments) -> None:
    data, path, output = arguments.files
    fit, X, y, _ = read_inputs(data, path, output)
    model, classes, report = fit.model, getattr(fit.model, "classes", None), []
    if classes is not None and classes.dtype.kind not in "biuf":
        raise InputError(f"The classes of {path} are text. Use maxmargin predict.")
    spread, wants_probabilities = getattr(model, "spread", None), arguments.values["b"]
    has_probabilities = fit.has_probabilities
    if wants_probabilities and not has_probabilities and spread is None:
        raise InputError(
            f"{path} has no probabilities. Train with svm-train -b 1, or liblinear-train -s 0."
        )
    can_estimate = has_probabilities or spread is not None
    if can_estimate and not wants_probabilities and arguments.command == "svm-predict":
        report.append("Model supports probability estimates, but disabled in prediction.")
    if wants_probabilities and spread is not None:
        report.append(validation.LAPLACE.format(f"{spread:g}"))

    predictions, table = validation.predictions_of(model, X, wants_probabilities and spread is None)
    lines = [f"{value:.17g}" for value in predictions.astype(float).tolist()]
    if table is not None:
        lines = [
            " ".join([line, *(f"{p:g}" for p in row)])
            for line, row in zip(lines, table.tolist(), strict=True)
        ]
        lines.insert(0, _header(model))
    write_lines(output, lines)

    predictions, y = predictions[~np.isnan(y)], y[~np.isnan(y)]
    if len(y):
        is_regression = classes is None and fit.settings.kind.task is not Task.NOVELTY
        report += score_lines(predictions, y, is_regression, arguments.command == "svm-predict")
    if report and not arguments.values["q"]:
        print("\n".join(report))


def _header(model: Any) -> str:
    """Of the columns of probabilities."""
    if not hasattr(model, "classes"):
        return "label normal outlier"
    return " ".join(["labels", *(f"{float(k):.17g}" for k in model.classes[order_of(model)])])
