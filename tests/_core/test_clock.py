"""Compilation does not count toward `max_time`. The tests move the clock, and never wait."""

import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from numba.core import event
from sklearn.base import clone

import maxmargin as mm
from maxmargin._core.clock import compilation
from maxmargin._core.jit import jit
from maxmargin._core.stopping import Limits
from tests.oracles import blobs

HOUR = 3600.0


@pytest.fixture
def hours(monkeypatch):
    """Each item in this list puts the clock forward."""
    passed, monotonic = [], time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + HOUR * len(passed))
    return passed


def test_the_deadline_waits_for_a_compiler_in_any_thread_and_for_nothing_else(hours):
    limits, late = Limits.of(SimpleNamespace(tol=1, max_iter=-1, max_time=HOUR / 2)), []

    class Slow(event.Listener):
        def on_start(self, _):
            hours.append(1)
            late.append(time.monotonic() > limits.deadline)

        on_end = staticmethod(lambda _: None)

    with event.install_listener("numba:compile", Slow()), ThreadPoolExecutor(1) as other:
        assert other.submit(jit(lambda: 1)).result() == 1
    assert late == [False]
    assert time.monotonic() < limits.deadline
    hours.append(1)
    assert time.monotonic() > limits.deadline


@pytest.mark.filterwarnings("ignore:The best point lies on the edge")
@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (mm.SVC(), 2200),
        (mm.SVR(), 2200),
        (mm.LinearSVC(), 60),
        (mm.LinearClassifier(solver="sgd", random_state=0), 60),
        (mm.RankSVM(), 60),
        (mm.StructuredSVM(mm.Multiclass()), 60),
        (mm.TransductiveSVC(), 60),
        (mm.SVCCV([1, 2], [1], cv=2), 60),
    ],
    ids=str,
)
def test_a_fit_outlasts_a_long_compilation(model, rows, hours, monkeypatch):
    X, Y = blobs(rows)
    more = [X + 0.1] * isinstance(model, mm.TransductiveSVC)
    expected, start = clone(model).fit(X, Y, *more), Limits.of

    def then_compile(*arguments):
        limits = start(*arguments)
        with compilation:
            hours.append(1)
        return limits

    monkeypatch.setattr(Limits, "of", then_compile)
    found = clone(model).set_params(max_time=HOUR / 2).fit(X, Y, *more)
    assert hours
    assert found.converged_
    assert found.objective_ == pytest.approx(expected.objective_, 1e-4)
