import contextlib
import io
import multiprocessing
import os
import signal
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from threadpoolctl import threadpool_info, threadpool_limits

from maxmargin import SVC, SVR
from tests.oracles import blobs, wave


def objective(shape):
    X, y = blobs(*shape)
    model = SVC(n_jobs=2).fit(X, y)
    return np.sum(model.objective_) + model.predict(X).sum()


SHAPES = [(2500, 5, 2), (1500, 5, 4), (700, 1100, 2), (800, 1100, 3)]


def test_concurrent_fits_agree_with_serial_ones_and_restore_blas():
    with threadpool_limits(2):
        expected = [objective(shape) for shape in SHAPES]
        before = threadpool_info()
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(objective, SHAPES * 2)) == pytest.approx(expected * 2)
        assert threadpool_info() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_after_a_fit_can_fit():
    expected = [objective(shape) for shape in SHAPES]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(objective, SHAPES).get(120) == pytest.approx(expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_memory_mapped_read_only_input(dtype, tmp_path):
    arrays = [array.astype(dtype) for array in (*wave(500), np.ones(500))]
    mapped = []
    for number, array in enumerate(arrays):
        np.save(tmp_path / f"{number}.npy", array)
        mapped.append(np.load(tmp_path / f"{number}.npy", mmap_mode="r"))
    np.testing.assert_array_equal(
        SVR().fit(*mapped).predict(mapped[0]), SVR().fit(*arrays).predict(arrays[0])
    )


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_unsorted_repeated_read_only_sparse_indices_are_read_and_not_changed(index):
    X, y = blobs(400, 3)
    values = (X[:, [2, 0, 1, 0]] * [1, 0.5, 1, 0.5]).ravel()
    columns, starts = np.tile([2, 0, 1, 0], 400).astype(index), np.arange(401, dtype=index) * 4
    untidy = sp.csr_array((values, columns, starts))
    assert untidy.indices.dtype == index
    parts = untidy.data, untidy.indices, untidy.indptr
    for part in parts:
        part.flags.writeable = False
    values = SVC(tol=1e-7).fit(untidy, y).decision_function(untidy)
    np.testing.assert_allclose(values, SVC(tol=1e-7).fit(X, y).decision_function(X), atol=1e-5)
    assert all(
        a is b for a, b in zip(parts, (untidy.data, untidy.indices, untidy.indptr), strict=True)
    )


def test_the_model_does_not_share_the_callers_arrays():
    X, y = blobs(100)
    model, new = SVC().fit(X, y), X.copy()
    before = model.decision_function(new)
    X[:] = y[:] = 0
    np.testing.assert_array_equal(model.decision_function(new), before)


class Interrupter(io.StringIO):
    """Presses Ctrl-C at the first report of progress, so surely in mid-fit."""

    def write(self, text):
        if not self.tell():
            os.kill(os.getpid(), signal.SIGINT)
        return super().write(text)


@pytest.mark.parametrize("classes", [2, 3])
def test_ctrl_c_ends_every_thread_and_leaves_the_last_model(classes):
    small, labels = blobs(100)
    model = SVC(n_jobs=2).fit(small, labels)
    before = model.decision_function(small)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), contextlib.redirect_stderr(Interrupter()):
            model.set_params(C=1e5, verbose=True).fit(*blobs(200_000, 6, classes))  # hours of work
    finally:
        signal.signal(signal.SIGINT, handler)
    assert not [thread for thread in threading.enumerate() if thread.name == "maxmargin"]
    assert model.n_features_in_ == 4
    np.testing.assert_array_equal(model.decision_function(small), before)
    assert model.set_params(C=1, verbose=False).fit(small, labels).converged_


def test_verbose_shows_the_gap_in_a_log_and_redraws_in_a_notebook(capsys, monkeypatch):
    X, y = blobs(300, classes=3)
    SVC().fit(X, y)
    assert capsys.readouterr() == ("", "")
    SVC(verbose=True).fit(X, y)
    out, err = capsys.readouterr()
    assert not out
    assert "100% gap" in err
    assert "\r" not in err
    notebook = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})()
    monkeypatch.setattr(sys, "stderr", notebook)
    SVC(verbose=True).fit(X, y)
    assert notebook.getvalue().count("\r") > notebook.getvalue().count("\n") == 1


def test_no_square_matrix_is_allocated_beyond_the_cache():
    X, y = blobs(6000, 150)
    SVC().fit(X[:2000], y[:2000]).predict(X[:99])
    tracemalloc.start()
    SVC(cache_size=10).fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 6000**2 / 2
