import json
import pickle

import numpy as np
import pytest
import scipy.sparse as sp

from maxmargin import (
    Multiclass,
    MultilabelSVM,
    RankSVM,
    SequenceSVM,
    StructuredSVM,
    TransductiveSVC,
    load,
    save,
)
from tests._core.test_model_file import FROZEN, rewrite
from tests.oracles import blobs
from tests.structured.cases import COSTS, label_sets, sequences

X, Y = blobs(40, 3, classes=3)
CHAINS, TAGS = sequences()
WORDS = [[{"x": row[0], "sign": str(row[1] > 0), "é": row[2]} for row in x] for x in CHAINS]
CASES = {
    "multiclass": (
        StructuredSVM(Multiclass(COSTS), fit_intercept=True),
        (X, np.array([*"abc"])[Y]),
    ),
    "sequence": (SequenceSVM(), (CHAINS, TAGS)),
    "words": (SequenceSVM(transitions=False), (WORDS, TAGS)),
    "multilabel": (MultilabelSVM(), label_sets()),
    "tree": (MultilabelSVM(interactions="tree"), label_sets()),
    "rank": (RankSVM(normalize=True), (sp.csr_array(X), Y)),
    "rank-rbf": (RankSVM(kernel="rbf"), (X, Y)),
    "tsvc": (TransductiveSVC(kernel="rbf", C_unlabeled=0.5), (X[:9], Y[:9] > 0, X[9:])),
}


def predictions(model, name):
    return np.concatenate([np.ravel(part) for part in model.predict(CASES[name][1][0])])


@pytest.mark.parametrize("name", CASES)
def test_files_and_pickles_keep_every_prediction_setting_and_attribute(name, tmp_path):
    model = CASES[name][0].fit(*CASES[name][1])
    save(model, tmp_path / "model")
    for twin in load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert (type(twin), twin.get_params()) == (type(model), model.get_params())
        np.testing.assert_array_equal(predictions(twin, name), predictions(model, name))
        for key in (key for key in vars(model) if key.endswith("_")):
            np.testing.assert_array_equal(getattr(twin, key), getattr(model, key))


@pytest.mark.parametrize("name", CASES)
def test_frozen_files_predict_as_they_did(name):
    expected = json.loads((FROZEN / "structured.json").read_text())[name]
    found = predictions(load(FROZEN / f"v1-{name}.mm"), name).tolist()
    assert found == (pytest.approx(expected) if "rank" in name else expected)


@pytest.mark.parametrize(
    ("name", "member", "change", "message"),
    [
        ("sequence", "transitions.npy", lambda a: a[1:], "does not fit"),
        ("sequence", "classes.npy", lambda a: a[1:], "classes do not fit"),
        ("words", "header.json", lambda h: h | {"vocabulary": ["x"] * 4}, "vocabulary"),
        ("multilabel", "pairs.npy", lambda a: a[::-1], "linked wrongly"),
        ("tree", "pairs.npy", lambda a: a + 1, "out of range"),
        ("tree", "pairs.npy", lambda a: 0 * a, "linked wrongly"),
        ("tsvc", "guesses.npy", lambda a: a + 1, "out of range"),
        ("rank", "header.json", lambda h: h | {"kind": "kernel"}, "two kinds"),
        (
            "multiclass",
            "header.json",
            lambda h: h | {"settings": h["settings"] | {"structure": None}},
            "lacks",
        ),
    ],
)
def test_a_file_that_contradicts_itself_is_refused(tmp_path, name, member, change, message):
    (path := tmp_path / "model").write_bytes((FROZEN / f"v1-{name}.mm").read_bytes())
    rewrite(path, member, change)
    with pytest.raises(ValueError, match=message):
        load(path)
