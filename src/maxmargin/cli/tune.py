"""maxmargin tune"""

import time
from argparse import Namespace
from typing import Any

import numpy as np

from maxmargin._core.data import even_folds, row_weights
from maxmargin._core.errors import InputError
from maxmargin._core.progress import progress
from maxmargin.cli.cluster import client_of
from maxmargin.cli.lesson import Lesson, read_lesson
from maxmargin.cli.messages import Narrator, require_writable, say, warn
from maxmargin.cli.settings import settings_from, suited
from maxmargin.cli.train import shows_progress, train_and_save
from maxmargin.io.data.preparation import Say
from maxmargin.search.grid import edge_warning, grid_of
from maxmargin.search.path import SCORE, Fold, Study
from maxmargin.search.scores import usual_score
from maxmargin.search.train import cross_validate


def run(options: Namespace) -> None:
    if options.model:
        settings_from(options, options.model)  # A wrong flag should not wait for the data.
    require_writable(options.output, options.data)
    tell = (lambda message: None) if options.quiet else say
    with client_of(options) as client:
        _tune(read_lesson(options, tell, client, finds_amounts=True), options, tell)


def _tune(lesson: Lesson, options: Namespace, tell: Say) -> None:
    settings = suited(settings_from(options, lesson.machine), options, lesson.y, lambda _: None)
    X, y = lesson.X, lesson.y
    Cs, gammas = grid_of(settings, X, y, options.Cs, options.gammas)
    folds = _folds(lesson, options.folds, settings.random_state)
    tell(f"Searching {len(Cs)} values of C and {len(gammas)} of gamma, with {len(folds)} folds.")

    start, weights = time.perf_counter(), row_weights(lesson.weights, len(y), warn)
    score, needs_probabilities = _score(options.scoring, lesson)
    own = settings.replace(probability=settings.probability and needs_probabilities)
    with progress("Searching", shown=shows_progress(options)) as report:
        study = Study(own, X, y, weights, np.array(Cs, float), score)
        means = cross_validate(study, gammas, folds, Narrator(report))[..., SCORE].mean(axis=2)
    row, column = np.unravel_index(np.nanargmax(means), means.shape)
    best = {"C": Cs[row], "gamma": gammas[column]}
    tell(f"{_table(Cs, gammas, means)}\nSearched in {time.perf_counter() - start:.1f} s.")
    if message := edge_warning(Cs, gammas, best):
        warn(f"{message} Give --Cs or --gammas.")
    train_and_save(settings.replace(max_time=None, checkpoint=None, **best), lesson, options)
    title = options.scoring or ("accuracy" if settings.kind.name == "svc" else "r2")
    print(f"C={best['C']} gamma={best['gamma']} {title}={means[row, column]:.6g}")


def _score(scoring: str | None, lesson: Lesson) -> tuple[Any, bool]:
    if not scoring:
        return usual_score, False
    from maxmargin.search.scorers import score_of

    return score_of(scoring, lesson.machine, lesson.weights is not None)


def _folds(lesson: Lesson, count: int, seed: int) -> list[Fold]:
    rows = len(lesson.y)
    if count < 2 or rows < 2 * count:
        raise InputError(f"--folds must be at least 2, and at most half of the {rows} rows.")
    if lesson.machine == "svc":
        labels, sizes = np.unique(lesson.y, return_counts=True)
        if len(labels) > 1 and sizes.min() < count:
            warn(f"Class {labels[sizes.argmin()]} has only {sizes.min()} rows for {count} folds.")
    numbers = even_folds(lesson.y, count, seed)
    return [Fold(np.flatnonzero(numbers != k), np.flatnonzero(numbers == k)) for k in range(count)]


def _table(Cs: list[Any], gammas: list[Any], means: Any) -> str:
    cells = [["C \\ gamma", *(g if isinstance(g, str) else f"{g:.3g}" for g in gammas)]]
    cells += [[f"{C:.3g}", *(f"{v:.4g}" for v in line)] for C, line in zip(Cs, means, strict=True)]
    return "\n".join(" ".join(f"{cell:>9}" for cell in line) for line in cells)
