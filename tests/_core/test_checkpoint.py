import errno
import os
import re
import shutil

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from maxmargin import (
    SVC,
    SVCCV,
    SVR,
    LinearClassifier,
    LinearSVC,
    LogisticRegression,
    NuSVC,
    NuSVR,
    load,
    save,
)
from maxmargin._core import checkpoint
from maxmargin._core import progress as monitor
from maxmargin.search import train as table
from tests._core.test_model_file import FROZEN, rewrite
from tests.oracles import blobs, gram

X, Y = blobs(900)


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (SVC(C=10), 2),
        (SVC(C=10, probability=True, random_state=0), 3),
        (SVC(multi_class="weston_watkins", tol=1e-4), 3),
        (SVC(C=np.inf, gamma=5), 2),
        (NuSVC(nu=0.7), 2),
        (SVR(), 2),
        (NuSVR(), 2),
        (LinearSVC(loss="hinge", C=10, tol=1e-10), 3),
        (LogisticRegression(l1_ratio=1), 2),
    ],
    ids=str,
)
def test_a_fit_that_was_cut_short_goes_on(model, classes, tmp_path):
    X, y = blobs(900, classes=classes)
    whole = clone(model).fit(X, y)
    steps = int(np.max(whole.n_iter_))
    with pytest.warns(ConvergenceWarning):
        clone(model).set_params(checkpoint=tmp_path / "state", max_iter=steps // 2).fit(X, y)
    resumed = clone(model).set_params(checkpoint=tmp_path / "state").fit(sp.csr_array(X), y)
    np.testing.assert_allclose(
        resumed.objective_, whole.objective_, rtol=1e-4 if steps < 99 else 1e-3
    )
    assert np.sum(resumed.n_iter_) < np.sum(whole.n_iter_)
    again = clone(resumed).fit(X, y)
    np.testing.assert_allclose(again.objective_, resumed.objective_, rtol=1e-7)
    save(again, tmp_path / "model")
    assert load(tmp_path / "model").checkpoint is None


def test_ctrl_c_keeps_the_finished_pairs(tmp_path, monkeypatch):
    X, y = blobs(1100, classes=4)
    model, observer, calls = (
        SVC(n_jobs=1, checkpoint=tmp_path / "state"),
        monitor.Monitor.observer,
        [],
    )

    def interrupting(self, number):
        if len(calls) == 3:
            raise KeyboardInterrupt
        calls.append(number)
        return observer(self, number)

    with monkeypatch.context() as patch:
        patch.setattr(monitor.Monitor, "observer", interrupting)
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    assert {name.split(".")[0] for name in np.load(tmp_path / "state")} == {
        "header",
        *map(str, calls),
    }
    np.testing.assert_array_equal(model.fit(X, y).dual_coef_, SVC().fit(X, y).dual_coef_)


def test_a_search_does_not_solve_again(tmp_path, monkeypatch):
    search = SVCCV([1, 9], [0.1, 1], cv=3, scoring="f1", checkpoint=tmp_path / "state")
    scores = search.fit(X, Y).cv_results_["mean_test_score"]
    monkeypatch.setattr(table, "score_paths", None)
    np.testing.assert_array_equal(search.fit(X, Y).cv_results_["mean_test_score"], scores)
    changes = {"cv": 4, "scoring": "recall", "Cs": [1, 8]}
    for name, value in (changes | {"break_ties": True, "decision_function_shape": "ovo"}).items():
        with pytest.raises(ValueError, match="it is of other"):
            clone(search).set_params(**{name: value}).fit(X, Y)


def test_a_search_does_not_resume_with_the_scores_of_another_lambda(tmp_path):
    search = SVCCV([1], [1], cv=2, checkpoint=tmp_path / "state")
    search.set_params(scoring=lambda model, X, y: model.score(X, y)).fit(X, Y)
    search.set_params(scoring=lambda model, X, y: model.score(X, y)).fit(X, Y)
    with pytest.raises(ValueError, match="other settings: it has scorer="):
        search.set_params(scoring=lambda model, X, y: -model.score(X, y)).fit(X, Y)


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (SVC(C=2), (X, Y), "other settings: it has C=1"),
        (SVR(), (X, Y), "other settings: it has machine='svc'"),
        (LinearSVC(), (X, Y), "other settings"),
        (SVC(), (X, 1 - Y), "other data"),
        (SVC(), (X[::-1], Y), "other data"),
        (SVC(), (X[:, ::-1], Y), "other data"),
        (SVC(), (np.where(X[5, 2] == X, np.nextafter(X, 9), X), Y), "other data"),
        (SVC(), (X, Y, 1 + Y), "other data"),
        (SVC(kernel=gram), (X, Y), "one kernel function from another"),
        (LinearClassifier(solver="sgd"), (X, Y), "checkpoint is for solver='auto'"),
    ],
)
def test_a_checkpoint_of_something_else_is_refused_and_kept(model, data, message, tmp_path):
    SVC(checkpoint=tmp_path / "state").fit(X, Y)
    before = (tmp_path / "state").read_bytes()
    with pytest.raises(ValueError, match=message):
        model.set_params(checkpoint=tmp_path / "state").fit(*data)
    assert (tmp_path / "state").read_bytes() == before


def test_other_files_and_damage_are_refused(tmp_path):
    model = SVC(checkpoint=(path := tmp_path / "state"))
    whole = (model.fit(X, Y), path.read_bytes())[1]
    for spoil, message in [
        (lambda: path.write_text("precious"), "not a maxmargin checkpoint"),
        (lambda: save(model, path), "not a maxmargin checkpoint"),
        (lambda: path.write_bytes(whole[:-99]), "truncated"),
        (lambda: rewrite(path, "0.support.npy", lambda a: a + 900), "damaged"),
        (lambda: rewrite(path, "0.values.npy", lambda a: a * np.nan), "damaged"),
        (
            lambda: rewrite(path, "header.json", lambda h: h | {"version": checkpoint.VERSION + 1}),
            "newer",
        ),
    ]:
        path.write_bytes(whole)
        spoil()
        with pytest.raises(ValueError, match=message):
            model.fit(X, Y)


@pytest.mark.parametrize("model", [SVC(), LinearSVC(), SVCCV([1], [1], cv=2)], ids=str)
@pytest.mark.parametrize("cause", ["No such file", "No space left"])
def test_a_checkpoint_that_cannot_be_written_only_warns(model, cause, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    monkeypatch.setattr(checkpoint, "_SECONDS", 0.0)
    path = tmp_path / ("absent/state" if "such" in cause else "state")
    with pytest.warns(UserWarning, match=re.escape(f"checkpoint {path}: {cause}")) as warned:
        found = clone(model).set_params(checkpoint=path).fit(X, Y)
    assert len(warned) == 1
    assert found.objective_ == pytest.approx(clone(model).fit(X, Y).objective_)


def test_a_setting_that_is_newer_than_the_checkpoint_had_its_default(tmp_path):
    def older(header):
        del header["settings"]["break_ties"]
        return header

    search = SVCCV([1], [1], cv=2, checkpoint=tmp_path / "state").fit(X, Y)
    rewrite(tmp_path / "state", "header.json", older)
    with pytest.raises(ValueError, match="it has break_ties=False"):
        clone(search).set_params(break_ties=True).fit(X, Y)
    assert clone(search).fit(X, Y).best_score_ == search.best_score_


def test_a_search_tells_scorers_of_one_name_apart(tmp_path):
    def scorer(factor):
        calls = 0

        def score(model, X, y):
            nonlocal calls
            calls += 1
            return factor * model.score(X, y)

        return score

    search = SVCCV([1], [1], cv=2, scoring=scorer(1), checkpoint=tmp_path / "state").fit(X, Y)
    assert search.fit(X, Y).best_score_ > 0
    with pytest.raises(ValueError, match="other settings: it has definition="):
        search.set_params(scoring=scorer(-1)).fit(X, Y)


GRID = (
    np.c_[np.arange(400) % 23, np.arange(400) % 17] / 8,
    1 * (np.arange(400) % 23 + np.arange(400) % 5 > 12),
)
FROZEN_FITS = {"kernel": (SVC(C=10, gamma=1), 150), "linear": (LinearSVC(loss="hinge", C=10), 6)}


@pytest.mark.parametrize("name", FROZEN_FITS)
def test_frozen_checkpoints_are_resumed(name, tmp_path):
    model = FROZEN_FITS[name][0]
    path = shutil.copy(FROZEN / f"v1-{name}.checkpoint", tmp_path)
    resumed, whole = clone(model).set_params(checkpoint=path).fit(*GRID), clone(model).fit(*GRID)
    assert resumed.objective_ == pytest.approx(whole.objective_, 1e-4)
    assert resumed.n_iter_ < whole.n_iter_
