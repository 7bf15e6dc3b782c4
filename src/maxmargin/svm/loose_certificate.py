"""The certificate of outputs whose solver gave none: it was out of time, or saw only a sample.

A sample's coefficients, with 0 for the other rows, are feasible for a C machine on all rows. Its
gap then follows from its decision values. If there is no time for those, the objective is bounded
from |f(x) − b| ≤ Σ|c| max K, and the optimum from 0.
"""

import math

import numpy as np

from maxmargin._core.backend import ClusterRows, to_predict
from maxmargin._core.clock import working_time
from maxmargin._core.parameters import SCALED_EPSILON
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats
from maxmargin._core.stopping import Limits
from maxmargin._core.targets import deviation
from maxmargin.svm.expansion import Expansion, Output
from maxmargin.svm.outputs import Outputs
from maxmargin.svm.training_set import Job

_MOST_VALUES = 2**23


def certified(job: Job, expansion: Expansion, outputs: Outputs, limits: Limits) -> Outputs:
    """The `expansion` is of these outputs."""
    settings, data = job[:2]
    if settings.uses_nu and settings.kind.task is not Task.REGRESSION:
        return outputs  # Their optimum is negative, and may be as near to 0 as one likes.
    if settings.uses_nu or data.is_joint or math.isinf(settings.C):
        outputs.gaps[outputs.gaps == math.inf] = 1.0
        return outputs
    values = _values(job, expansion, limits)

    def certify(number: int, output: Output) -> Output:
        subset, c = data.subsets[number], output.coefficients
        if subset.constant is not None:
            return Output.constant(subset.constant)
        (rows, targets), b = subset.rows(), float(expansion.intercept[number])
        cost, size = settings.C * data.weights[rows], float(np.abs(c).sum())
        tube, lean = settings.tube, 2 * settings.tilt - 1
        if settings.epsilon == "scale":  # Each of several targets has its own.
            tube = SCALED_EPSILON * deviation(targets, cost)
        if values is None:
            most = size * job.plan.magnitude
            losses = (np.abs(targets) + abs(output.intercept) + most) * (1 + abs(lean))
            return output._replace(objective=size * most / 2 + float(cost @ losses), gap=1.0)
        f, by_row = values[:, number], np.zeros(len(values))
        by_row[rows] = targets
        quadratic = float(c @ (f[output.support] - b)) / 2
        losses = 1 - targets * f[rows] if tube is None else np.abs(targets - f[rows]) - tube
        losses *= 1 + lean * np.sign(targets - f[rows])
        primal = quadratic + float(cost @ np.maximum(losses, 0))
        dual = float(c @ by_row[output.support]) - (tube or 0.0) * size - quadratic
        return output._replace(objective=primal, gap=max(primal - dual, 0.0) / (abs(primal) or 1.0))

    whole = (each if each.is_certified else certify(k, each) for k, each in enumerate(outputs))
    return Outputs.of(whole, len(outputs))


def _values(job: Job, expansion: Expansion, limits: Limits) -> Floats | None:
    """On all rows, or None as soon as their pace shows that they would come too late."""
    X, rows = job.plan.points.matrix, len(job.data.weights)
    if rows * len(expansion.intercept) > _MOST_VALUES or isinstance(X, ClusterRows):
        return None
    parts: list[Floats] = []
    done, step, pace = 0, 256, 0.0
    while done < rows:
        # The first rows bear the cost of laying out the vectors.
        ahead = rows - done if len(parts) > 2 else min(step, rows - done)
        if pace * ahead > limits.seconds_of_grace():
            return None
        start = working_time()
        some = to_predict(X, slice(done, done + step))
        parts.append(expansion.values(some, job.settings.n_jobs))
        pace = (working_time() - start) / len(parts[-1])
        done, step = done + step, 2 * step
    return np.concatenate(parts)
