"""Pickles that release 0.1.0 wrote still load, predict, and go on training.

v1-estimators.pickle maps a name to the bytes of one pickle. v1-estimators.npz holds the inputs and
what that release made of them, and under "index" a JSON description of each case.
"""

import io
import json
import pickle
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone

import maxmargin
from tests.test_help import PUBLIC

FROZEN = Path(__file__).parents[1] / "frozen"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # of empty cells, and few epochs


class Ordinal:
    """A user's structure: classes 0 to 2, where a far miss costs more."""

    __module__ = "users_code"

    def joint_feature(self, x, y):
        return np.outer(np.arange(3) == y, x).ravel()

    def loss(self, y, other):
        return float(abs(y - other))

    def inference(self, x, w):
        return int((w.reshape(3, -1) @ x).argmax())

    def loss_augmented_inference(self, x, y, w):
        return int((w.reshape(3, -1) @ x + abs(np.arange(3) - y)).argmax())

    def slack_rescaled_inference(self, x, y, w):
        scores = w.reshape(3, -1) @ x
        return int((abs(np.arange(3) - y) * (1 + scores - scores[y])).argmax())


sys.modules.setdefault("users_code", types.ModuleType("users_code")).Ordinal = Ordinal


def read():
    with np.load(FROZEN / "v1-estimators.npz") as file:
        arrays = dict(file)
    index = json.loads(arrays.pop("index").tobytes())
    return pickle.loads((FROZEN / "v1-estimators.pickle").read_bytes()), arrays, index


def given(array, form):
    """A stored input, in the form that its estimator takes."""
    if form == "sequences":
        return np.split(array, len(array) // 4)
    if form == "words":
        return [[{"word": word} for word in words] for words in array.tolist()]
    return {"dense": np.asarray, "sparse": sp.csr_array, "frame": pd.DataFrame}[form](array)


def answer(model, method, X):
    result = getattr(model, method)(X)
    return np.concatenate([*map(np.ravel, result)]) if isinstance(result, list) else result


def go_on(model, how, X, y):
    if how == "partial_fit":
        return model.partial_fit(X, y)
    if how == "warm_start" and hasattr(model, "C"):
        model.set_params(C=2 * model.C)
    return model.fit(X, y)


PICKLES, ARRAYS, INDEX = read()


def having(key):
    return [name for name, case in INDEX.items() if case.get(key)]


def inputs(name):
    return given(ARRAYS[INDEX[name]["X"]], INDEX[name]["form"])


def assert_predicts(model, name):
    for method in INDEX[name]["methods"]:
        found, expected = answer(model, method, inputs(name)), ARRAYS[f"{name}.{method}"]
        assert found.dtype.kind == expected.dtype.kind
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)
        else:
            np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("name", INDEX)
def test_loads_and_pickles_again(name):
    first = pickle.loads(PICKLES[name])
    for model in first, pickle.loads(pickle.dumps(first)):
        assert type(model).__name__ == INDEX[name]["class"]
        assert {*INDEX[name]["attributes"]} <= {*dir(model)}
        if "text" in INDEX[name]:
            assert repr(model) == INDEX[name]["text"]
        else:
            clone(model)
        assert_predicts(model, name)


@pytest.mark.parametrize("name", having("saves"))
def test_saves(name, tmp_path):
    maxmargin.save(pickle.loads(PICKLES[name]), tmp_path / "model.mm")
    assert_predicts(maxmargin.load(tmp_path / "model.mm"), name)


@pytest.mark.parametrize("name", having("goes_on"))
def test_goes_on(name):
    case, X = INDEX[name], inputs(name)
    model = go_on(pickle.loads(PICKLES[name]), case["goes_on"], X, ARRAYS[case["y"]])
    # Another processor may take another way to the optimum.
    np.testing.assert_allclose(answer(model, case["then"], X), ARRAYS[f"{name}.then"], atol=0.02)
    assert len(getattr(model, "history_", ())) == case["epochs"]


@pytest.mark.parametrize("name", INDEX)
def test_a_new_pickle_names_only_public_paths(name):
    named = []

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.append(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(pickle.loads(PICKLES[name])))).load()
    ours = {path.removeprefix("maxmargin.") for path in named if path.startswith("maxmargin")}
    assert ours
    assert ours <= set(PUBLIC)


def test_the_paths_by_which_that_release_pickled_functions_still_load():
    """As in a pickled scorer. A new process has imported nothing that could help."""
    paths = {
        "structures.ranking_metrics.ndcg": "ndcg",
        "structures.ranking_metrics.pairwise_accuracy": "pairwise_accuracy",
        "structures.checking.check_structure": "check_structure",
        "structures.custom.Structure": "Structure",
        "formats.data.load_data": "load_data",
        "estimators.storage.load": "load",
        "estimators.storage.save": "save",
        "losses.textbook.hinge": "losses.hinge",
        "plot.regions.boundary": "plot.boundary",
    }
    code = "import pickle\n"
    for old, new in paths.items():
        pickled = "cmaxmargin.{}\n{}\n.".format(*old.rsplit(".", 1)).encode()
        code += f"assert pickle.loads({pickled}) is __import__('maxmargin').{new}\n"
    subprocess.run([sys.executable, "-c", code], check=True)
