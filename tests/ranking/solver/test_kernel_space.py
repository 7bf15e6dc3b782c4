import tracemalloc

import pytest

from maxmargin import RankSVM
from maxmargin.ranking.solver import feature_space, kernel_space
from tests.oracles import gram
from tests.ranking.cases import differences, problem


def objective(model, X, y, qid, C, gamma):
    K = gram(X, model.support_vectors_, gamma=gamma)
    scores, beta = K @ model.dual_coef_[0], model.dual_coef_[0]
    hinges = (1 - differences(y, qid)[0] @ scores).clip(0)
    return beta @ scores[model.support_] / 2 + C * hinges.sum()


@pytest.mark.parametrize(("features", "cache_size"), [(8, 1), (200, 1), (200, 200)])
def test_conjugate_gradients_take_the_steps_of_a_factorisation(features, cache_size, monkeypatch):
    X, y, qid = problem(400, features, queries=20)
    model = RankSVM(30, kernel="rbf", gamma=1 / features, cache_size=cache_size)
    monkeypatch.setattr(feature_space, "_FEWEST_ROUNDS", 10**9)
    steps, best = model.fit(X, y, qid).n_iter_, model.objective_
    monkeypatch.setattr(feature_space, "_LARGEST_SYSTEM", 0)
    model.fit(X, y, qid)
    assert model.n_iter_ <= 1.3 * steps + 2
    assert model.objective_ == pytest.approx(best, rel=1e-4)
    assert model.objective_ == pytest.approx(objective(model, X, y, qid, 30, 1 / features), 1e-9)


def test_a_smooth_kernel_needs_few_products_and_no_matrix(monkeypatch):
    X, y, qid = problem(3000, 3, queries=150)
    products, product = [], kernel_space._product
    monkeypatch.setattr(kernel_space, "_product", lambda *a: products.append(1) or product(*a))
    model = RankSVM(kernel="rbf", cache_size=4)
    model.fit(X[:400], y[:400], qid[:400])  # Compiling takes memory too.
    products.clear()
    tracemalloc.start()
    model.fit(X, y, qid)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.converged_
    assert len(products) < 8 * model.n_iter_
    assert peak < 4 * len(X) ** 2  # the size of K in float32
