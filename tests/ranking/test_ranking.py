import tracemalloc

import clarabel
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_svmlight_file
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from maxmargin import RankSVM, ndcg, pairwise_accuracy
from maxmargin._core.threads import ThreadPool
from maxmargin.ranking import train as ranking
from maxmargin.ranking.metrics import count_swaps
from maxmargin.ranking.parameters import RankSettings
from maxmargin.ranking.queries import Queries, Standings
from maxmargin.ranking.solver import spaces as ranking_spaces
from maxmargin.ranking.solver.newton import Pulls
from tests.oracles import DATA, dense, gram, needs_data

seeds = st.integers(0, 10_000)


def problem(rows=48, features=4, queries=3, grades=4, seed=0, noise=0.7):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features))
    merit = X @ random.normal(size=features) / features**0.5 + noise * random.normal(size=rows)
    return X, merit.argsort().argsort() * grades // rows, random.integers(queries, size=rows)


def differences(y, qid):
    """A row for each pair, with +1 for the winner and −1 for the loser; and the winners."""
    winners, losers = np.nonzero((y[:, None] > y) & (qid[:, None] == qid))
    identity = sp.eye_array(len(y), format="csr")
    return identity[winners] - identity[losers], winners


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


@given(seeds, st.integers(1, 5), st.sampled_from([2, 5, 40]), st.sampled_from([2, 0.5, 2**-30]))
def test_sweeps_equal_sums_over_listed_pairs(seed, queries, grades, width):
    X, y, qid = problem(40, 3, queries, grades, seed)
    grouped = Queries.of(y, qid)
    X, y, qid = X[grouped.rows], y[grouped.rows], qid[grouped.rows]
    scores = np.round(4 * X[:, 0]) / 4  # Ties, and leads on the edges of the band.
    (D, winners), costs = differences(y, qid), 1.0 + qid
    short = 1 - D @ scores
    expected = np.clip(short / width + 0.5, 0, 1)

    alpha = Pulls(grouped, costs, scores, width, ThreadPool(1))
    assert grouped.pairs.sum() == len(winners)
    assert Standings(grouped, scores).hinges().sum() == pytest.approx(np.maximum(short, 0).sum())
    assert alpha.total == pytest.approx(costs[winners] @ expected)
    np.testing.assert_allclose(alpha.net, D.T @ (costs[winners] * expected), atol=1e-12)
    within = D[np.flatnonzero((-width / 2 < short) & (short <= width / 2))]
    rows = alpha.band.rows
    assert sorted(rows) == sorted(set(within.indices))
    for values in (X, X[:, 1]):
        product = (within.T @ (within @ values))[rows]
        np.testing.assert_allclose(alpha.band.laplacian(values[rows]), product, atol=1e-12)


@given(seeds, st.integers(1, 4), st.sampled_from([2, 5, 40]), st.sampled_from([None, 1, 3, 99]))
def test_metrics_equal_counting_and_scikit_learn(seed, queries, grades, k):
    X, y, qid = problem(60, 2, queries, grades, seed)
    y[qid == 2] = 0
    scores = np.round(X[:, 0], seed % 3) * 10.0 ** (seed % 7 * 100 - 300)
    D, winners = differences(y, qid)
    leads = D @ scores
    assert pairwise_accuracy(y, scores, qid) == pytest.approx(np.mean(np.sign(leads) + 1) / 2)
    weighted = np.average(np.sign(leads) + 1, weights=0.5 + qid[winners]) / 2
    assert pairwise_accuracy(y, scores, qid, 0.5 + qid) == pytest.approx(weighted)
    for counts, which in zip(count_swaps(y, scores, qid), (leads < 0, leads == 0, 1), strict=True):
        assert list(counts) == list(np.bincount(qid[winners], which * np.ones(len(leads)), queries))
    relevant = np.unique(qid[y > 0])
    each = [ndcg_score([y[qid == q]], [scores[qid == q]], k=k) for q in relevant]
    assert ndcg(y, scores, qid, k) == pytest.approx(np.mean(each))


@given(
    seeds,
    st.sampled_from([1, 4, 70]),
    st.sampled_from([1, 4]),
    st.sampled_from([2, 4, 36]),
    st.sampled_from([1e-3, 0.1, 1, 100]),
    st.sampled_from([1e-2, 1e-4, 1e-7]),
)
def test_objective_matches_interior_point_solver(seed, features, queries, grades, C, tol):
    X, y, qid = problem(36, features, queries, grades, seed)
    X = X.round() if seed % 3 == 0 else X
    model = RankSVM(C, tol=tol).fit(X, y, qid)
    assert model.coef_.shape == (features,)
    assert_linear_optimum(model, X, differences(y, qid)[0], C)


@pytest.mark.parametrize("iterative", [False, True])
@pytest.mark.parametrize("features", [6, 400])
@pytest.mark.parametrize("form", [np.float32, sp.csr_array, sp.coo_matrix])
def test_every_layout_and_linear_solver_reaches_the_optimum(form, features, iterative, monkeypatch):
    if iterative:
        monkeypatch.setattr(ranking_spaces, "_LARGEST_SYSTEM", 0)
    X, y, qid = problem(features=features)
    X = form(X * (np.abs(X) > (0.5 if features < 10 else 2.3)))
    model = RankSVM(tol=1e-6).fit(X, y, qid)
    assert_linear_optimum(model, X, differences(y, qid)[0], 1.0)


@pytest.mark.parametrize("normalize", [False, True])
def test_weights_and_normalize_scale_each_query(normalize):
    X, y, qid = problem(60, queries=5)
    y[qid == 4] = 1
    weights, (D, winners) = np.array([3, 0, 0.5, 1, 9])[qid], differences(y, qid)
    costs = 2 * weights[winners] / (np.bincount(qid[winners])[qid[winners]] if normalize else 1)
    model = RankSVM(2, normalize=normalize, tol=1e-7).fit(X, y, qid, weights)
    assert_linear_optimum(model, X, D, costs)


@pytest.mark.parametrize("iterative", [False, True])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian", "precomputed", "callable"])
def test_kernel_certificate_is_true_of_the_returned_model(kernel, iterative, monkeypatch):
    if iterative:
        monkeypatch.setattr(ranking_spaces, "_LARGEST_SYSTEM", 0)
    X, y, qid = problem(queries=4)
    y[qid == 0] = 2
    name = "rbf" if kernel in ("precomputed", "callable") else kernel
    K, D = gram(X, X, name, 0.3, 2, 1.0), differences(y, qid)[0]
    rows = {"precomputed": K, "callable": X.tolist()}.get(kernel, X)
    kernel = (lambda A, B: gram(A, B, gamma=0.3)) if kernel == "callable" else kernel
    model = RankSVM(3, kernel=kernel, gamma=0.3, degree=2, coef0=1, tol=1e-6).fit(rows, y, qid)
    values, vectors = np.linalg.eigh(K)
    best = optimum(vectors * np.sqrt(values.clip(0)), D, 3)[0]
    square = model.dual_coef_[0] @ K[np.ix_(model.support_, model.support_)] @ model.dual_coef_[0]
    assert_certified(model, square, model.predict(rows), D, 3, best)
    assert model.dual_coef_.all()
    assert not hasattr(model, "coef_")


def test_a_kernel_on_thousands_of_rows_agrees_with_its_features():
    X, y, qid = problem(2500, queries=100)
    linear = RankSVM(0.01, tol=1e-5).fit(X, y, qid)
    kernel = RankSVM(0.01, kernel="poly", degree=1, gamma=1, tol=1e-5).fit(X, y, qid)
    assert kernel.objective_ == pytest.approx(linear.objective_, rel=1e-5)


def test_pair_counts_are_those_of_the_optimum():
    X, y, qid = problem()
    D = differences(y, qid)[0]
    weights = optimum(X, D, 0.1)[1]
    short = 1 - D @ X @ weights
    pairs = ranking.train(RankSettings(C=0.1, tol=1e-10), X, y, qid=qid).pairs
    assert (pairs.supporting, pairs.bounded) == ((short > -1e-6).sum(), (short > 1e-6).sum())
    assert pairs.loss == pytest.approx(short.clip(0).sum())
    np.testing.assert_allclose(pairs.coefficients @ X, weights, atol=1e-5)


@given(seeds)
def test_order_and_spelling_change_nothing(seed):
    X, y, qid = problem(seed=seed)
    order = np.random.default_rng(seed).permutation(len(y))
    names = pd.Series(["pear", "fig", "apple"])[qid[order]]
    first = RankSVM(tol=1e-10).fit(X, y, qid)
    second = RankSVM(tol=1e-10).fit(X[order], np.exp(y[order]) - 7.5, names)
    np.testing.assert_allclose(first.coef_, second.coef_, atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_an_offset_in_each_query_changes_nothing(form):
    X, y, qid = problem()
    X = np.c_[np.round(64 * X) / 64, qid]
    plain = RankSVM(tol=1e-9).fit(X, y, qid)
    offset = RankSVM(tol=1e-9).fit(form(X + np.outer(1 + qid, [1e12, 0, -1e9, 0, 1e11])), y, qid)
    np.testing.assert_allclose(offset.coef_, plain.coef_, atol=1e-5)


def test_a_tiny_cost_gives_the_sum_of_the_differences():
    X, y, qid = problem()
    expected = (differences(y, qid)[0] @ X).sum(axis=0)
    np.testing.assert_allclose(RankSVM(1e-30).fit(X, y, qid).coef_ * 1e30, expected)


@pytest.mark.parametrize("noise", [0, 1])
def test_a_huge_cost_gives_the_hard_margin_or_the_least_loss(noise):
    X, y, qid = problem(noise=noise)
    best = optimum(X, differences(y, qid)[0], 1e6)[0]
    model = RankSVM(1e14).fit(X, y, qid)
    assert model.objective_ == pytest.approx(best * (1e8 if noise else 1), rel=1e-4)


def test_one_huge_row_among_many_features_does_not_stall_it():
    X, y, qid = problem(40, 70, 2, 40)
    X[0] *= 1e5
    model, D = RankSVM(100).fit(X, y, qid), differences(y, qid)[0]
    assert model.objective_ == pytest.approx(optimum(X, D, 100)[0], rel=1e-4)


def test_a_huge_cost_on_repeated_rows_among_many_features_gives_the_least_loss():
    X, y, qid = problem(40, 70, 1, 40)
    X[:10] = X[10:20]
    best = optimum(X, differences(y, qid)[0], 1e6)[0]
    assert RankSVM(1e12).fit(X, y, qid).objective_ == pytest.approx(1e6 * best, rel=2e-4)


def test_rows_that_are_all_alike_lose_every_hinge():
    model = RankSVM(2).fit(np.ones((4, 3)), [0, 1, 2, 3])
    assert model.objective_ == pytest.approx(12)
    assert model.score(np.ones((2, 3)), [0, 1]) == 0.5


@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"max_time": 1e-9}])
def test_a_fit_cut_short_warns_and_its_gap_is_true(limit):
    X, y, qid = problem()
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = RankSVM(**limit).fit(X, y, qid)
    assert_linear_optimum(model, X, differences(y, qid)[0], 1.0)


def test_threads_agree_and_memory_does_not_grow_with_the_pairs():
    X, y, _ = problem(12_000, 40, grades=12_000)
    alone = RankSVM(n_jobs=1).fit(X, y)
    tracemalloc.start()
    shared = RankSVM(n_jobs=3).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(y) ** 2 / 4  # half a byte a pair
    assert shared.objective_ == pytest.approx(alone.objective_, rel=1e-4)


@needs_data
@pytest.mark.parametrize("C", [1e-3, 100])
def test_real_queries_take_few_steps(C):
    X, y, qid = load_svmlight_file(str(DATA / "rank.train.gz"), query_id=True)
    assert RankSVM(C, max_iter=50).fit(X, y, qid).score(X, y, qid) > 0.69


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [1, 1, 2, 2]}, "no pair"),
        ({"qid": [1, 2, 3, 4]}, "no pair"),
        ({"y": [0, 1, 2, 2], "sample_weight": [0, 0, 1, 1]}, "weight of 0"),
        ({"y": [0, 1, 2]}, "inconsistent numbers"),
        ({"y": [0, 1, np.nan, 1]}, "NaN"),
        ({"qid": [1, 1, 2]}, "each of the 4 rows"),
        ({"qid": [1, 1, np.nan, np.nan]}, "NaN"),
        ({"qid": ["a", "a", np.nan, np.nan]}, "NaN"),
        ({"qid": ["a", "a", None, None]}, "None"),
        ({"qid": pd.array(["a", "a", None, "b"], "string")}, "missing"),
        ({"sample_weight": [1, 1, 2, 3]}, "query 'b' has 2 and 3"),
        ({"qid": None, "sample_weight": [1, 1, 2, 2]}, "without qid"),
        ({"X": 1e200 * np.eye(4)}, "too large"),
        ({"kernel": "sigmoid"}, "semi-definite"),
        ({"kernel": "precomputed", "X": 1 - np.eye(4)}, "negative eigenvalue"),
        ({"kernel": "precomputed", "X": np.tri(4)}, "symmetric"),
        ({"kernel": "precomputed", "X": np.ones((4, 3))}, "square"),
        ({"kernel": "rbf", "X": np.eye(10_001, 1), "y": range(10_001), "qid": None}, "10,000"),
    ],
)
def test_bad_input_is_refused(change, message):
    given = {"X": np.eye(4), "y": [0, 1, 0, 1], "qid": list("aabb"), "kernel": "linear"} | change
    with pytest.raises(ValueError, match=message):
        RankSVM(kernel=given.pop("kernel")).fit(**given)


@pytest.mark.parametrize(
    ("metric", "arguments", "message"),
    [
        (pairwise_accuracy, ([1, 1], [0, 1]), "no pair"),
        (pairwise_accuracy, ([0, 1], [0, 1, 2]), "scores has 3"),
        (pairwise_accuracy, ([0, 1], [0, np.nan]), "scores contains NaN"),
        (pairwise_accuracy, (["a", "b"], [0, 1]), "must hold numbers"),
        (pairwise_accuracy, ([], []), "must be a vector"),
        (pairwise_accuracy, ([0, 1], [0, 1], None, [1, 2]), "same for all rows"),
        (pairwise_accuracy, ([0, 1], [0, 1], None, [-1, -1]), "0 or more"),
        (ndcg, ([-1, 1], [0, 1]), "0 or more"),
        (ndcg, ([0, 0], [0, 1]), "relevant row"),
        (ndcg, ([0, 1], [0, 1], None, 0), "above 0"),
    ],
)
def test_metrics_refuse_bad_input(metric, arguments, message):
    with pytest.raises(ValueError, match=message):
        metric(*arguments)


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_over_a_pipeline_passes_qid_on(routing):
    if routing:
        pytest.importorskip("sklearn", "1.9")  # 1.6 routes nothing to a pipeline's score.
    X, y, qid = problem(120, queries=6)
    pipeline, folds = make_pipeline(StandardScaler(), RankSVM(0.1)), GroupKFold(3)
    search = GridSearchCV(pipeline, {"ranksvm__C": [0.1]}, cv=folds, error_score="raise")
    with sklearn.config_context(enable_metadata_routing=routing):
        search.fit(X, y, groups=qid, **{"qid" if routing else "ranksvm__qid": qid})
    train, test = next(folds.split(X, y, qid))
    scores = pipeline.fit(X[train], y[train], ranksvm__qid=qid[train]).predict(X[test])
    expected = pairwise_accuracy(y[test], scores, qid[test] if routing else None)
    assert search.cv_results_["split0_test_score"][0] == pytest.approx(expected)


def uneven_weights(estimator):
    checks = [
        "weight_equivalence_on_dense_data",
        "weight_equivalence_on_sparse_data",
        "weights_not_overwritten",
    ]
    return {f"check_sample_{check}": "weights vary within a query" for check in checks}


@parametrize_with_checks([RankSVM(), RankSVM(kernel="rbf")], expected_failed_checks=uneven_weights)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(estimator, check):
    check(estimator)
