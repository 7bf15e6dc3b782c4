import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

from maxmargin import Multiclass, MultilabelSVM, SequenceSVM, StructuredSVM, check_structure, save
from maxmargin.structured.structures.multilabel import spanning_tree
from tests.oracles import DATA, blobs, needs_data
from tests.structured.oracle import Classes, Sets, Tags, minimum, objective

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


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("bias", "transitions"), [(True, True), (False, True), (True, False)])
def test_chains_match_the_listed_program(solver, container, bias, transitions):
    (X, y), weights = sequences(), np.arange(12) % 3
    model = SequenceSVM(0.7, solver=solver, fit_intercept=bias, transitions=transitions, **TIGHT)
    model.fit([*map(container, X)], y, weights)
    assert_optimal(model, weights_of(model), Tags(3, bias, transitions), X, y, 0.7 * weights)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("rescaling", ["margin", "slack"])
@pytest.mark.parametrize("structure", [Multiclass(COSTS), Classes(COSTS)], ids=["built-in", "own"])
def test_costs_match_the_listed_program(solver, rescaling, structure):
    X, y = blobs(30, classes=3)
    model = StructuredSVM(structure, 2, solver=solver, rescaling=rescaling, **TIGHT).fit(X, y)
    assert_optimal(model, model.coef_.ravel(), Classes(COSTS), X, y, 2, rescaling)
    predictions = (X @ model.coef_.reshape(3, -1).T).argmax(axis=1)
    np.testing.assert_array_equal(model.predict(X), predictions)
    assert model.score(X, y) == pytest.approx(-COSTS[y, predictions].mean())


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("kind", ["full margin", "full slack", "tree margin", "none margin"])
def test_label_sets_match_the_listed_program(solver, kind):
    (X, Y), (interactions, rescaling) = label_sets(), kind.split()
    model = MultilabelSVM(
        0.5, interactions=interactions, rescaling=rescaling, solver=solver, **TIGHT
    )
    linked = model.fit(X, sp.csr_array(Y)).interactions_ != 0
    assert linked.sum() == {"full": 12, "tree": 6, "none": 0}[interactions]
    assert_optimal(model, weights_of(model), Sets(linked), X, Y, 0.5, rescaling)


@given(st.integers(0, 99), st.integers(2, 10), st.sampled_from([1e-2, 1.0, 30.0]))
def test_viterbi_matches_enumeration_and_the_gap_is_true(seed, labels, C):
    X, y = sequences(10, labels, 3 if labels < 5 else 2, seed)
    model, structure = SequenceSVM(C, tol=0.1).fit(X, y), Tags(labels)
    w, others = weights_of(model), sequences(4, labels, 3, seed + 100)[0]
    for x, tags in zip(others, model.predict(others), strict=True):
        assert structure.value(x, tags, w) == pytest.approx(
            structure.value(x, structure.inference(x, w), w)
        )
    assert model.objective_ == pytest.approx(objective(structure, X, y, C, w))
    assert model.objective_ * (1 - model.duality_gap_) <= minimum(structure, X, y, C) * (1 + 1e-7)


@given(st.integers(0, 99), st.integers(1, 9), st.sampled_from(["full", "tree"]))
def test_the_best_label_set_matches_enumeration(seed, labels, interactions):
    X, Y = label_sets(20, labels, seed)
    model = MultilabelSVM(interactions=interactions, tol=0.1).fit(X, Y)
    structure, w, others = Sets(np.ones((labels, labels))), weights_of(model), X[:3] + 0.5
    for x, found in zip(others, model.predict(others), strict=True):
        assert structure.value(x, found, w) == pytest.approx(
            structure.value(x, structure.inference(x, w), w)
        )


def test_the_tree_links_the_labels_that_copy_each_other():
    random = np.random.default_rng(0)
    Y = np.logical_xor.accumulate(random.random((3000, 6)) < [0.5, *[0.1] * 5], axis=1)
    order = random.permutation(6)
    links = order[spanning_tree(Y[:, order] * 1.0, np.ones(3000))]
    assert sorted(map(sorted, links.tolist())) == [[k, k + 1] for k in range(5)]


@pytest.mark.parametrize("solver", SOLVERS)
def test_merging_planes_in_a_tiny_cache_keeps_the_bound_true(solver):
    X, y = sequences(6, 2, 9)
    X, y = [np.tile(x, (2, 1))[:8] for x in X], [np.tile(tags, 2)[:8] for tags in y]
    model = SequenceSVM(0.3, solver=solver, cache_size=1e-6).fit(X, y)
    assert_optimal(model, weights_of(model), Tags(2), X, y, 0.3)


def test_auto_solves_what_frank_wolfe_cannot():
    X, y = blobs(60, classes=3)
    X = X * [1000, 1, 1, 0.1] + [3000, 0, 0, 0]
    with pytest.warns(ConvergenceWarning, match="max_iter=100.*badly scaled: feature 0"):
        StructuredSVM(Multiclass(), solver="frank_wolfe", max_iter=100).fit(X, y)
    model = StructuredSVM(Multiclass(), max_iter=100).fit(X, y)
    assert_optimal(model, model.coef_.ravel(), Classes(1 - np.eye(3)), X, y, 1.0)


def test_threads_do_not_change_the_result():
    X, y = sequences(3000, 9, 7)
    one, two = (SequenceSVM(0.01, tol=0.01, n_jobs=jobs).fit(X, y) for jobs in (1, 2))
    np.testing.assert_array_equal(one.coef_, two.coef_)


class SparseTags(Tags):
    def joint_feature(self, x, y):
        return sp.coo_matrix(super().joint_feature(x, y))


def test_a_structure_with_sparse_features_is_searched_and_pickled_but_not_saved(tmp_path):
    X, y = sequences(8, 2, 2)
    check_structure(SparseTags(2), X[:2], y[:2], Tags(2).outputs)
    search = GridSearchCV(StructuredSVM(SparseTags(2)), {"C": [1.0]}, cv=2).fit(X, y)
    model = pickle.loads(pickle.dumps(search.best_estimator_))
    assert_optimal(model, model.coef_, Tags(2), X, y, 1.0)
    assert model.predict(X) == [Tags(2).inference(x, model.coef_) for x in X]
    with pytest.raises(ValueError, match="holds no code"):
        save(model, tmp_path / "model")


def broken(**methods):
    return type("Broken", (Tags,), methods)(2)


@pytest.mark.parametrize(
    ("structure", "message"),
    [
        (broken(inference=None), "lacks inference"),
        (Tags, "Give an instance"),
        (broken(inference=lambda s, x, w: Tags.inference(s, x, -w)), "^inference does not find"),
        (broken(loss_augmented_inference=lambda s, x, y, w: s.inference(x, w)), "^loss_augmented"),
        (broken(slack_rescaled_inference=Tags.loss_augmented_inference), "^slack_rescaled"),
        (broken(loss=lambda s, y, o: 1.0), r"loss\(y, y\) is 1"),
        (broken(loss=lambda s, y, o: -Tags.loss(s, y, o)), "loss gave -"),
        (broken(joint_feature=lambda s, x, y: np.ravel(x)), "6 entries for example 1, where 3"),
        (broken(joint_feature=lambda s, x, y: None), "None, NaN or infinity"),
    ],
)
def test_the_checker_names_each_fault(structure, message):
    with pytest.raises(ValueError, match=message):
        check_structure(structure, *sequences(6, 2), Tags(2).outputs)


def test_inference_that_misses_the_maximum_gets_no_certificate():
    def lowest(self, x, y, w):
        return Tags.loss_augmented_inference(self, x, y, -w)

    with pytest.warns(UserWarning, match="missed the maximum"):
        model = StructuredSVM(broken(loss_augmented_inference=lowest)).fit(*sequences(6, 2))
    assert np.isnan(model.duality_gap_)


def test_feature_dictionaries_equal_their_matrix():
    words = [
        [{"w": "the", "n": 0.5}, {"w": "dog", "up": True, "prev": {"w": "the"}, "no": None}],
        [],
        [["w=the"], {"ends": ["g", "og"], "w": "dog"}, {}],
    ]
    y = [["DET", "NOUN"], [], ["DET", "NOUN", "END"]]
    names = ("ends=g", "ends=og", "n", "prev=w=the", "up", "w=dog", "w=the")
    X = [
        np.array([[0, 0, 0.5, 0, 0, 0, 1], [0, 0, 0, 1, 1, 1, 0]]),
        np.array([[0, 0, 0, 0, 0, 0, 1], [1, 1, 0, 0, 0, 1, 0], [0] * 7]),
    ]
    model, twin = SequenceSVM(10, **TIGHT).fit(words, y), SequenceSVM(10, **TIGHT).fit(X, y[::2])
    assert model.vocabulary_ == names
    np.testing.assert_allclose(model.coef_, twin.coef_, atol=1e-9)
    assert [tags.tolist() for tags in model.predict(words)] == y
    assert model.predict([[{"w": "the", "new": 3}, {"w": "dog"}]])[0].tolist() == y[0]
    assert model.score(words[:1], [["DET", "unseen"]]) == 0.5
    assert (model.predict([]), len(model.predict([[]])[0])) == ([], 0)
    with pytest.raises(ValueError, match=r"X\[0\] must be a list of feature dictionaries"):
        model.predict(X)
    with pytest.raises(ValueError, match=r"X\[0\] is not a matrix of numbers"):
        twin.predict(words)


A = np.ones((2, 3))


@pytest.mark.parametrize(
    ("model", "X", "y", "message"),
    [
        (SequenceSVM(), [A, A], [[0, 1]], "2 sequences, and y has 1"),
        (SequenceSVM(), [A, A], [[0, 1], [1]], r"X\[1\] has 2 positions, and y\[1\] has 1"),
        (SequenceSVM(), [A, A.T], [[0, 1], [1, 0, 0]], r"X\[1\] has 2 features, and 3"),
        (SequenceSVM(), [[], []], [[], []], "every sequence is empty"),
        (SequenceSVM(), A, [0, 1], "A sequence is a matrix"),
        (SequenceSVM(), [["a", "dog"]], [[0, 1]], "A sequence is a matrix"),
        (SequenceSVM(), [A, sp.csr_array(A * np.nan)], [[0, 1]] * 2, r"X\[1\] contains NaN"),
        (SequenceSVM(), [A, A], [[0, 1], ["a", "b"]], "mixes text and numbers"),
        (SequenceSVM(), [A], [["a", None]], "label that is missing"),
        (SequenceSVM(), [A], [[1, 1]], "got 1 class"),
        (SequenceSVM(), [A * 1e200], [[0, 1]], "too large"),
        (SequenceSVM(), [[{"n": np.inf}]], [[0]], "'n' is NaN or infinite"),
        (MultilabelSVM(), A, [0, 1], "a column of 0 and 1 for each label"),
        (MultilabelSVM(), A, [[0, 2], [1, 0]], "Y holds 2"),
        (MultilabelSVM(), A, [[0, 1]], "X has 2 rows, and Y has 1"),
        (MultilabelSVM(interactions="full"), A, np.ones((2, 21)), "at most 20 labels"),
        (MultilabelSVM(interactions="tree", rescaling="slack"), A, A, "needs interactions='full'"),
        (StructuredSVM(Multiclass(COSTS)), A, [0, 1], "for 3 classes, and y has 2"),
        (StructuredSVM(Tags(2)), [A], [], "1 examples and y has 0"),
        (
            StructuredSVM(broken(slack_rescaled_inference=None), rescaling="slack"),
            [A],
            [[0, 1]],
            "lacks slack_rescaled_inference",
        ),
    ],
)
def test_bad_input_is_named(model, X, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


@pytest.mark.parametrize("costs", [[1, 2], [[0, 1]], [[1, 1], [1, 0]], [[0, -1], [1, 0]], 0, "a"])
def test_bad_costs_are_refused(costs):
    with pytest.raises(ValueError, match="costs"):
        Multiclass(costs)


@needs_data
@pytest.mark.parametrize(("many", "least"), [(False, 0.78), (True, 0.86)])
def test_the_chain_reads_handwriting_better_than_single_letters(many, least):
    from benchmarks.structured import ocr

    X, y, X_test, y_test = ocr(DATA, many)
    chain, single = (SequenceSVM(0.1, transitions=t, tol=0.01).fit(X, y) for t in (True, False))
    assert chain.score(X_test, y_test) >= max(least, single.score(X_test, y_test) + 0.03)
