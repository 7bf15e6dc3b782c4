"""Which inputs go to a device, and what is refused."""

import pickle
import sys
from types import SimpleNamespace

import array_api_strict as xp
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file

import maxmargin as mm
from benchmarks.device import excess
from maxmargin.backends.device import libraries
from maxmargin.cli.main import main
from tests.backends.device.simulated import assert_predicts_as_on_the_host, compared, fetched, moved
from tests.oracles import blobs

X, y = blobs(90, classes=3)


@pytest.mark.parametrize(
    ("model", "form"),
    [
        (mm.SVC(), np.array),
        (mm.SVC(), sp.csr_array),
        (mm.LinearSVC(), sp.csr_array),
        (mm.LinearSVC(), np.ndarray.tolist),
        (mm.SVCCV([1], [0.1], cv=2), pd.DataFrame),
    ],
)
def test_cuda_moves_the_hosts_rows(model, form, gpu, transfers):
    rows = form(np.maximum(X, 0))
    ours, theirs = clone(model).set_params(device="cuda").fit(rows, y), clone(model).fit(rows, y)
    assert excess(ours, theirs) <= 1
    for _ in range(2):  # of the fit, and of the prediction
        assert X.shape in [a.shape for a in transfers]
        transfers.clear()
        predictions = ours.predict(rows)
    np.testing.assert_array_equal(predictions, theirs.predict(rows), strict=True)


def test_sparse_rows_are_made_dense_in_tiles_or_refused(gpu, little_memory, transfers):
    rows = sp.csr_array(np.eye(12, 900))
    assert sp.issparse(mm.SVC(device="cuda").fit(rows, y[:12]).support_vectors_)
    assert max(a.nbytes for a in transfers if a.shape[1:] == (900,)) <= 2**15
    with pytest.raises(ValueError, match=r"72 MB on the device.*sparse rows as dense"):
        mm.SVC(device="cuda").fit(sp.csr_array((90, 100_000)), y)


def test_cpu_copies_the_rows_to_the_host_and_the_predictions_back():
    model = mm.LinearSVC(penalty="l1", device="cpu").fit(moved(X), moved(y))
    assert model.objective_.tolist() == mm.LinearSVC(penalty="l1").fit(X, y).objective_.tolist()
    assert_predicts_as_on_the_host(model, X)


@pytest.mark.parametrize("dtype", [np.int8, np.bool_, np.float32])
def test_any_type_of_number(dtype):
    ours, theirs = compared(mm.SVC(), (50 * X).clip(0, 100).astype(dtype), y)
    assert ours.support_vectors_.dtype == theirs.support_vectors_.dtype


def test_labels_and_weights_lie_anywhere():
    weights, elsewhere = 1.0 + y, xp.Device("device2")
    expected = mm.SVC().fit(X, y, weights)
    for rows in X, moved(X):
        model = mm.SVC().fit(rows, moved(y, elsewhere), moved(weights))
        assert excess(model, expected) <= 1
        assert model.score(rows, moved(y), moved(weights)) == model.score(X, y, weights)
    names = np.array(["a", "b", "c"])[y]
    assert mm.SVC().fit(moved(X), names).predict(moved(X)).dtype == names.dtype


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (moved(np.where(X > 2, np.nan, X)), "NaN or infinity"),
        (moved(np.where(X > 2, np.inf, X)), "NaN or infinity"),
        (moved(X[:, 0]), r"rows × features.*\(90,\)"),
        (moved(X[:0]), r"rows × features.*\(0, 4\)"),
        (moved(X + 1j), "Complex"),
        (moved(X.astype(np.float32), xp.Device("no_float64")), "no float64"),
        (moved(-np.abs(X)), "Negative values"),
    ],
)
def test_bad_rows(rows, message):
    model = mm.SVC(kernel="chi2").fit(np.abs(X), y)
    with pytest.raises(ValueError, match=message):
        model.predict(rows)
    with pytest.raises(ValueError, match=message):
        model.fit(rows, y)


def test_wrong_sizes_and_overflow():
    for model in mm.SVC(), mm.LinearSVC():
        with pytest.raises(ValueError, match="is not fitted"):
            model.predict(moved(X))
        with pytest.raises(ValueError, match="90 rows, and y has 89"):
            model.fit(moved(X), y[1:])
        with pytest.raises(ValueError, match=r"X has 3 features.*expecting 4"):
            model.fit(X, y).predict(moved(X[:, :3]))
    with pytest.raises(ValueError, match="poly kernel overflows"):
        mm.SVC(kernel="poly", gamma=1).fit(moved(1e60 * X), y)
    with pytest.raises(ValueError, match="'device' parameter must be"):
        mm.SVC(device="gpu").fit(X, y)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (mm.SVC(approximation="auto"), "approximation='auto'"),
        (mm.SVCCV(approximation="cells"), "approximation='cells'"),
        (mm.SVC(kernel="precomputed"), "a precomputed kernel"),
        (mm.LogisticRegression(l1_ratio=0.5), "an L1 penalty"),
        (mm.LinearClassifier(solver="sgd"), "gradient descent"),
        (mm.RankSVM(), "RankSVM"),
        (mm.TransductiveSVC(), "TransductiveSVC"),
        (mm.MultilabelSVM(), "MultilabelSVM"),
    ],
    ids=repr,
)
def test_what_a_gpu_cannot_train_is_refused_by_name(model, name, gpu):
    with pytest.raises(ValueError, match=f"A GPU cannot train.* {name}"):
        model.fit(moved(X), y)
    if "device" in model.get_params():
        with pytest.raises(ValueError, match=f"A GPU cannot train.* {name}"):
            model.set_params(device="cuda").fit(X, y)


def test_models_of_the_cpu_predict_on_a_device_or_are_refused():
    for model in mm.RankSVM(), mm.SVC(approximation="nystroem"), mm.LinearSVC("l1"):
        assert_predicts_as_on_the_host(model.fit(X, y), X)
    for model, rows, name in (
        (mm.SVC(approximation="cells"), X, "cells"),
        (mm.SVC(kernel="precomputed"), X @ X.T, "precomputed"),
        (mm.MultilabelSVM(), X, "MultilabelSVM"),
    ):
        with pytest.raises(ValueError, match=f"{name}.*on the host"):
            model.fit(rows, y > 0).predict(moved(rows))


def test_a_kernel_function_gets_the_rows_as_they_are(gpu):
    model = mm.SVC(kernel=lambda A, B: fetched(A @ B.T)).fit(moved(X), y)
    assert excess(model, mm.SVC(kernel="linear").fit(X, y)) <= 1
    with pytest.raises(ValueError, match="cannot train with a kernel function"):
        model.set_params(device="cuda").fit(X, y)


def test_a_dask_array_without_a_cluster_is_loaded_and_moved(gpu, transfers):
    mm.SVC(device="cuda").fit(da.from_array(X), moved(y))
    assert X.shape in [a.shape for a in transfers]


def test_analyses_say_that_they_use_the_cpu(gpu):
    model = mm.SVC().fit(X, y)
    with pytest.warns(UserWarning, match="functional_margin runs on the CPU"):
        margins = mm.analysis.functional_margin(model, moved(X), y)
    np.testing.assert_array_equal(margins, mm.analysis.functional_margin(model, X, y))
    with pytest.warns(UserWarning, match="runs on the CPU, despite device='cuda'"):
        mm.analysis.leave_one_out(model.set_params(device="cuda"), X, y)


@pytest.fixture
def no_library(monkeypatch):
    for name in "cupy", "torch":
        monkeypatch.setitem(sys.modules, name, None)


def test_a_model_of_a_gpu_predicts_on_a_machine_without_one(gpu, monkeypatch, tmp_path, request):
    model = mm.SVC(device="cuda").fit(X, y)
    expected, pickled = model.predict(X), pickle.dumps(model)
    mm.save(model, tmp_path / "model.mm")
    monkeypatch.undo()
    request.getfixturevalue("no_library")
    loaded = mm.load(tmp_path / "model.mm")
    assert loaded.device is None
    np.testing.assert_array_equal(loaded.predict(X), expected)
    with pytest.warns(UserWarning, match="neither is installed. So the model predicts on the CPU"):
        np.testing.assert_array_equal(pickle.loads(pickled).predict(X), expected)


def test_the_error_says_what_is_missing(no_library, monkeypatch, tmp_path):
    def no_driver():
        raise RuntimeError("cudaErrorInsufficientDriver")

    def fit():
        return mm.SVC(device="cuda").fit(X, y)

    with pytest.raises(ValueError, match="needs CuPy or PyTorch, and neither is installed"):
        fit()
    (tmp_path / "cupy.py").write_text("raise ImportError('=====') from OSError('no libcuda')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "cupy")
    with pytest.raises(ValueError, match=r"CuPy cannot be imported \(no libcuda\)"):
        fit()
    cuda = SimpleNamespace(runtime=SimpleNamespace(getDeviceCount=no_driver))
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=cuda))
    with pytest.raises(ValueError, match=r"needs a GPU, and CuPy finds none \(cudaErrorInsuff"):
        fit()
    for name in libraries.__name__, "maxmargin.backends.device.arrays":
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "array_api_compat", None)
    with pytest.raises(ValueError, match="needs array_api_compat, of the extra gpu"):
        fit()


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    dump_svmlight_file(X * [1, 10, 100, 1], y, "rows", zero_based=False)
    return lambda line: (main(line.split()), capsys.readouterr().err)


@pytest.mark.parametrize(
    "line", ["train --scale", "tune --model logistic --Cs 2", "tune --Cs 1 --gammas 1"]
)
def test_the_commands_train_on_the_device(line, command, gpu, transfers):
    assert command(f"{line} -o cpu.mm rows")[0] == 0
    assert not transfers
    assert command(f"{line} -o gpu.mm rows --device cuda")[0] == 0
    assert X.shape in [a.shape for a in transfers]
    assert excess(mm.load("gpu.mm"), mm.load("cpu.mm")) <= 1
    assert_predicts_as_on_the_host(mm.load("gpu.mm"), X * [1, 10, 100, 1])


def test_the_commands_refuse_before_they_read(command, no_library):
    for flags, message in (
        ("", "neither is installed"),
        ("--cluster local", "Leave out --cluster"),
        ("--model linearsvc --penalty l1", "an L1 penalty. Leave out --device"),
        ("--model rank", "--device is for --model"),
    ):
        status, error = command(f"train absent -o m.mm --device cuda {flags}")
        assert (status, message in error) == (1, True), error
