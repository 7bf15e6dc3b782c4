"""Fits that are stopped. The clock counts kernel values, so no test depends on the machine."""

import os
import signal
import time
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file
from sklearn.exceptions import ConvergenceWarning

from maxmargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, load, save
from maxmargin.cli.main import main
from maxmargin.kernels.panels import PanelTiles
from maxmargin.svm import anytime
from maxmargin.svm.calibration import calibrated
from tests.oracles import blobs, coefficients, gram, svc_certificate, wave

X, Y = blobs(10_000, spread=1.5)
X, Y, NEW, LABELS = X[:8000], Y[:8000], X[8000:], Y[8000:]
MODEL = SVC(C=3, gamma=0.3, n_jobs=1)


@pytest.fixture
def clock(monkeypatch):
    """A million values take a second."""
    state, sweep = SimpleNamespace(now=time.monotonic(), tick=lambda: None), PanelTiles.sweep

    def counted(self, rows, columns, *others):
        state.now += rows.size * columns.size / 1e6
        state.tick()
        sweep(self, rows, columns, *others)

    def fit(model, *data):
        start = state.now
        return clone(model).fit(*data), state.now - start

    monkeypatch.setattr(PanelTiles, "sweep", counted)
    monkeypatch.setattr(time, "monotonic", lambda: state.now)
    monkeypatch.setattr("maxmargin.kernels.gram.LONGEST_CALL", 1.0)
    state.fit = fit
    return state


def cut_short(clock, model, limit, *data):
    with pytest.warns(ConvergenceWarning, match="max_time") as caught:
        model, seconds = clock.fit(clone(model).set_params(max_time=limit), *data)
    assert seconds <= 1.1 * limit + 1
    assert not model.converged_
    return model, str(caught[0].message)


@pytest.mark.parametrize("share", [0.02, 0.3, 0.5, 0.8])
def test_a_fit_returns_in_time_and_predicts_as_well_as_a_smaller_one(clock, share):
    whole, seconds = clock.fit(MODEL, X, Y)
    model, _ = cut_short(clock, MODEL, share * seconds, X, Y)
    rows = int(len(X) * (share / 2) ** 0.5)  # These take about half of the time.
    assert (
        model.score(NEW, LABELS) >= clone(MODEL).fit(X[:rows], Y[:rows]).score(NEW, LABELS) - 0.015
    )
    assert (
        model.objective_ * (1 - model.duality_gap_) <= whole.objective_ < model.objective_ < np.inf
    )


def test_a_sample_has_its_true_gap_if_there_is_time_and_else_a_bound(clock, monkeypatch, tmp_path):
    A, y = X[:3000], Y[:3000]
    K = gram(A, A, gamma=0.3)
    loose, message = cut_short(clock, MODEL, 4, A, y)
    assert "of the 3,000 rows" in message
    assert loose.objective_ > svc_certificate(loose, K, y)[0]
    assert loose.duality_gap_ == 1
    save(loose, tmp_path / "model")
    assert load(tmp_path / "model").objective_ == loose.objective_

    monkeypatch.setattr("maxmargin._core.stopping.Limits.seconds_of_grace", lambda self: 99.0)
    with pytest.warns(ConvergenceWarning, match="of the 3,000 rows"):
        tight = clone(MODEL).set_params(max_time=4).fit(A, y)
    assert (tight.objective_, tight.duality_gap_) == pytest.approx(svc_certificate(tight, K, y))


def test_a_sample_of_a_regression_has_its_true_gap():
    A, y = wave(2000)
    with pytest.warns(ConvergenceWarning, match="of the 2,000 rows"):
        model = SVR(gamma=0.5, max_time=1e-9).fit(A, y)
    c = coefficients(model, len(y))
    outputs = gram(A, A, gamma=0.5) @ c
    primal = c @ outputs / 2 + np.maximum(0, abs(y - outputs - model.intercept_) - 0.1).sum()
    dual = y @ c - 0.1 * abs(c).sum() - c @ outputs / 2
    if model.duality_gap_ == 1:  # The machine was too busy.
        assert model.objective_ > primal
    else:
        assert (model.objective_, model.duality_gap_) == pytest.approx((primal, 1 - dual / primal))


@pytest.mark.parametrize(
    "model",
    [
        SVC(probability=True),
        SVC(multi_class="ovr"),
        SVC(multi_class="crammer_singer"),
        NuSVC(nu=0.7),
    ],
    ids=repr,
)
def test_every_class_is_learnt_however_rare(clock, model):
    A, y = blobs(9000, 8, classes=6)
    A[:5], y[:5] = 9, 6
    weights = np.where(y == 6, 300, 1.0)
    model, _ = cut_short(clock, model.set_params(n_jobs=1, gamma=0.1), 30, A, y, weights)
    smaller = SVC(gamma=0.1).fit(A[:600], y[:600])
    assert (model.predict(A[:5]) == 6).all()
    assert model.score(A[600:], y[600:]) > smaller.score(A[600:], y[600:]) - 0.03


@pytest.mark.parametrize("machine", [SVR, NuSVR])
def test_a_regression_in_small_units(clock, machine):
    A, y = wave(8000)
    model = machine(C=1e-3, tol=1e-6, n_jobs=1, **{"epsilon": 1e-4} if machine is SVR else {})
    assert cut_short(clock, model, 5, A, y / 1000)[0].score(A, y / 1000) > 0.93


def test_the_pairs_that_were_finished_are_kept(clock, monkeypatch):
    A, y = blobs(6000, classes=4)
    whole, seconds = clock.fit(MODEL, A, y)
    monkeypatch.setattr(anytime.Anytime, "_next_size", lambda self: 6000)
    model, message = cut_short(clock, MODEL, 0.6 * seconds, A, y)
    finished = model.duality_gap_ < 1e-3
    assert 2 <= finished.sum() <= 4
    assert "apart from some of its classes" in message
    np.testing.assert_array_equal(model.objective_[finished], whole.objective_[finished])
    assert model.score(A, y) > whole.score(A, y) - 0.08


def test_one_class_keeps_its_share_of_outliers(clock):
    model, message = cut_short(clock, OneClassSVM(nu=0.3, n_jobs=1), 3, X)
    assert np.mean(model.predict(NEW) < 0) == pytest.approx(0.3, abs=0.05)
    assert "no time to find its duality gap" in message


def test_a_limit_that_is_met_changes_nothing(clock):
    whole, seconds = clock.fit(MODEL, X, Y)
    for factor, most in ((1.4, 1.15), (100, 1.02)):
        model, used = clock.fit(clone(MODEL).set_params(max_time=factor * seconds), X, Y)
        np.testing.assert_array_equal(model.dual_coef_, whole.dual_coef_)
        assert used < most * seconds


def test_short_runs_add_up_with_a_checkpoint(clock, tmp_path):
    whole, seconds = clock.fit(MODEL, X, Y)
    model, _ = cut_short(
        clock, clone(MODEL).set_params(checkpoint=tmp_path / "s"), seconds / 2, X, Y
    )
    assert model.score(NEW, LABELS) > whole.score(NEW, LABELS) - 0.02
    assert np.count_nonzero(np.load(tmp_path / "s")["0.coefficients"]) > 3000
    model, rest = clock.fit(model.set_params(max_time=None), X, Y)
    assert rest < 0.9 * seconds


def test_folds_that_are_cut_short_are_reported(clock, monkeypatch):
    def late(task, *others):
        clock.now += 1e4 * (len(task.targets) == 4000)
        return calibrated(task, *others)

    monkeypatch.setattr("maxmargin.svm.scheduling.calibrated", late)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = clone(MODEL).set_params(probability=True, max_time=1e3).fit(X[:4000], Y[:4000])
    assert model.duality_gap_ < 1e-3
    assert model.predict_proba(NEW)[LABELS == 1, 1].mean() > 0.53


def test_a_long_fit_says_so_early(clock, monkeypatch):
    seconds, start = clock.fit(MODEL, X, Y)[1], clock.now
    assert seconds > 60
    monkeypatch.setattr(anytime, "_WORTH_A_FALLBACK", 0)
    monkeypatch.setattr(anytime, "_WORTH_A_FORECAST", 0)
    monkeypatch.setattr(anytime, "_LONG", 10 * seconds)
    clone(MODEL).fit(X, Y)
    monkeypatch.setattr(anytime, "_LONG", seconds / 4)
    start = clock.now
    with pytest.raises(UserWarning, match=r"forecast to take roughly .* approximation='auto'"):
        clone(MODEL).fit(X, Y)
    assert clock.now - start < 0.03 * seconds


@pytest.mark.skipif(os.name == "nt", reason="os.kill cannot send Ctrl-C")
@pytest.mark.parametrize("presses", [1, 2])
@pytest.mark.parametrize("earlier", ["", "an earlier model"])
def test_ctrl_c_in_train_saves_the_best_model(
    clock, tmp_path, monkeypatch, capsys, presses, earlier
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(anytime, "_WORTH_A_FALLBACK", 1e-4)
    dump_svmlight_file(X, Y, "train", zero_based=False)
    if earlier:
        (tmp_path / "model.mm").write_text(earlier)
    line = "train train -o model.mm -C 3 --gamma 0.3 -j 1"
    due, left = clock.now + 20, list(range(presses))

    def press():
        while clock.now > due and left:
            left.pop()
            signal.raise_signal(signal.SIGINT)

    clock.tick, handler = press, signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert main(line.split()) == 130
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, handler)
    name, messages = "model.interrupted.mm" if earlier else "model.mm", capsys.readouterr().err
    assert not earlier or (tmp_path / "model.mm").read_text() == earlier
    assert (tmp_path / name).exists() == (presses == 1)
    if presses == 1:
        assert f"The best model so far is in {name}." in messages
        assert "The fit was interrupted." in messages
        whole = clone(MODEL).fit(X, Y)  # The request has ended with the command.
        assert load(name).score(NEW, LABELS) > whole.score(NEW, LABELS) - 0.02
