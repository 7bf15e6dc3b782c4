import numpy as np
import pytest

from maxmargin import SequenceSVM
from tests.structured.cases import (
    TIGHT,
)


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
