"""Small problems, and the checks that several test files share."""

import clarabel
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import strategies as st

from tests.oracles import dense

seeds = st.integers(0, 10_000)


def problem(rows=48, features=4, queries=3, grades=4, seed=0, noise=0.7):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features))
    merit = X @ random.normal(size=features) / features**0.5 + noise * random.normal(size=rows)
    return X, merit.argsort().argsort() * grades // rows, random.integers(queries, size=rows)


def differences(y, qid):
    """A row for each pair, with +1 for its preferred row and −1 for the other; and the former."""
    preferred, others = np.nonzero((y[:, None] > y) & (qid[:, None] == qid))
    identity = sp.eye_array(len(y), format="csr")
    return identity[preferred] - identity[others], preferred


def optimum(X, D, costs):
    """The least objective and its weights, with a slack for every pair."""
    pairs, features = D.shape[0], X.shape[1]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-11
    slacks = sp.eye_array(pairs)
    solution = clarabel.DefaultSolver(
        sp.diags_array(np.r_[np.ones(features), np.zeros(pairs)], format="csc"),
        np.r_[np.zeros(features), costs * np.ones(pairs)],
        -sp.block_array([[D @ dense(X), slacks], [None, slacks]], format="csc"),
        np.r_[-np.ones(pairs), np.zeros(pairs)],
        [clarabel.NonnegativeConeT(2 * pairs)],
        settings,
    ).solve()
    assert "Solved" in str(solution.status)
    return solution.obj_val, np.array(solution.x[:features])


def assert_certified(model, square, scores, D, costs, best):
    objective = square / 2 + np.sum(costs * np.maximum(0, 1 - D @ scores))
    assert model.objective_ == pytest.approx(objective, rel=1e-9)
    assert objective * (1 - model.duality_gap_) <= best * (1 + 1e-8)
    assert model.converged_ == (model.duality_gap_ <= model.tol)


def assert_linear_optimum(model, X, D, costs):
    square, best = model.coef_ @ model.coef_, optimum(X, D, costs)[0]
    assert_certified(model, square, model.predict(X), D, costs, best)
