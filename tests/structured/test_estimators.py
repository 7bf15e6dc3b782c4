import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.model_selection import GridSearchCV

from maxmargin import (
    Multiclass,
    MultilabelSVM,
    SequenceSVM,
    StructuredSVM,
    check_structure,
    save,
)
from tests.oracles import DATA, needs_data
from tests.structured.cases import (
    COSTS,
    assert_optimal,
    broken,
    sequences,
)
from tests.structured.oracle import Tags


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
        (MultilabelSVM(), A, [[0], [0, 1]], "a column of 0 and 1 for each label"),
        (MultilabelSVM(), np.eye(3), [0, 1, 2], "a column of 0 and 1 for each label"),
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


@needs_data
@pytest.mark.parametrize(("many", "least"), [(False, 0.78), (True, 0.86)])
def test_the_chain_reads_handwriting_better_than_single_letters(many, least):
    from benchmarks.structured import ocr

    X, y, X_test, y_test = ocr(DATA, many)
    chain, single = (SequenceSVM(0.1, transitions=t, tol=0.01).fit(X, y) for t in (True, False))
    assert chain.score(X_test, y_test) >= max(least, single.score(X_test, y_test) + 0.03)
