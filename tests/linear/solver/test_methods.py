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
from maxmargin.linear.solver import (
    admm,
    dual_coordinate,
    hessian,
    interior_lasso,
    interior_point,
    interior_system,
    newton,
    newton_system,
    proximal_newton,
    quasi_newton,
    strategy,
)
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
HINGES = ["hinge", "epsilon_insensitive", "weston_watkins", "crammer_singer"]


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


def problem_of(name, bias, ridge=1.0, l1=0.0, sparse=False):
    X, y, cost, loss = example(name)
    matrix = sp.csr_array(X) if sparse else X
    design = Design.of(matrix, np.arange(len(y)), 1 if bias is None else bias, ThreadPool(1))
    return Problem(design, loss, cost, bias is None, ridge, l1)


def check(method, name, bias, ridge=1.0, l1=0.0, sparse=False, most=10_000, gap=1e-7):
    problem = problem_of(name, bias, ridge, l1, sparse)
    state = problem.origin()
    tracker = LinearGapTracker(problem, state, Limits(1e-4, most))
    assert not tracker.is_over()
    method(problem, state, tracker)
    compare(tracker.solution(), name, problem, bias, most, gap)


def compare(found, name, problem, bias, most, gap=1e-7):
    (X, y, cost, loss), design = example(name), problem.design
    terms = {"bias": bias, "ridge": problem.ridge, "lasso": problem.lasso, "epsilon": 0.2}
    W, best = outputs.columns(found.weights, loss.outputs), minimum(name, X, y, cost, **terms)
    value = objective(name, X, y, cost, W[:-1].T, W[-1] * design.bias, **terms)
    assert found.objective == pytest.approx(value, rel=1e-10)
    assert value * (1 - found.gap) <= best * (1 + 1e-7), "the bound must be true"
    if most > 1:
        assert value == pytest.approx(best, rel=10 * gap)
        assert found.gap < gap


def ascend(problem, state, tracker):
    dual_coordinate.maximise(problem, state, tracker, lambda cost: True)


@pytest.mark.parametrize("most", [1, 10_000])
@pytest.mark.parametrize("bias", [None, 0, 2])
@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("method", [ascend, newton.minimise])
def test_ridge_problems(method, name, bias, most):
    check(method, name, bias, sparse=method is ascend, most=most)


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("way", ["diagonal", "blocks", "last"])
def test_newton_by_conjugate_gradients(way, name, monkeypatch):
    costs = (0.0, 0.0) if way == "blocks" else (math.inf, math.inf)
    direct = [0.0] * (way == "last")  # Only the first system is factorised.
    monkeypatch.setattr(hessian.HessianMatrix, "cost", lambda *_: (direct or [math.inf]).pop())
    monkeypatch.setattr(newton_system.NewtonSystem, "_block_costs", lambda *_: costs)
    monkeypatch.setattr(newton_system, "_SAMPLE", 3)
    check(newton.minimise, name, None, sparse=True)


@pytest.mark.parametrize(("bias", "most"), [(None, 1), (None, 100), (0, 100), (2, 100)])
@pytest.mark.parametrize("name", HINGES)
def test_admm(name, bias, most):
    check(lambda *given: admm.minimise(*given, lambda *_: True), name, bias, most=most, gap=1e-4)


@pytest.mark.parametrize(("bias", "most"), [(None, 1), (None, 30), (0, 30), (2, 30)])
@pytest.mark.parametrize("name", HINGES)
@pytest.mark.parametrize("way", ["whole", "blocks", "diagonal", "sparse diagonal"])
def test_interior_point(way, name, bias, most, monkeypatch):
    class Shape(interior_system._Shape):
        def __init__(self, problem):
            super().__init__(problem)
            self.whole, self.has_blocks = 0 if way == "whole" else math.inf, way == "blocks"

    monkeypatch.setattr(interior_system, "_Shape", Shape)
    # Rounding ends its progress early, and `strategy` leaves the last digits to Newton's method.
    check(interior_point.minimise, name, bias, sparse=way.startswith("sparse"), most=most, gap=1e-5)


@pytest.mark.parametrize(("bias", "most"), [(None, 1), (None, 5), (0, 5), (2, 5)])
@pytest.mark.parametrize("way", ["rows", "tiles", "sparse diagonal"])
def test_quasi_newton(way, bias, most, monkeypatch):
    monkeypatch.setattr(quasi_newton, "_BLAS_FROM", 0 if way == "tiles" else 16)
    monkeypatch.setattr(quasi_newton, "_STEPS_PER_ROUND", 2 if most == 1 else 10)
    monkeypatch.setattr(hessian, "fits", lambda *_: way != "sparse diagonal")
    problem = problem_of("softmax", bias, sparse=way.startswith("sparse"))
    found = quasi_newton.minimise(problem, Limits(1e-8, most), None, None, math.inf)
    compare(found, "softmax", problem, bias, most)


@pytest.mark.parametrize("most", [1, 30])
@pytest.mark.parametrize(("bias", "ridge"), [(None, 0.0), (0, 0.0), (None, 0.5), (2, 0.5)])
@pytest.mark.parametrize("has_matrix", [False, True])
def test_quasi_newton_with_a_lasso(has_matrix, bias, ridge, most, monkeypatch):
    monkeypatch.setattr(quasi_newton, "_STEPS_PER_ROUND", 4 if most == 1 else 10)
    monkeypatch.setattr(hessian, "fits", lambda *_: has_matrix)
    problem = problem_of("softmax", bias, ridge, 1 - ridge)
    found = quasi_newton.minimise(problem, Limits(1e-6, most), None, None, math.inf)
    compare(found, "softmax", problem, bias, most, gap=1e-6)


@pytest.mark.parametrize("most", [1, 10_000])
@pytest.mark.parametrize("way", ["matrix", "columns", "matrix of the working set"])
@pytest.mark.parametrize(("bias", "ridge"), [(None, 0.0), (2, 0.0), (None, 0.5), (0, 0.5)])
@pytest.mark.parametrize("name", ["squared_hinge", "logistic", "softmax"])
def test_lasso_problems(name, bias, ridge, way, most, monkeypatch):
    if way != "matrix":
        monkeypatch.setattr(hessian.HessianMatrix, "cost", lambda *_: math.inf)
        monkeypatch.setattr(proximal_newton, "_LEAST_SET", 1)
    if way == "columns":
        monkeypatch.setattr(proximal_newton, "room", lambda _: 0)
    elif way != "matrix":
        monkeypatch.setattr(proximal_newton, "factor_cost", lambda _: -1e6)
    check(proximal_newton.minimise, name, bias, ridge, 1 - ridge, way != "matrix", most)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("features", [20, 90])
def test_interior_point_with_a_lasso(features, sparse):
    random = np.random.default_rng(0)
    X = random.normal(size=(50, features)) * (random.random((50, features)) < 0.4)
    y, cost = random.choice([-1.0, 1.0], 50), random.uniform(500, 2000, 50)
    design = Design.of(sp.csr_array(X) if sparse else X, np.arange(50), 2, ThreadPool(1))
    problem = Problem(design, single.hinge(y, squared=True), cost, False, 0.0, 1.0)
    state = problem.origin()
    tracker = LinearGapTracker(problem, state, Limits(1e-3, 40))
    assert not tracker.is_over()
    assert interior_lasso.cost(problem) < math.inf
    assert interior_lasso.minimise(problem, state, tracker)
    found, best = tracker.solution(), minimum("squared_hinge", X, y, cost, 2, ridge=0, lasso=1)
    assert found.gap < 1e-3
    assert found.objective * (1 - found.gap) - 1e-7 * best <= best <= found.objective * (1 + 1e-7)
    assert np.count_nonzero(found.weights) <= 50


@pytest.mark.parametrize(("bias", "most"), [(None, 1), (None, 200), (2, 200)])
@pytest.mark.parametrize("name", ["weston_watkins", "crammer_singer"])
def test_quasi_newton_on_a_smoothed_hinge(name, bias, most):
    problem = problem_of(name, bias)
    found = quasi_newton.minimise(problem, Limits(1e-4, most), None, None, math.inf)
    compare(found, name, problem, bias, most, gap=1e-4)


@pytest.mark.parametrize(("bias", "most"), [(None, 1), (None, 1000), (2, 1000)])
@pytest.mark.parametrize("name", ["weston_watkins", "crammer_singer"])
def test_chunking(name, bias, most, monkeypatch):
    problem = problem_of(name, bias)
    monkeypatch.setattr(strategy, "room", lambda _: 4 * problem.values_by_row)
    monkeypatch.setattr(strategy, "_TALL", 0)
    monkeypatch.setattr(strategy, "_SMOOTHED_EVALUATIONS", 0)
    found = strategy.solve(problem, Limits(1e-4, most))
    assert not found.alpha.size
    compare(found, name, problem, bias, most, gap=1e-4)
