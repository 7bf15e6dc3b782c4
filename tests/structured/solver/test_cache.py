import numpy as np
import pytest

from maxmargin import SequenceSVM
from tests.structured.cases import SOLVERS, assert_optimal, sequences, weights_of
from tests.structured.oracle import Tags


@pytest.mark.parametrize("solver", SOLVERS)
def test_merging_constraints_in_a_tiny_cache_keeps_the_bound_true(solver):
    X, y = sequences(6, 2, 9)
    X, y = [np.tile(x, (2, 1))[:8] for x in X], [np.tile(tags, 2)[:8] for tags in y]
    model = SequenceSVM(0.3, solver=solver, cache_size=1e-6).fit(X, y)
    assert_optimal(model, weights_of(model), Tags(2), X, y, 0.3)
