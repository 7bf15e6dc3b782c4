"""Each method on its own, whatever `strategy` would choose, against the conic solver."""

import math

import numpy as np
import pytest
import scipy.sparse as sp

from maxmargin._core import outputs
from maxmargin._core.stopping import Limits
from maxmargin._core.threads import ThreadPool
from maxmargin.linear.design import Design
from maxmargin.linear.losses import single
from maxmargin.linear.losses.multiclass import JOINT_LOSSES
from maxmargin.linear.problem import Problem
from maxmargin.linear.solver import dual_coordinate, hessian, newton, newton_system, proximal_newton
from maxmargin.linear.solver.stopping import LinearGapTracker
from tests.linear.oracle import JOINT, minimum, objective
from tests.oracles import blobs, wave

SINGLE = {
    "hinge": single.hinge,
    "squared_hinge": lambda y: single.hinge(y, squared=True),
    "logistic": single.Logistic,
    "epsilon_insensitive": lambda y: single.insensitive(y, 0.2),
    "squared_epsilon_insensitive": lambda y: single.insensitive(y, 0.2, squared=True),
}
LOSSES = [*SINGLE, *JOINT]


def example(name, rows=40, seed=0):
    if "epsilon" in name:
        X, y = wave(rows, 5, seed)
    else:
        X, y = blobs(rows, 5, 4 if name in JOINT else 2, seed)
        y = y if name in JOINT else 2.0 * y - 1
    random = np.random.default_rng(seed)
    X = (X + 0.5) * (random.random(X.shape) < 0.7)
    X[0] = 0
    loss = JOINT_LOSSES[name](y, 4) if name in JOINT else SINGLE[name](y)
    return X, y, random.uniform(0.2, 2, rows), loss


def check(method, name, bias, ridge=1.0, l1=0.0, sparse=False, most=10_000):
    X, y, cost, loss = example(name)
    matrix = sp.csr_array(X) if sparse else X
    design = Design.of(matrix, np.arange(len(y)), 1 if bias is None else bias, ThreadPool(1))
    problem = Problem(design, loss, cost, bias is None, ridge, l1)
    state = problem.origin()
    tracker = LinearGapTracker(problem, state, Limits(1e-4, most))
    assert not tracker.is_over()
    method(problem, state, tracker)
    found = tracker.solution()

    terms = {"bias": bias, "ridge": ridge, "lasso": l1, "epsilon": 0.2}
    W, best = outputs.columns(found.weights, loss.outputs), minimum(name, X, y, cost, **terms)
    value = objective(name, X, y, cost, W[:-1].T, W[-1] * design.bias, **terms)
    assert found.objective == pytest.approx(value, rel=1e-10)
    assert value * (1 - found.gap) <= best * (1 + 1e-7), "the bound must be true"
    if most > 1:
        assert value == pytest.approx(best, rel=1e-6)
        assert found.gap < 1e-7


def ascend(problem, state, tracker):
    dual_coordinate.maximise(problem, state, tracker, lambda cost: True)


@pytest.mark.parametrize("most", [1, 10_000])
@pytest.mark.parametrize("bias", [None, 0, 2])
@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("method", [ascend, newton.minimise])
def test_ridge_problems(method, name, bias, most):
    check(method, name, bias, sparse=method is ascend, most=most)


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("way", ["diagonal", "blocks"])
def test_newton_by_conjugate_gradients(way, name, monkeypatch):
    costs = (0.0, 0.0) if way == "blocks" else (math.inf, math.inf)
    monkeypatch.setattr(hessian.HessianMatrix, "cost", lambda *_: math.inf)
    monkeypatch.setattr(newton_system.NewtonSystem, "_block_costs", lambda *_: costs)
    monkeypatch.setattr(newton_system, "_SAMPLE", 3)
    check(newton.minimise, name, None, sparse=True)


@pytest.mark.parametrize("most", [1, 10_000])
@pytest.mark.parametrize("by_columns", [False, True])
@pytest.mark.parametrize(("bias", "ridge"), [(None, 0.0), (2, 0.0), (None, 0.5), (0, 0.5)])
@pytest.mark.parametrize("name", ["squared_hinge", "logistic", "softmax"])
def test_lasso_problems(name, bias, ridge, by_columns, most, monkeypatch):
    if by_columns:
        monkeypatch.setattr(hessian.HessianMatrix, "cost", lambda *_: math.inf)
    check(proximal_newton.minimise, name, bias, ridge, 1 - ridge, by_columns, most)
