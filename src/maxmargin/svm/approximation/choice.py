"""Choosing between cells and Nyström features, for ``approximation="auto"``."""

from copy import copy
from dataclasses import replace

import numpy as np

from maxmargin._core.checkpoint import NO_CHECKPOINT
from maxmargin._core.progress import Listener
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.stopping import Limits
from maxmargin.svm.approximation.cell import Cell
from maxmargin.svm.approximation.cells import Cells
from maxmargin.svm.approximation.joining import joined
from maxmargin.svm.approximation.landmarks import Landmarks
from maxmargin.svm.approximation.nystroem import train_nystroem
from maxmargin.svm.approximation.task import LargeJob
from maxmargin.svm.model import Classifier, KernelFit

MUCH_MISSED = 0.5
"""The share of the kernel that landmarks miss, from which they cannot stand for it."""
_LITTLE_MISSED = 1e-4
_MOST_CLASSES = 12  # With more, landmarks for all their subproblems cost more than an exact fit.
_MISSED_WITHOUT_LABELS = 0.2
_TRIED_CELLS, _HELD_OUT = 24, 4  # One in so many cells is tried, and one row in so many held out.
_TRIED_ROWS, _TRIED_VALUES = 8_000, 1e7  # rows at the least; and more, as far as they are cheap
_MOST_GAIN = 0.1  # the share of a sample's loss that all rows are trusted to remove
_TRIAL_TOL, _TRIAL_STEPS = 0.03, 8


def better_method(job: LargeJob) -> Cells | Landmarks:
    """Most often the share of the kernel that the landmarks miss settles it."""
    if job.classes > _MOST_CLASSES:
        return Cells(job)
    landmarks = Landmarks.of(job)
    if landmarks.missed <= _LITTLE_MISSED:
        return landmarks
    if job.settings.kind.task is Task.NOVELTY:
        return Cells(job) if landmarks.missed > _MISSED_WITHOUT_LABELS else landmarks
    cells = Cells(job)
    if landmarks.missed > MUCH_MISSED:
        return cells
    trial = job._replace(
        settings=job.settings.replace(probability=False),
        limits=replace(Limits.of(job.settings, job.seconds_left / 4), certified=False),
        listener=Listener(),
        checkpoint=NO_CHECKPOINT,
    )
    held_out, by_cells = _loss_of_cells(trial, cells)
    if trial.seconds_left <= 0 or not len(held_out):
        return cells
    by_landmarks = _loss_of_landmarks(trial, landmarks, held_out)
    return landmarks if by_landmarks < by_cells and trial.seconds_left > 0 else cells


def _loss_of_cells(job: LargeJob, whole: Cells) -> tuple[Indices, float]:
    """Some held-out rows, and their loss. A few of the real cells are solved: cells of a sample
    would be larger than those of all rows, and worse."""
    cells, rng, count = copy(whole), job.rng(), whole.partition.cells
    cells.job, cells.settings = job, whole.settings.replace(probability=False)
    sizes = np.array([len(own) for own in cells.own])
    most = min(max(count // _HELD_OUT, 2), _TRIED_CELLS)
    numbers = rng.permutation(np.flatnonzero(sizes >= _HELD_OUT))[:most].tolist()
    held = {n: rng.choice(cells.own[n], min(sizes[n] // _HELD_OUT, 2000), False) for n in numbers}
    solved: dict[int, Cell] = {}
    cells.solve(
        numbers,
        lambda n: cells.problem(np.setdiff1d(cells.training_rows(n), held[n])),
        solved.__setitem__,
    )
    if not solved:
        return np.arange(0), 0.0
    rows, others = np.sort(np.concatenate([held[n] for n in solved])), cells.guess(numbers[0])
    fit = joined(job, cells.partition, [solved.get(n, others) for n in range(count)])
    return rows, _loss(job, fit, rows)


def _loss_of_landmarks(job: LargeJob, landmarks: Landmarks, held_out: Indices) -> float:
    """A forecast for all rows, from a fit to a sample.

    With a fixed number of features, the losses on new rows and on the training rows approach their
    common limit from both sides, about as 1 / rows (Amari and Murata, 1993).
    """
    rest = np.delete(job.used, job.used.searchsorted(held_out))
    effort = (100 + job.X.size / job.X.shape[0]) * max(job.classes - 1, 1)
    rows, counts = job.sample(rest, max(_TRIED_ROWS, int(_TRIED_VALUES / effort)))
    settings = job.settings.replace(tol=max(job.settings.tol, _TRIAL_TOL), max_iter=_TRIAL_STEPS)
    # With the weight of all rows a sample is regularised as they are, but a small one overfits.
    scale = min(len(rows) / len(job.used) * max(len(rows) / (16 * len(landmarks.rows)), 1), 1)
    weights = scale * job.weights_of(rows, counts)
    fit = train_nystroem(job.on_sample(rows, weights, settings), landmarks)
    if 2 * len(rows) > len(rest):
        return _loss(job, fit, held_out)
    others = job.sample(np.delete(rest, rest.searchsorted(rows)), 4 * _TRIED_ROWS)
    optimism = 1 - _loss(job, fit, rows, counts) / (_loss(job, fit, *others) or 1.0)
    gain = np.clip(optimism / 2 * (1 - len(rows) / len(job.used)), 0, _MOST_GAIN)
    return float(_loss(job, fit, held_out) * (1 - gain))


def _loss(job: LargeJob, fit: KernelFit, rows: Indices, counts: Floats | float = 1.0) -> float:
    """The weighted share of errors, or the mean absolute error."""
    model, targets = fit.model, job.targets[rows]
    if isinstance(model, Classifier):
        model = replace(model, classes=np.arange(job.classes))
    predictions = model.predict(job.rows(rows), job.settings.n_jobs)
    errors = predictions != targets if job.classes else np.abs(predictions - targets)
    return float(np.average(errors, weights=job.data.weights[rows] * counts))
