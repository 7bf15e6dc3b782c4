"""Joining solved cells into one model, with one certificate."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import scipy.sparse as sp

from maxmargin._core.registry import Task
from maxmargin._core.rows import Indices, shape_of
from maxmargin.svm.approximation.cell import STATUSES, Cell
from maxmargin.svm.approximation.cell_expansion import CellExpansion, output_count, output_numbers
from maxmargin.svm.approximation.partition import Partition
from maxmargin.svm.approximation.task import LargeJob, lower_quantile
from maxmargin.svm.expansion import Expansion
from maxmargin.svm.model import Classifier, KernelFit, NoveltyDetector, Regressor


def joined(job: LargeJob, partition: Partition, cells: list[Cell]) -> KernelFit:
    """It empties the list, as a large model would not fit twice."""
    data, settings = job.data, job.settings
    holds = np.zeros((len(cells), job.classes), bool)
    figures = np.zeros((4, output_count(job.classes, data.pairwise) or 1))
    is_support = np.zeros(job.X.shape[0], bool)
    for number, cell in enumerate(cells):
        holds[number, cell.codes] = is_support[cell.support] = True
        outputs, own = output_numbers(cell.codes, job.classes, data.pairwise), cell.figures
        if data.is_joint:
            outputs, own = np.arange(1), own[:, :1]
        # Objectives and steps add up. Of gaps and statuses, the worst counts.
        figures[::2, outputs] += own[::2]
        figures[1::2, outputs] = np.maximum(figures[1::2, outputs], own[1::2])
    support = np.flatnonzero(is_support)
    if job.classes:
        support = support[np.argsort(job.targets[support], kind="stable")]
    doubts, intercepts, sigmoids = (
        np.concatenate([getattr(cell, name) for cell in cells], axis=-1)
        for name in ("doubt", "intercepts", "sigmoids")
    )
    table = _table(cells, support, job.X.shape[0])
    parts = partition, table, intercepts, holds, doubts, data.pairwise
    expansion = cast(Expansion, CellExpansion(job.kernel, support, job.rows(support), *parts))
    model: Any = Regressor(expansion)
    if job.classes:
        counts = np.bincount(job.targets[support], minlength=job.classes)
        present = np.bincount(job.targets, data.weights, job.classes) > 0
        options = bool(settings.break_ties), sigmoids if settings.probability else None
        model = Classifier(expansion, data.classes, counts, present, data.pairwise, *options)
    elif settings.kind.task is Task.NOVELTY:
        model = NoveltyDetector(_with_one_threshold(job, expansion))
    objectives, gaps, steps, statuses = figures[:, :1] if data.is_joint else figures
    return KernelFit(
        model, settings, shape_of(job.X), objectives.copy(), gaps.copy(), steps.astype(np.int64),
        tuple(STATUSES[int(place)] for place in statuses), data.class_weights,
        approximation="cells",
    )  # fmt: skip


def _with_one_threshold(job: LargeJob, expansion: Any) -> Any:
    """The cells' thresholds estimate the same number. Each cell is scaled to have their mean,
    which then moves until ν of all rows are outliers."""
    table, thresholds = expansion.table, -expansion.intercepts
    if (thresholds > 0).all():
        table.data *= np.repeat(thresholds.mean() / thresholds, np.diff(table.indptr))
    sums = replace(expansion, intercepts=np.zeros(len(thresholds)))
    rows = job.sample(job.used, 20_000 if job.seconds_left > 0 else 1000)[0]
    values = sums.values(job.rows(rows), job.settings.n_jobs).ravel()
    level = lower_quantile(values, job.data.weights[rows], job.settings.nu)
    level = min(level - 1e-9 * abs(level), thresholds.mean())
    return replace(sums, intercepts=sums.intercepts - level)


def _table(cells: list[Cell], support: Indices, rows: int) -> sp.csr_array:
    indptr = np.append(0, np.concatenate([cell.sizes for cell in cells]).cumsum())
    index = np.int32 if max(indptr[-1], rows) < 2**31 else np.int64
    places = np.empty(rows, index)
    places[support] = np.arange(len(support), dtype=index)
    values, columns, end = np.empty(indptr[-1]), np.empty(indptr[-1], index), indptr[-1]
    while cells:
        cell = cells.pop()
        span, end = slice(end - len(cell.support), end), end - len(cell.support)
        values[span], columns[span] = cell.coefficients, places[cell.support]
    table = sp.csr_array((values, columns, indptr.astype(index)), (len(indptr) - 1, len(support)))
    table.sort_indices()
    return table
