"""maxmargin tune"""

import time
from argparse import Namespace
from typing import Any

import numpy as np

from maxmargin._core.backend import placed
from maxmargin._core.data import even_folds
from maxmargin._core.errors import InputError
from maxmargin._core.progress import progress
from maxmargin._core.registry import Task
from maxmargin.cli.messages import Narrator, teller, warn
from maxmargin.cli.model_flags import as_flag
from maxmargin.cli.settings import settings_for
from maxmargin.cli.tasks import TrainingData
from maxmargin.cli.train import shows_progress, train_and_save, training_data
from maxmargin.io.data.preparation import Say
from maxmargin.search.grid import gammas_warning, grid_of
from maxmargin.search.path import Fold, Search
from maxmargin.search.scorers import DEFAULT_SCORING
from maxmargin.search.train import grid_search


def run(options: Namespace) -> None:
    with training_data(options, finds_amounts=True) as training:
        _tune(training, options, teller(options))


def _tune(training: TrainingData, options: Namespace, tell: Say) -> None:
    settings = settings_for(options, training, lambda _: None)
    training = training._replace(X=placed(settings, training.X))
    X, y = training.X, training.y
    Cs, gammas = grid = grid_of(settings, X, y, options.Cs, options.gammas, training.weights)
    if message := gammas_warning(settings, options.gammas, as_flag):
        warn(f"--{message}")
    folds = _folds(settings, y, options.folds)
    tell(f"Searching {len(Cs)} values of C and {len(gammas)} of gamma, with {len(folds)} folds.")

    start, scoring = time.perf_counter(), options.scoring or DEFAULT_SCORING[settings.kind.task]
    search = Search.of(settings, X, y, training.weights, scoring, warn)
    with progress("Searching", shown=shows_progress(options)) as report:
        result = grid_search(search, grid, folds, Narrator(report))
    best, means = result.best_point, result.mean_scores.reshape(len(Cs), len(gammas))
    tell(f"{_table(Cs, gammas, means)}\nSearched in {time.perf_counter() - start:.1f} s.")
    if message := grid.edge_warning(best):
        warn(f"{message} Give --Cs or --gammas.")
    training = training._replace(weights=search.weights)  # The search has warned of them.
    train_and_save(settings.replace(**result.refit_changes), training, options)
    print(f"C={best['C']} gamma={best['gamma']} {scoring}={result.best_score:.6g}")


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


def _table(Cs: list[Any], gammas: list[Any], means: Any) -> str:
    cells = [["C \\ gamma", *(g if isinstance(g, str) else f"{g:.3g}" for g in gammas)]]
    cells += [[f"{C:.3g}", *(f"{v:.4g}" for v in line)] for C, line in zip(Cs, means, strict=True)]
    return "\n".join(" ".join(f"{cell:>9}" for cell in line) for line in cells)
