"""Solving one output of a kernel machine, and what is kept of it."""

import math
import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.threads import Team
from maxmargin.kernels.functions import Kernel
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.space import Space
from maxmargin.solvers.dual import Status
from maxmargin.solvers.linear.kernel import beats_smo, new_gram
from maxmargin.solvers.stopping import Limits, Observer, Slot
from maxmargin.training.calibration import calibrate
from maxmargin.training.settings import Settings, limits_of
from maxmargin.training.subproblems import NotSeparable, Subproblem


class Solved(NamedTuple):
    support: Indices
    coefficients: Floats
    intercept: float
    objective: float = 0.0
    gap: float = 0.0
    steps: int = 0
    status: Status = Status.CONVERGED
    sigmoid: tuple[float, float] = (0.0, 0.0)


class Assignment(NamedTuple):
    """One output's problem. The arrays have a value for each of its rows."""

    settings: Settings
    title: str
    targets: Floats
    weights: Floats
    row_weights: Floats
    start: Floats | None
    seed: int

    def gram(
        self, space: Space, rows: Indices, team: Team, cache_bytes: float, shared: bool
    ) -> Gram:
        settings = self.settings
        has_cost = settings.machine in ("svc", "svr") and math.isfinite(settings.C)
        is_linear = beats_smo(space, len(rows), settings.C if has_cost else 0.0)
        shared = shared or settings.probability
        return new_gram(space, rows, team, cache_bytes, is_linear=is_linear, shared=shared)

    def solve(self, gram: Gram, limits: Limits, observer: Observer | None) -> Solved:
        """The support counts among the output's rows."""
        settings, sigmoid = self.settings, (0.0, 0.0)
        task = Subproblem(settings, gram, self.targets, self.weights, limits, observer, self.start)
        try:
            machine = task.solve()
        except NotSeparable as error:
            raise NotSeparable(f"{self.title} {error}.") from None
        if settings.probability:
            sigmoid = calibrate(task, machine, self.row_weights, self.seed)
        kept = machine.coefficients.nonzero()[0]
        return Solved(
            kept, machine.coefficients[kept], machine.intercept,
            machine.objective, machine.gap, machine.steps, machine.status, sigmoid,
        )  # fmt: skip


def solve_apart(X: Any, kernel: Kernel, own: Assignment, seconds: float) -> Solved:
    """On a worker that has been sent the output's rows."""
    limits = replace(limits_of(own.settings), deadline=time.monotonic() + seconds)
    own = own._replace(targets=own.targets.copy(), weights=own.weights.copy())  # to be writable
    rows, cache_bytes = np.arange(X.shape[0]), own.settings.cache_size * 2.0**20
    return own.solve(own.gram(Space(kernel, X), rows, Team(1), cache_bytes, False), limits, None)


def stored(solved: Solved, space: Space) -> dict[str, Any]:
    """For a checkpoint."""
    numbers = [solved.intercept, solved.objective, solved.gap, solved.steps, *solved.sigmoid]
    solution = np.array([*numbers, _origin(space)])
    return {"support": solved.support, "values": solved.coefficients, "solution": solution}


def restored(slot: Slot | None, rows: int, space: Space) -> Solved | None:
    if not slot or "solution" not in slot.saved:
        return None
    intercept, objective, gap, steps, *sigmoid, origin = slot.array(
        "solution", np.empty(7)
    ).tolist()
    values = slot.array("values", np.empty(np.size(slot.saved.get("values", ()))))
    support = slot.array("support", np.empty(len(values), np.int64))
    if not ((support >= 0) & (support < rows)).all():
        raise InputError("The checkpoint is damaged: it names rows that X lacks. Delete it.")
    solved = Solved(support, values, intercept, objective, gap, int(steps))
    return solved._replace(sigmoid=(sigmoid[0], sigmoid[1])) if origin == _origin(space) else None


def _origin(space: Space) -> float:
    """A linear kernel's intercept depends on its centre, which a cluster chooses differently."""
    centre = space.points.centre if space.kernel.name == "linear" else None
    return 0.0 if centre is None else float(centre @ np.arange(1, len(centre) + 1))
