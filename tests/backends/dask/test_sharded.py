import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file
from sklearn.exceptions import ConvergenceWarning

import maxmargin
from maxmargin import (
    SVC,
    SVCCV,
    SVR,
    SVRCV,
    LinearClassifier,
    LinearSVC,
    LinearSVR,
    LogisticRegression,
    NuSVC,
    NuSVR,
    OneClassSVM,
)
from maxmargin._core import clock
from maxmargin._core.stopping import OutOfTime
from maxmargin._core.threads import ThreadPool
from maxmargin.backends.dask import shard
from maxmargin.backends.dask.collections import sharded
from maxmargin.backends.dask.sharded import Sharded
from maxmargin.cli.main import main
from maxmargin.svm import scheduling
from maxmargin.svm.solver import decomposition
from tests.backends.dask.cluster import by_class, chunked
from tests.oracles import blobs, gram, svc_certificate, wave

pytestmark = pytest.mark.filterwarnings("ignore:The best point lies on the edge")


@pytest.fixture
def trips(monkeypatch):
    """The name of each task that goes to the shards, and the workers' number."""
    seen, ask = [], Sharded.ask

    def spy(self, function, arguments):
        seen.append((function.__name__, len(arguments)))
        return ask(self, function, arguments)

    monkeypatch.setattr(Sharded, "ask", spy)
    return seen


@pytest.mark.parametrize(
    ("model", "classes", "sparse"),
    [
        (SVC(C=3), 2, False),
        (SVC(C=3, kernel="poly", probability=True, random_state=0), 2, True),
        (SVC(C=np.inf, gamma=3), 2, False),
        (SVC(kernel="linear", C=300), 2, False),
        (SVC(class_weight="balanced"), 4, True),
        (SVC(multi_class="ovr", kernel="laplacian"), 3, False),
        (SVC(multi_class="crammer_singer", tol=1e-4, gamma=2), 3, False),
        (NuSVC(nu=0.6), 2, False),
        (SVR(), 0, True),
        (NuSVR(), 0, False),
        (OneClassSVM(nu=0.2), 2, False),
        (LinearSVC(), 2, True),
        (LinearSVC(loss="hinge", penalize_intercept=False), 2, False),
        (LinearSVR(epsilon=0.1), 0, False),
        (LogisticRegression(), 3, True),
        (LinearClassifier(), 3, False),
    ],
    ids=str,
)
def test_the_objective_is_that_of_one_machine(client, trips, model, classes, sparse):
    X, y = by_class(*blobs(450, classes=classes)) if classes else wave(450)
    X, weights = X * (X > -0.5) if sparse else X + 20, 1.0 * (np.arange(450) % 7 > 0)
    rows = chunked(X, sparse)
    there, here = (
        clone(model).fit(rows, da.from_array(y, 99), weights),
        clone(model).fit(X, y, weights),
    )
    assert 2 in dict(trips).values()
    assert there.converged_
    gap = max(1e-4, np.max(there.duality_gap_), np.max(here.duality_gap_))
    np.testing.assert_allclose(there.objective_, here.objective_, rtol=gap)
    assert np.max(there.duality_gap_) <= max(model.tol, 2 * np.max(here.duality_gap_))
    for name in ("predict", "decision_function", "predict_proba"):
        if hasattr(model, name):
            lazy = getattr(there, name)(rows)
            expected = getattr(there, name)(X)
            assert (type(lazy), lazy.shape, lazy.dtype) == (
                da.Array,
                expected.shape,
                expected.dtype,
            )
            np.testing.assert_allclose(lazy.compute(), expected, atol=1e-9)


def test_the_certificate_is_true_and_the_client_never_holds_most_rows(client, monkeypatch):
    X, y = by_class(*blobs(4000, 30, spread=0.25))
    X, fetched, fetch = X.astype(np.float32), set(), Sharded._fetch
    monkeypatch.setattr(
        Sharded, "_fetch", lambda self, rows: fetched.update(rows) or fetch(self, rows)
    )
    model = SVC(C=10, gamma=0.1).fit(da.from_array(X, (1300, 11)), y)
    assert len(fetched) < 2400
    primal, gap = svc_certificate(model, gram(X, X, gamma=0.1), y)
    assert (model.objective_, model.duality_gap_) == pytest.approx(
        (primal, gap), rel=1e-6, abs=1e-6
    )
    assert model.score(da.from_array(X), da.from_array(y)) == svm.SVC(C=10, gamma=0.1).fit(
        X, y
    ).score(X, y)


def test_a_fit_that_is_cut_short_bounds_its_objective(client, monkeypatch):
    X, y = blobs(3000)

    def out_of_time(solver):
        raise OutOfTime

    optimum = SVC().fit(X, y).objective_
    monkeypatch.setattr(decomposition.Decomposition, "solve", out_of_time)
    with pytest.warns(ConvergenceWarning):
        model = SVC(max_time=60).fit(chunked(X), y)
    assert optimum <= model.objective_ < np.inf


def test_a_checkpoint_of_one_machine_serves_a_cluster(client, tmp_path):
    X, y = blobs(300, classes=3)
    model = SVC(kernel="linear", tol=1e-6, checkpoint=tmp_path / "state")
    here, there = clone(model).fit(X + 50, y), model.fit(chunked(X + 50), y)
    np.testing.assert_allclose(
        there.decision_function(X + 50), here.decision_function(X + 50), atol=1e-3
    )


def test_large_class_pairs_stay_where_they_are(client, trips, monkeypatch):
    X, y = by_class(*blobs(600, classes=3))
    SVC().fit(chunked(X), y)
    assert "_update" not in dict(trips)
    monkeypatch.setattr(scheduling, "_SMALL_PAIR", 0)
    monkeypatch.setattr(scheduling, "_LARGE_PAIR", 0)
    np.testing.assert_allclose(
        SVC().fit(chunked(X), y).objective_, SVC().fit(X, y).objective_, 1e-4
    )
    assert "_update" in dict(trips)


def test_overlapping_calls_leave_each_shard_on_one_worker(client):
    (X,) = sharded(client, chunked(blobs(100)[0]))
    held = []
    for k in (0, 1) * 5:
        held += X._submit(shard.taken, {k: ([0],)})
        held[-1].result()
    assert [len(workers) for workers in client.who_has(X._shards).values()] == [1, 1]


@pytest.mark.parametrize(
    "search", [SVCCV([1, 9], [0.1, 1], scoring="f1_macro"), SVRCV(2, 3, epsilon="scale")], ids=str
)
def test_a_search_runs_on_both_workers(client, search):
    from distributed import get_task_stream

    X, y = blobs(300, classes=3)
    with get_task_stream(client) as stream:
        there = clone(search).fit(chunked(X), y).cv_results_["mean_test_score"]
    np.testing.assert_allclose(there, search.fit(X, y).cv_results_["mean_test_score"], atol=2e-3)
    assert len({task["worker"] for task in stream.data if "timed" in str(task["key"])}) == 2


def kill_a_worker_at(client, monkeypatch, task, turn):
    ask, turns = Sharded.ask, []
    victim = min(client.run(os.getpid).values())

    def deadly(self, function, arguments):
        turns.extend([1] * (function.__name__ == task))
        if len(turns) == turn and function.__name__ == task:
            os.kill(victim, signal.SIGKILL)
        return ask(self, function, arguments)

    monkeypatch.setattr(Sharded, "ask", deadly)
    return victim


@pytest.mark.parametrize(
    ("model", "task"), [(SVC(C=5), "_update"), (LogisticRegression(), "_sum")], ids=str
)
@pytest.mark.slow
def test_a_killed_worker_costs_only_time(client, monkeypatch, model, task):
    X, y = blobs(1500)
    victim = kill_a_worker_at(client, monkeypatch, task, 3)
    assert clone(model).fit(chunked(X), y).objective_ == pytest.approx(
        model.fit(X, y).objective_, 1e-4
    )
    client.wait_for_workers(2, timeout=120)
    assert victim not in client.run(os.getpid).values()


def test_rows_that_come_back_changed_are_noticed(client, monkeypatch):
    X, y = blobs(1500)
    noisy = chunked(X).map_blocks(
        lambda x: x + np.random.default_rng().random(x.shape), dtype=float
    )
    kill_a_worker_at(client, monkeypatch, "_update", 3)
    with pytest.raises(ValueError, match="came out differently"):
        SVC().fit(noisy, y)


@pytest.mark.slow
def test_a_killed_client_resumes_at_the_same_objective(client, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = blobs(2000)
    dump_svmlight_file(X, y, "data", zero_based=False)
    line = "train data -o model -C 10 --gamma 3 --checkpoint state"
    line += f" --cluster {client.scheduler.address}"
    eager = (  # It writes after its first round, and then waits to be killed.
        "import time, maxmargin.cli.main as cli, maxmargin._core.checkpoint as c;"
        "c._SECONDS, write = 0, c.Checkpoint.write;"
        "c.Checkpoint.write = lambda self: (write(self), time.sleep(60)); cli.main()"
    )
    with subprocess.Popen([sys.executable, "-c", eager, *line.split()]) as process:
        while not Path("state").exists() and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    assert (process.returncode, Path("model").exists()) == (-signal.SIGKILL, False)
    saved, starts, restart = np.load("state")["0.coefficients"], [], decomposition._feasible_near
    monkeypatch.setattr(
        decomposition, "_feasible_near", lambda *a: starts.append(a[1]) or restart(*a)
    )
    assert main(line.split()) == 0
    resumed, whole = maxmargin.load("model"), SVC(C=10, gamma=3).fit(X, y)
    assert resumed.objective_ == pytest.approx(whole.objective_, 1e-4)
    assert saved.any()
    np.testing.assert_array_equal(starts, [saved])


def test_the_workers_compilation_counts_as_the_clients(client):
    def compiling(part):
        from maxmargin._core.clock import compilation

        compilation.advance_to(compilation.seconds + 1000)

    (X,) = sharded(client, chunked(blobs(100)[0]))
    before = clock.compilation.seconds
    assert X.each(compiling) == [None, None]
    X.run(ThreadPool(1), None, compiling)
    assert round((clock.compilation.seconds - before) / 1000) == 2
