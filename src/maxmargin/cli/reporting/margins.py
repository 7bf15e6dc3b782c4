"""A classifier's margins, its bounds, and the rows whose labels it doubts."""

from typing import Any

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices, normal_matrix
from maxmargin.analysis import bounds
from maxmargin.analysis.margins import margins
from maxmargin.cli.reporting import blocks, charts
from maxmargin.cli.reporting.blocks import Block, Findings, Section
from maxmargin.cli.reporting.classes import names_of, predicted_codes
from maxmargin.cli.tasks import Evaluation
from maxmargin.io.data.arrays import Arrays
from maxmargin.io.data.sparse_text import Rows
from maxmargin.plot.distribution import target_margin
from maxmargin.svm.model import KernelFit, approximation_of


class MarginAnalysis:
    """Of the rows whose labels are classes of the model. `codes` are those of `codes_of`."""

    def __init__(self, evaluation: Evaluation, codes: Indices) -> None:
        is_known = codes < len(evaluation.model.classes)
        self._evaluation = evaluation
        self._rows, self._codes = evaluation.labelled[is_known], codes[is_known]
        is_all = len(self._rows) == evaluation.X.shape[0]
        X = evaluation.X if is_all else normal_matrix(evaluation.X[self._rows])
        self._data = X, evaluation.model.classes[self._codes]
        self._margins = margins(evaluation.model, *self._data, evaluation.fit.settings.n_jobs)
        self.is_training = bool(
            is_known.all()
            and evaluation.model is evaluation.fit.model
            and bounds.is_training_data(evaluation.fit, *self._data)
        )

    def sections(self) -> list[Section]:
        found, held_out = self._bounds()
        return [
            Section("Margins", self._distribution()),
            Section("Bounds", found),
            Section("Rows to check", self._suspects(held_out)),
        ]

    def _distribution(self) -> list[Block]:
        model, hinge = self._evaluation.model, target_margin(self._evaluation.fit)
        text = (
            "A row's margin is the lead of its own class over the nearest rival. Below 0, the row "
            "is on the wrong side of a boundary."
        )
        if hinge:
            text += f" Training asks for at least {hinge:g}, the dashed line."
        if len(model.classes) > 2 and getattr(model, "pairwise", False):
            text += " A row that loses to one rival can still win the vote among all pairs."
        return [text, charts.of_margins(self._margins, hinge)]

    def _bounds(self) -> tuple[list[Block], Floats | None]:
        fit, source = self._evaluation.fit, self._evaluation.source
        if not self.is_training:
            return [self._why_not()], None
        weights = source.weights() if isinstance(source, Rows) else None
        arguments: Any = fit, *self._data, None if weights is None else weights[self._rows]
        try:
            record, held_out = bounds.estimate(*arguments)
        except InputError as error:
            return [f"There are no bounds. {error}"], None
        findings = record.findings()
        text = (
            "What the training rows say about new rows. A bound is a guarantee, and often a loose "
            "one; an estimate is a best guess; a measure is a fact about these rows."
        )
        if any("second class" in finding.meaning for finding in findings):
            text += f" The second class is {names_of(fit.model.classes)[1]}."
        if not isinstance(fit, KernelFit):
            text += (
                " A linear model keeps none of its rows, so this file is taken for the training "
                "data only because it has as many. If it is not, ignore this section."
            )
        return [text, Findings(findings)], held_out

    def _why_not(self) -> str:
        fit, rows = self._evaluation.fit, len(self._evaluation.labelled)
        if fit.is_foreign:
            return (
                "There are no bounds: they need the rows that trained the model, and an old "
                "tool's file does not say which those were."
            )
        if method := approximation_of(fit):
            return f"There are no bounds: they hold for exact fits, and not for {method}."
        if self._evaluation.handler.guesses_labels:
            return "There are no bounds: they do not hold for a model that guesses labels."
        if rows != fit.shape[0]:
            cause = f"it has {blocks.counted(rows, 'labelled row')}, and training had "
            cause += f"{fit.shape[0]:,}"
        else:
            cause = "its rows or labels differ from those, or are in another order"
        cure = "For the bounds, make a report on the training file."
        if isinstance(self._evaluation.source, Arrays):
            cure += " Of an .npz that has both parts, a report reads X_test."
        return (
            f"Bounds come from the rows that trained the model, and this is another file: {cause}. "
            f"If the model never saw these rows, the scores above are the better guide. {cure}"
        )

    def _suspects(self, held_out: Floats | None) -> list[Block]:
        evaluation, names = self._evaluation, names_of(self._evaluation.model.classes)
        doubts = -(self._margins if held_out is None else held_out)
        if not len(top := blocks.worst(doubts)):
            return ["No row is on the wrong side of a boundary, so the model doubts no label."]
        columns = {
            evaluation.unit.capitalize(): evaluation.places(self._rows[top]),
            "Label": [names[code] for code in self._codes[top]],
            "Prediction": [names[code] for code in predicted_codes(evaluation)[self._rows[top]]],
            "Margin": [f"{margin:.3f}" for margin in self._margins[top]],
        }
        text = "These rows are the likeliest to be mislabelled: they lie farthest on the wrong side"
        if held_out is not None:
            columns["If left out"] = [f"{margin:.3f}" for margin in held_out[top]]
            text += (
                ", by an estimate of the margin that each would have if left out of training. That "
                "also finds the rows that the model has learnt by heart"
            )
        elif self.is_training:
            text += ". A wrong label that the model has learnt by heart is not among them"
        text += ". A row may also just be a hard one."
        if (total := np.sum(doubts > 0)) > len(top):
            text += f" Here are the first {len(top)} of {total:,}."
        return [text, blocks.table(columns, (0, 1, 2))]
