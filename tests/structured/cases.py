"""Small problems, and the checks that several test files share."""

import numpy as np
import pytest

from tests.structured.oracle import Tags, minimum, objective

SOLVERS = ["frank_wolfe", "cutting_plane"]


COSTS = np.array([[0, 1, 4], [2, 0, 0], [0.5, 3, 0]])


TIGHT = {"tol": 1e-7}


def sequences(count=12, labels=3, longest=4, seed=0):
    random = np.random.default_rng(seed)
    y = [(start + np.arange(1 + start % longest)) % labels for start in range(count)]
    centres = random.normal(size=(labels, 3))
    return [centres[tags] + random.normal(size=(len(tags), 3)) for tags in y], y


def label_sets(rows=25, labels=4, seed=0):
    random = np.random.default_rng(seed)
    X, shared = random.normal(size=(rows, 3)), random.normal(size=(rows, 1))
    return X, 1 * (X @ random.normal(size=(3, labels)) + 2 * shared > 0)


def weights_of(model):
    links = model.transitions_ if hasattr(model, "transitions_") else np.triu(model.interactions_)
    return np.concatenate([model.coef_.ravel(), model.intercept_, links.ravel()])


def assert_optimal(model, w, structure, X, y, cost, rescaling="margin"):
    least = minimum(structure, X, y, cost, rescaling)
    assert model.objective_ == pytest.approx(objective(structure, X, y, cost, w, rescaling), 1e-10)
    assert model.objective_ * (1 - model.duality_gap_) <= least * (1 + 1e-8)
    assert model.objective_ == pytest.approx(least, rel=2 * model.tol)
    assert model.converged_


def broken(**methods):
    return type("Broken", (Tags,), methods)(2)
