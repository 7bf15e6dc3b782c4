import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from maxmargin import Multiclass, MultilabelSVM, SequenceSVM, StructuredSVM
from tests.oracles import blobs
from tests.structured.cases import (
    COSTS,
    SOLVERS,
    TIGHT,
    assert_optimal,
    broken,
    label_sets,
    sequences,
    weights_of,
)
from tests.structured.oracle import Classes, Sets, Tags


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


@pytest.mark.parametrize("unit", [1, 1e-12])
def test_inference_that_misses_the_maximum_gets_no_certificate(unit):
    def lowest(self, x, y, w):
        return Tags.loss_augmented_inference(self, x, y, -w)

    structure = broken(loss_augmented_inference=lowest, loss=lambda *a: unit * Tags.loss(*a))
    with pytest.warns(UserWarning, match="missed the maximum"):
        model = StructuredSVM(structure, unit, max_iter=5).fit(*sequences(6, 2))
    assert np.isnan(model.duality_gap_)


def test_a_large_cost_takes_frank_wolfe_few_passes():
    X, y = blobs(90, 8, classes=3)
    model = StructuredSVM(Multiclass(COSTS), 1000, solver="frank_wolfe", max_iter=200)
    assert_optimal(model.fit(X, y), model.coef_.ravel(), Classes(COSTS), X, y, 1000)
