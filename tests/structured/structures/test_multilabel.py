import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maxmargin import MultilabelSVM
from maxmargin.structured.structures.multilabel import spanning_tree
from tests.structured.cases import label_sets, weights_of
from tests.structured.oracle import Sets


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
