import pytest
from hypothesis import given
from hypothesis import strategies as st

from maxmargin import SequenceSVM
from tests.structured.cases import sequences, weights_of
from tests.structured.oracle import Tags, minimum, objective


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
