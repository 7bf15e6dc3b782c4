"""Several targets on one costly kernel.

They share the cache of float32 values, but each certificate needs float64 ones, which would then be
most of the work. So all targets are first solved without a certificate. One float64 sweep gives the
products of all those solutions, and each solver then starts again from its own.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats
from maxmargin._core.stopping import Limits
from maxmargin.kernels.gram import Gram, is_worth_caching
from maxmargin.svm.formulations import Subproblem, formulation
from maxmargin.svm.training_set import Job


class RoughSolution(NamedTuple):
    known: tuple[Floats, Floats]
    """The coefficients, and their Kc in float64."""
    steps: int


def gains_by_one_check(job: Job, limits: Limits) -> bool:
    """Not under a limit, a checkpoint or a warm start, each of which is for a single solve."""
    settings, plan = job.settings, job.plan
    is_limited = settings.max_time or settings.max_iter != -1 or settings.checkpoint or job.earlier
    is_regression = settings.kind.task is Task.REGRESSION and settings.fit_intercept
    if is_limited or plan.remote or not (is_regression and limits.certified):
        return False
    return plan.fast is not plan.exact and is_worth_caching(plan.fast)


def rough_solutions(tasks: list[Subproblem]) -> list[RoughSolution]:
    """Of tasks with one `Gram`. Empty if its products are cheap as they are."""
    gram, solve = tasks[0].gram, formulation(tasks[0].settings)
    if type(gram) is not Gram:
        return []
    limits = replace(tasks[0].limits, tol=0.9 * tasks[0].limits.tol, certified=False)
    found = [solve(task._replace(limits=limits)) for task in tasks]
    table, gram.check = np.column_stack([each.coefficients for each in found]), lambda: None
    products = gram.products(table, np.arange(len(table)), gram.plan.exact)
    return [
        RoughSolution((each.coefficients, Kc), each.steps)
        for each, Kc in zip(found, products, strict=True)
    ]
