"""LIBSVM's svm-train."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from maxmargin._core.registry import Task, settings_of
from maxmargin._core.rows import Floats, Indices
from maxmargin.cli.old import training, validation
from maxmargin.cli.old.flags import Arguments
from maxmargin.io.data.sparse_text import Rows, read_rows
from maxmargin.io.models import write_model
from maxmargin.io.models.libsvm import SVM_TYPES
from maxmargin.io.models.shared import order_of
from maxmargin.kernels.functions import kernel_of_code
from maxmargin.svm.model import Classifier, KernelFit, Regressor
from maxmargin.svm.multiclass import pairs_in_order
from maxmargin.svm.parameters import DualSettings

_LETTERS = {
    "C": "c",
    "nu": "n",
    "epsilon": "p",
    "degree": "d",
    "coef0": "r",
    "tol": "e",
    "cache_size": "m",
}


def run(arguments: Arguments) -> None:
    flags = arguments.values
    path = None if flags["v"] is not None else training.model_path(arguments)
    learner = learner_of(flags, read_rows(arguments.files[0]), validation.Rand())
    if path is None:
        learner.print_cross_validation(flags["v"])
        return
    fit, _, lines = learner.final_fit(flags)
    write_model(fit, path, "libsvm")
    for line in lines:
        print(line)


def learner_of(flags: dict[str, Any], rows: Rows, rand: validation.Rand) -> "Learner":
    defaults = settings_of(list(SVM_TYPES.values())[flags["s"]])
    task, declared = defaults.kind.task, defaults.parameters
    y = training.labels_for(task, rows, "For regression, use -s 3.")
    values = {name: flags[key] for name, key in _LETTERS.items() if declared[name].is_flag}
    if task is not Task.REGRESSION:
        values["probability"] = bool(flags["b"])
    if task is Task.CLASSIFICATION:
        values["class_weight"] = training.known_weights(flags["w"], y)
    with training.flags_named(_LETTERS | {"gamma": "g", "class_weight": "w"}):
        settings = defaults.replace(
            kernel=kernel_of_code(flags["t"]).name,
            gamma=flags["g"] or 1 / max(rows.X.shape[1] - 1, 1),
            shrinking=bool(flags["h"]),
            random_state=0,
            **values,
        )
    return Learner(settings, rows, y, rand)


class Learner:
    """Trains on any subset of a file's rows. A precomputed kernel is cut to that subset."""

    def __init__(self, settings: DualSettings, rows: Rows, y: Any, rand: validation.Rand) -> None:
        self._settings, self._y, self._weights, self._rand = settings, y, rows.weights(), rand
        self._serials: Indices | None = None
        if settings.kernel_class.is_precomputed:
            width = rows.X.shape[1] - 1
            fault = f"with -t 4 a row starts with 0:its number, from 1 to {width}."
            self._serials, self._X, self._base = rows.serials(width, fault), rows.X[:, 1:], 1
        else:
            self._X, self._base = rows.features(), rows.index_base

    def fit(self, rows: Indices, shown: bool = False) -> Any:
        X = self._X if len(rows) == len(self._y) else self._X[rows]
        X = X if self._serials is None else X[:, self._serials[rows]].toarray()
        weights = None if self._weights is None else self._weights[rows]
        fit = training.fit_rows(self._settings, X, self._y[rows], weights, shown, self._base)
        self._support = rows[fit.model.expansion.support]
        if self._serials is None:
            return fit
        expansion = replace(fit.model.expansion, support=self._serials[self._support])
        return replace(fit, model=replace(fit.model, expansion=expansion))

    def final_fit(self, flags: dict[str, Any]) -> tuple[KernelFit, Indices, list[str]]:
        """The fit to all rows, the row of each support vector, and the lines to print."""
        fit = self.fit(np.arange(len(self._y)), shown=not flags["q"])
        support, lines = self._support, [] if flags["q"] else self.summary(fit)
        if flags["b"] and self._settings.kind.task is Task.REGRESSION:
            errors = np.abs(self._y - self.cross_validate(5))
            spread = float(errors[errors <= 5 * np.sqrt(2) * errors.mean()].mean())  # no outliers
            fit = replace(fit, model=Regressor(fit.model.expansion, spread))
            lines = lines and [validation.LAPLACE.format(f" {spread:g}"), *lines]
        return fit, support, lines

    def print_cross_validation(self, count: int) -> float:
        predictions = self.cross_validate(validation.fold_count(count, len(self._y)))
        is_regression = self._settings.kind.task is Task.REGRESSION
        return validation.print_cross_validation(predictions, self._y, is_regression)

    def _rows(self, rows: Indices) -> Any:
        return self._X[rows] if self._serials is None else self._X[rows].toarray()

    def cross_validate(self, count: int) -> Floats:
        def predict(kept: Indices, held: Indices) -> Any:
            model = self.fit(kept[ranks[kept].argsort(kind="stable")]).model
            return validation.predictions_of(model, self._rows(held), self._settings.probability)[0]

        is_classifier = self._settings.kind.task is Task.CLASSIFICATION
        classes = self._y if is_classifier else None
        ranks = np.zeros(len(self._y), np.int64)
        if is_classifier:  # Each fold has the file's order of labels, which settles tied votes.
            places = np.unique(self._y, return_inverse=True)[1]
            ranks = validation.label_order(self._y).argsort()[places]
        folds = validation.libsvm_folds(len(self._y), count, self._rand, classes)
        return validation.held_out_predictions(folds, self._y, predict)

    def summary(self, fit: KernelFit) -> list[str]:
        """LIBSVM's lines for each subproblem of the latest fit, which is of all rows."""
        settings, model, y = self._settings, fit.model, self._y
        task = settings.kind.task
        matrix, lines = model.expansion.coefficients.tocsc(), []
        weights = np.ones(len(y)) if self._weights is None else self._weights
        if not settings.uses_nu and fit.class_weights is not None:
            weights = weights * fit.class_weights[np.unique(y, return_inverse=True)[1]]
        for output, sign, rows in _subproblems(model, y):
            span = slice(*matrix.indptr[output : output + 2])
            sizes, support = np.abs(matrix.data[span]), self._support[matrix.indices[span]]
            primal, C = fit.objectives[output], settings.C
            value = abs(primal) * np.nan_to_num(fit.gaps[output]) - primal
            lines += ["*", f"optimization finished, #iter = {fit.steps[output]}"]
            if settings.uses_nu and task is Task.CLASSIFICATION:
                C = sizes.sum() / (settings.nu * weights[rows].sum())
                lines, value = [*lines, f"C = {C:f}"], value * C * C
            is_bound = sizes >= C * weights[support] * (1 - 1e-12)
            if settings.uses_nu and task is Task.REGRESSION and not is_bound.all():
                free = support[~is_bound][:100]
                tube = np.median(np.abs(y[free] - model.predict(self._rows(free), None)))
                lines.append(f"epsilon = {tube:f}")
            elif not settings.uses_nu and np.ptp(weights[rows]) == 0:
                lines.append(f"nu = {sizes.sum() / (C * weights[rows].sum()):f}")
            lines.append(f"obj = {value:f}, rho = {-sign * model.expansion.intercept[output]:f}")
            lines.append(f"nSV = {len(sizes)}, nBSV = {is_bound.sum()}")
        lines += [f"Total nSV = {matrix.shape[0]}"] * isinstance(model, Classifier)
        return lines


def _subproblems(model: Any, y: Any) -> Iterator[tuple[int, float, Any]]:
    """In LIBSVM's order: our output, its sign against LIBSVM's, and which rows take part."""
    if not isinstance(model, Classifier):
        yield 0, 1.0, np.ones(len(y), bool)
        return
    order = order_of(model)
    pairs = itertools.combinations(model.classes[order], 2)
    for output, sign, (first, second) in zip(*pairs_in_order(order), pairs, strict=True):
        yield output, sign, (y == first) | (y == second)
