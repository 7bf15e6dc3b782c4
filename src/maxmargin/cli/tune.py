"""maxmargin tune"""

import time
from argparse import Namespace
from typing import Any

import numpy as np

from maxmargin._core.backend import placed
from maxmargin._core.data import even_folds, row_weights
from maxmargin._core.errors import InputError
from maxmargin._core.progress import progress
from maxmargin._core.registry import Task, kind_named
from maxmargin.cli.advice import judge_search
from maxmargin.cli.messages import Narrator, teller, warn
from maxmargin.cli.model_flags import as_flag
from maxmargin.cli.settings import settings_for
from maxmargin.cli.tasks import TrainingData
from maxmargin.cli.train import shows_progress, train_and_save, training_data
from maxmargin.io.data.preparation import Say
from maxmargin.search.constant import best_constant
from maxmargin.search.grid import Grid, gammas_warning, grid_of, linear_grid
from maxmargin.search.linear import linear_search
from maxmargin.search.path import SCORE, Fold, Search
from maxmargin.search.scorers import DEFAULT_SCORING, scorer_of
from maxmargin.search.train import SearchResult, grid_search


def run(options: Namespace) -> None:
    if options.gammas is not None and not _has_kernel(kind_named(options.model or "svc")):
        raise InputError(f"--gammas is for --model svc or svr, not {options.model}.")
    if options.epsilons is not None and options.epsilon is not None:
        raise InputError("Give --epsilon or --epsilons, not both.")
    with training_data(options, finds_amounts=True) as training:
        _tune(training, options, teller(options))


def _has_kernel(settings: Any) -> bool:
    return "kernel" in settings.parameters


def _tune(training: TrainingData, options: Namespace, tell: Say) -> None:
    settings = settings_for(options, training, lambda _: None)
    training = training._replace(X=placed(settings, training.X))
    y, task, is_weighted = training.y, settings.kind.task, training.weights is not None
    if options.epsilons is not None and not (task is Task.REGRESSION and _has_kernel(settings)):
        raise InputError(f"--epsilons is for --model svr, not {settings.kind.name}.")
    folds, quantile = _folds(settings, y, options.folds), getattr(settings, "quantile", None)
    scoring = options.scoring or ("d2_pinball" if quantile else DEFAULT_SCORING[task])
    weights = row_weights(training.weights, len(y), warn)
    training = training._replace(weights=weights if is_weighted else None)  # It has warned of them.
    start, search = time.perf_counter(), _of_kernel if _has_kernel(settings) else _of_linear
    grid, result = search(settings, training, folds, options)
    best, tubes = result.best_point, grid.epsilons or [None]
    means = result.mean_scores.reshape(len(grid.Cs), len(tubes), -1)
    means = means[:, tubes.index(best.get("epsilon"))]  # The table is of the best ε.
    tell(f"{_table(grid, means)}\nSearched in {time.perf_counter() - start:.1f} s.")
    # At the edge of a plateau, a wider grid would gain nothing.
    if (message := grid.edge_warning({"gamma": None} | best)) and np.ptp(means) != 0:
        warn(f"{message} Give --Cs{' or --gammas' * bool(grid.gammas)}.")
    train_and_save(settings.replace(**result.refit_changes), training, options)
    constant = best_constant(task, y, weights, options.scoring, folds, quantile)
    judge_search(result.table[result.best_index, :, SCORE], constant, scoring, y, task, options)
    point = " ".join(f"{name}={value}" for name, value in best.items())
    print(f"{point} {scoring}={result.best_score:.6g}")


def _of_kernel(
    settings: Any, training: TrainingData, folds: list[Fold], options: Namespace
) -> tuple[Grid, SearchResult]:
    X, y = training.X, training.y
    grid = grid_of(settings, X, y, options.Cs, options.gammas, training.weights, options.epsilons)
    if message := gammas_warning(settings, options.gammas, as_flag):
        warn(f"--{message}")
    sizes = f"{len(grid.Cs)} values of C and {len(grid.gammas)} of gamma"
    teller(options)(f"Searching {sizes}, with {len(folds)} folds.")
    search = Search.of(settings, X, y, training.weights, options.scoring, warn)
    with progress("Searching", shown=shows_progress(options)) as report:
        return grid, grid_search(search, grid, folds, Narrator(report))


def _of_linear(
    settings: Any, training: TrainingData, folds: list[Fold], options: Namespace
) -> tuple[Grid, SearchResult]:
    X, y = training.X, training.y
    grid = linear_grid(settings, X, y, options.Cs)
    weights = row_weights(training.weights, len(y), warn)
    teller(options)(f"Searching {len(grid.Cs)} values of C, with {len(folds)} folds.")
    scorer = scorer_of(options.scoring, settings, training.weights is not None)
    with progress("Searching", shown=shows_progress(options)) as report:
        result = linear_search(settings, X, y, weights, scorer, grid.Cs, folds, Narrator(report))
    return grid, result


def _folds(settings: Any, y: Any, count: int) -> list[Fold]:
    rows = len(y)
    if count < 2 or rows < 2 * count:
        raise InputError(f"--folds must be at least 2, and at most half of the {rows} rows.")
    if settings.kind.task is Task.CLASSIFICATION:
        labels, sizes = np.unique(y, return_counts=True)
        if len(labels) > 1 and sizes.min() < count:
            warn(f"Class {labels[sizes.argmin()]} has only {sizes.min()} rows for {count} folds.")
    numbers = even_folds(y, count, settings.random_state)
    return [Fold(np.flatnonzero(numbers != k), np.flatnonzero(numbers == k)) for k in range(count)]


def _table(grid: Grid, means: Any) -> str:
    Cs, titles = grid.Cs, [g if isinstance(g, str) else f"{g:.3g}" for g in grid.gammas]
    cells = [["C \\ gamma", *titles] if titles else ["C", "score"]]
    cells += [[f"{C:.3g}", *(f"{v:.4g}" for v in line)] for C, line in zip(Cs, means, strict=True)]
    return "\n".join(" ".join(f"{cell:>9}" for cell in line) for line in cells)
