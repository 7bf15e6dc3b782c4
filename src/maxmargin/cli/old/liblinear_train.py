"""LIBLINEAR's train."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats, Indices
from maxmargin.cli.messages import certificate, say
from maxmargin.cli.old import training, validation
from maxmargin.cli.old.flags import Arguments
from maxmargin.io.data.sparse_text import Rows
from maxmargin.io.models import liblinear
from maxmargin.io.streams import write_lines
from maxmargin.linear.parameters import LogisticSettings

_LETTERS = {"C": "c", "epsilon": "p", "nu": "n", "class_weight": "w", "n_jobs": "m"}
_WEIGHTLESS = 1e-15  # LIBLINEAR fits a class of weight 0, which our training would leave out.
_TUBES = 20  # widths that -C tries
_SETTLED = 3  # doublings of C that hardly change any fold's weights, after which -C stops


def run(arguments: Arguments) -> None:
    flags = arguments.values
    number = flags["s"] if flags["s"] is not None else 2 if flags["C"] else 1
    solver = liblinear.SOLVERS[number]
    if flags["C"] and flags["s"] is None:
        say("Solver not specified. Using -s 2")
    if solver.task is Task.NOVELTY and (flags["C"] or flags["B"] >= 0):
        raise InputError("-s 21 takes neither -B nor -C.")
    if flags["R"] and flags["B"] != 1:
        raise InputError("-R needs -B 1.")
    path = None if flags["C"] or flags["v"] is not None else training.model_path(arguments)
    rows = training.read_from_one(arguments.files[0], "LIBLINEAR")
    y = training.labels_for(solver.task, rows, "For regression, use -s 11.")
    with training.flags_named(_LETTERS):
        settings = _settings(solver, flags, y)

    if path is not None:
        fit = training.fit_rows(settings, rows.features(), y, rows.weights(), not flags["q"])
        write_lines(path, liblinear.lines(fit, number, flags["B"]))
        if not flags["q"]:
            print(f"optimization finished, #iter = {fit.steps.max()}\n{certificate(fit)}")
        return
    folds = _Folds(rows, y, validation.fold_count(5 if flags["v"] is None else flags["v"], len(y)))
    if flags["C"]:
        _search(folds, settings, flags)
    else:
        predictions = folds.predict(settings)
        validation.print_cross_validation(predictions, y, solver.task is Task.REGRESSION)


def _settings(solver: liblinear.Solver, flags: dict[str, Any], y: Any) -> Any:
    def given(letter: str, default: float) -> float:
        return default if flags[letter] is None else float(flags[letter])

    if not flags["e"] > 0:
        raise InputError("-e must be above 0.")
    values: dict[str, Any] = {"penalize_intercept": False} if flags["R"] else {}
    if solver.task is Task.NOVELTY:
        values |= {"nu": given("n", 0.5), "tol": min(flags["e"], 1e-3)}
    else:
        tol = float(np.clip(flags["e"], 1e-5, 0.01) ** 2)
        values |= {"C": given("c", 1), "tol": tol, "max_iter": 1000}
    if solver.task is Task.REGRESSION:
        values["epsilon"] = given("p", 0.1)
    elif solver.task is Task.CLASSIFICATION:
        weights = {label: weight or _WEIGHTLESS for label, weight in flags["w"].items()}
        values["class_weight"] = training.known_weights(weights, y)
    return solver.settings_with(flags["B"], n_jobs=flags["m"], **values)


class _Folds:
    """Cross-validation in which each fold can warm-start from its last model."""

    def __init__(self, rows: Rows, y: Any, count: int) -> None:
        self.X, self.y, self.count, self._weights = rows.features(), y, count, rows.weights()
        self._folds, self._last = validation.libsvm_folds(len(y), count), dict[int, Any]()
        self.change = math.inf
        """The most by which a fold's weights changed in the last call, over their length."""

    def predict(self, settings: Any) -> Floats:
        def one(kept: Indices, held: Indices) -> Any:
            earlier = self._last.get(held[0])
            weights = None if self._weights is None else self._weights[kept]
            fit = training.fit_rows(settings, self.X[kept], self.y[kept], weights, earlier=earlier)
            if settings.warm_start:
                before = 0 if earlier is None else earlier.model.coef
                moved = np.linalg.norm(fit.model.coef - before)
                self.change = max(self.change, float(moved / (np.linalg.norm(fit.model.coef) or 1)))
                self._last[held[0]] = fit
            return fit.model.predict(self.X[held], None)

        self.change = 0.0
        return validation.held_out_predictions(self._folds, self.y, one)


def _search(folds: _Folds, settings: Any, flags: dict[str, Any]) -> None:
    """-C: for each width of the tube, follow the regularization path while C doubles."""
    print(f"Doing parameter search with {folds.count}-fold cross validation.")
    y, settings, best = folds.y, settings.replace(warm_start=True), (math.inf, 0.0, 0.0)
    is_regression = settings.kind.task is Task.REGRESSION
    widest = float(np.abs(y).max())
    tubes = np.arange(_TUBES)[::-1] * (widest / _TUBES) if is_regression else np.zeros(1)
    for tube in tubes[tubes <= (flags["p"] or math.inf)].tolist():  # -p 0 sets no limit.
        settled = 0
        for C in _costs(folds, settings, flags, tube):
            changes = {"C": C} | ({"epsilon": tube} if is_regression else {})
            predictions = folds.predict(settings.replace(**changes))
            loss = float(np.mean(np.square(predictions - y) if is_regression else predictions != y))
            best = min(best, (loss, C, tube), key=lambda entry: entry[0])
            if is_regression:
                score = f"p={tube:7.2f}\tMean squared error={loss:g}"
            else:
                score = f"rate={100 - 100 * loss:g}"
            if not flags["q"]:
                print(f"log2c={math.log2(C):7.2f}\t{score}", flush=True)
            settled = settled + 1 if folds.change < 1e-3 else 0
            if settled == _SETTLED:
                break
    if is_regression:
        print(f"Best C = {best[1]:g} Best p = {best[2]:g}  CV MSE = {best[0]:g}")
    else:
        print(f"Best C = {best[1]:g}  CV accuracy = {100 - 100 * best[0]:g}%")


def _costs(folds: _Folds, settings: Any, flags: dict[str, Any], tube: float) -> Iterator[float]:
    """Doubling, from a C so small that every row is inside the margin (Chu and others, 2015)."""
    y, most = folds.y, 2.0**10
    longest = float(folds.X.power(2).sum(axis=1).max()) + max(flags["B"], 0) ** 2 or 1.0
    least = 1 / (len(y) * longest * (1 if isinstance(settings, LogisticSettings) else 2))
    if settings.kind.task is Task.REGRESSION:
        loss, most = np.square(np.maximum(np.abs(y) - tube, 0)).sum(), 2.0**20
        least = 0.01 * loss / (8 * np.abs(y).sum() ** 2 * longest) if loss else most
    C = flags["c"] or 2.0 ** math.floor(math.log2(max(least, 1e-300)))
    yield C
    while (C := 2 * C) <= most:
        yield C
