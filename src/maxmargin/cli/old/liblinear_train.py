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
_DEFAULTS = {"c": 1.0, "p": 0.1, "n": 0.5}
FOLDS_OF_SEARCH = 5
_TUBES = 20  # widths that -C tries
_SETTLED = 3  # doublings of C that hardly change any fold's weights, after which -C stops


def run(arguments: Arguments) -> None:
    flags = arguments.values
    number = solver_number(flags)
    if flags["C"] and flags["s"] is None:
        say("Solver not specified. Using -s 2")
    path = None if flags["C"] or flags["v"] is not None else training.model_path(arguments)
    learner = Learner(flags, training.read_from_one(arguments.files[0], "LIBLINEAR"))
    if path is not None:
        fit = learner.fit()
        write_lines(path, liblinear.lines(fit, number, flags["B"]))
        learner.print_summary(fit)
    elif flags["C"]:
        folds = learner.folds(validation.Rand())
        print(f"Doing parameter search with {folds.count}-fold cross validation.")
        learner.print_search(folds)
    else:
        learner.print_cross_validation(learner.folds(validation.Rand()))


def solver_number(flags: dict[str, Any]) -> int:
    return int(flags["s"]) if flags["s"] is not None else 2 if flags["C"] else 1


def value_of(flags: dict[str, Any], letter: str) -> float:
    """The parser leaves these flags None, as -C asks whether they were given."""
    return _DEFAULTS[letter] if flags[letter] is None else float(flags[letter])


class Learner:
    """The three things that the flags can ask for: a fit, cross-validation, or a search."""

    def __init__(self, flags: dict[str, Any], rows: Rows) -> None:
        solver = liblinear.SOLVERS[solver_number(flags)]
        if solver.task is Task.NOVELTY and (flags["C"] or flags["B"] >= 0):
            raise InputError("-s 21 takes neither -B nor -C.")
        if flags["R"] and flags["B"] != 1:
            raise InputError("-R needs -B 1.")
        self._flags, self._rows, self._is_regression = flags, rows, solver.task is Task.REGRESSION
        self._y = training.labels_for(solver.task, rows, "For regression, use -s 11.")
        with training.flags_named(_LETTERS):
            self._settings = _settings(solver, flags, self._y)

    def fit(self) -> Any:
        X, weights = self._rows.features(), self._rows.weights()
        return training.fit_rows(self._settings, X, self._y, weights, not self._flags["q"])

    def print_summary(self, fit: Any) -> None:
        if not self._flags["q"]:
            print(f"optimization finished, #iter = {fit.steps.max()}\n{certificate(fit)}")

    def folds(self, rand: validation.Rand) -> "_Folds":
        count = FOLDS_OF_SEARCH if self._flags["v"] is None else self._flags["v"]
        return _Folds(self._rows, self._y, validation.fold_count(count, len(self._y)), rand)

    def print_cross_validation(self, folds: "_Folds") -> float:
        predictions = folds.predict(self._settings)
        return validation.print_cross_validation(predictions, self._y, self._is_regression)

    def print_search(self, folds: "_Folds") -> tuple[float, float, float]:
        """Returns the best C, its ε or -1, and its mean squared error or its share of hits."""
        loss, C, tube = _search(folds, self._settings, self._flags)
        if self._is_regression:
            print(f"Best C = {C:g} Best p = {tube:g}  CV MSE = {loss:g}")
            return C, tube, loss
        print(f"Best C = {C:g}  CV accuracy = {100 - 100 * loss:g}%")
        return C, -1.0, 1 - loss


def _settings(solver: liblinear.Solver, flags: dict[str, Any], y: Any) -> Any:
    if not flags["e"] > 0:
        raise InputError("-e must be above 0.")
    values: dict[str, Any] = {"penalize_intercept": False} if flags["R"] else {}
    if solver.task is Task.NOVELTY:
        values |= {"nu": value_of(flags, "n"), "tol": min(flags["e"], 1e-3)}
    else:
        tol = float(np.clip(flags["e"], 1e-5, 0.01) ** 2)
        values |= {"C": value_of(flags, "c"), "tol": tol, "max_iter": 1000}
    if solver.task is Task.REGRESSION:
        values["epsilon"] = value_of(flags, "p")
    elif solver.task is Task.CLASSIFICATION:
        weights = {label: weight or _WEIGHTLESS for label, weight in flags["w"].items()}
        values["class_weight"] = training.known_weights(weights, y)
    return solver.settings_with(flags["B"], n_jobs=flags["m"], **values)


class _Folds:
    """Cross-validation in which each fold can warm-start from its last model."""

    def __init__(self, rows: Rows, y: Any, count: int, rand: validation.Rand) -> None:
        self.X, self.y, self.count, self._weights = rows.features(), y, count, rows.weights()
        self._folds, self._last = validation.libsvm_folds(len(y), count, rand), dict[int, Any]()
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


def _search(folds: _Folds, settings: Any, flags: dict[str, Any]) -> tuple[float, float, float]:
    """-C: for each width of the tube, follow the regularization path while C doubles.

    Returns the least loss, with its C and its width.
    """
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
    return best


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
