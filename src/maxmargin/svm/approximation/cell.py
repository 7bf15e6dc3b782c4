"""One cell: its problem, its solution by the exact solver, and that solution in a checkpoint."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.progress import Listener
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats, Indices, Matrix
from maxmargin._core.stopping import Limits, Slot, Status
from maxmargin.linear.parameters import JOINT_HINGES
from maxmargin.svm.approximation.cell_expansion import output_count
from maxmargin.svm.approximation.task import LargeJob
from maxmargin.svm.model import Classifier, KernelFit
from maxmargin.svm.parameters import DualSettings

STATUSES = (Status.CONVERGED, Status.STALLED, Status.MAX_ITER, Status.MAX_TIME)
_GAP, _STATUS = 1, 3
_LATE = STATUSES.index(Status.MAX_TIME)


class Cell(NamedTuple):
    """A solved cell. All but the first four have an entry for each of its outputs."""

    codes: Indices
    """Its classes."""
    doubt: Floats
    """One number: the probability of all other classes."""
    support: Indices
    """The training rows of the first output's support vectors, then the second's, and so on."""
    coefficients: Floats
    sizes: Indices
    intercepts: Floats
    sigmoids: Floats
    """Two rows."""
    figures: Floats
    """Four rows: the objective, the gap, the steps, and the place among `STATUSES`."""

    @classmethod
    def of(cls, fit: KernelFit, rows: Indices, pairwise: bool) -> Self:
        """From the exact fit on these rows."""
        model: Any = fit.model
        matrix, intercepts = model.expansion.coefficients.tocsc(), model.expansion.intercept
        sigmoids = getattr(model, "sigmoids", None)
        sigmoids = np.zeros((2, len(intercepts))) if sigmoids is None else sigmoids
        statuses = [*map(STATUSES.index, fit.statuses)]
        figures = np.array([fit.objectives, fit.gaps, fit.steps, statuses])
        if isinstance(model, Classifier) and model.pairwise and not pairwise:
            # Two classes have one output here, and one each in the whole model.
            half = 0.5 if fit.settings.multi_class in JOINT_HINGES else 1.0
            matrix = sp.hstack([half * matrix, -half * matrix], "csc")
            intercepts = intercepts * [half, -half]
            sigmoids = sigmoids * [[1 / half, 1 / half], [1, -1]]
        return cls(
            getattr(model, "classes", np.arange(0)).astype(np.int64),
            np.array([1 / (len(rows) + 2)]),
            rows[model.expansion.support[matrix.indices]],
            matrix.data,
            np.diff(matrix.indptr),
            intercepts,
            sigmoids,
            np.broadcast_to(figures, (4, len(intercepts))).copy(),
        )

    @classmethod
    def constant(cls, codes: Indices, doubt: float, intercepts: Floats) -> Self:
        none, zeros = np.arange(0), np.zeros((7, len(intercepts)))
        sizes = zeros[0].astype(np.int64)
        return cls(
            codes, np.array([doubt]), none, none * 1.0, sizes, intercepts, zeros[1:3], zeros[3:]
        )

    @property
    def gap(self) -> float:
        return float(self.figures[_GAP].max(initial=0))

    def keep(self, slot: Slot | None) -> None:
        """In a checkpoint, which holds only finite numbers."""
        if slot and not self.figures[_STATUS].any():
            slot.offer(self._replace(figures=np.nan_to_num(self.figures, nan=-1))._asdict, True)

    @property
    def is_late(self) -> bool:
        return bool((self.figures[_STATUS] == _LATE).any())


class CellProblem(NamedTuple):
    """One cell's data, less its rows of X."""

    rows: Indices
    targets: Any
    weights: Floats
    earlier: KernelFit | None = None


def solve_cell(
    X: Matrix,
    problem: CellProblem,
    settings: DualSettings,
    pairwise: bool,
    seconds: float,
    listener: Listener | None = None,
) -> Cell:
    """X holds the problem's rows."""
    rows, targets, weights, earlier = problem
    if settings.kind.task is Task.CLASSIFICATION:
        if len(codes := np.unique(targets).tolist()) == 1:
            return cell_of_one_class(codes[0], 1 / (len(rows) + 2), pairwise)
        factors: Any = settings.class_weight
        settings = settings.replace(class_weight=factors and {k: factors[k] for k in codes})
    settings = settings.replace(max_time=time_limit(seconds))
    fit = settings.trainer(settings, X, targets.copy(), weights.copy(), listener, earlier=earlier)
    return Cell.of(fit, rows, pairwise)


def cell_of_one_class(code: Any, doubt: float, pairwise: bool) -> Cell:
    return Cell.constant(np.array([code], np.int64), doubt, np.ones(output_count(1, pairwise)))


def solve_batch(
    X: Matrix, problems: list[CellProblem], settings: DualSettings, pairwise: bool, seconds: float
) -> list[Cell]:
    """On a worker. X holds the rows of one problem after another."""
    limits, cells, at = Limits.of(settings, seconds), [], 0
    for problem in problems:
        if (left := limits.seconds_left) > 0:
            cells.append(
                solve_cell(X[at : at + len(problem.rows)], problem, settings, pairwise, left)
            )
        at += len(problem.rows)
    return cells


def time_limit(seconds: float) -> float | None:
    return max(seconds, 1e-3) if math.isfinite(seconds) else None


def restored(slot: Slot, job: LargeJob) -> Cell:
    def array(name: str, dtype: Any, *shape: int) -> Any:
        return slot.array(name, np.empty(shape or np.size(slot.saved.get(name, ())), dtype))

    codes, support = array("codes", np.int64), array("support", np.int64)
    outputs = output_count(len(codes), job.data.pairwise) if job.classes else 1
    cell = Cell(
        codes, array("doubt", float, 1), support, array("coefficients", float, len(support)),
        array("sizes", np.int64, outputs), array("intercepts", float, outputs),
        array("sigmoids", float, 2, outputs), array("figures", float, 4, outputs),
    )  # fmt: skip
    has_classes = (np.diff(codes, prepend=-1, append=job.classes) > 0).all()
    has_rows = ((support >= 0) & (support < job.X.shape[0])).all()
    is_counted = (cell.sizes >= 0).all() and cell.sizes.sum() == len(support)
    is_whole = bool(len(codes)) == bool(job.classes) and not cell.figures[_STATUS].any()
    if not (has_classes and has_rows and is_counted and is_whole):
        raise InputError("The checkpoint is damaged: a cell does not fit the data. Delete it.")
    cell.figures[_GAP, cell.figures[_GAP] < 0] = np.nan
    return cell
