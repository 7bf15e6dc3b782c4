import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn import svm
from sklearn.datasets import dump_svmlight_file

import maxmargin
from tests.oracles import blobs

X, Y = blobs(150, classes=3)  # the rows of the file that `run` writes


@pytest.mark.parametrize(
    ("flags", "peer", "score"),
    [
        (
            "-C 3 --gamma 0.2 --class-weight 1=4",
            svm.SVC(C=3, gamma=0.2, class_weight={1: 4}),
            "Acc",
        ),
        (
            "--model nu-svc --nu 0.7 --kernel poly --coef0 1",
            svm.NuSVC(nu=0.7, kernel="poly", coef0=1),
            "Acc",
        ),
        ("--model svr --epsilon 0.3", svm.SVR(epsilon=0.3), "Mean squared error"),
        ("--model nusvr --kernel linear -j 1", svm.NuSVR(kernel="linear"), "R2"),
    ],
)
def test_train_and_predict_agree_with_scikit_learn(run, flags, peer, score):
    status, out, err = run(f"train train -o model --tol 1e-7 {flags}")
    assert (status, out) == (0, "")
    assert "duality gap" in err
    status, out, err = run("predict model train")
    expected = peer.set_params(tol=1e-7).fit(X, Y).predict(X)
    np.testing.assert_allclose(np.array(out.split(), float), expected, atol=1e-4)
    np.testing.assert_allclose(maxmargin.load("model").predict(X), expected, atol=1e-4)
    assert score in err


@pytest.mark.parametrize(
    ("flags", "twin"),
    [
        ("linearsvc --loss hinge -C 2", maxmargin.LinearSVC(loss="hinge", C=2)),
        (
            "LinearSVC --penalty l1 --no-fit-intercept",
            maxmargin.LinearSVC("l1", fit_intercept=False),
        ),
        (
            "linear-svc --multi-class weston-watkins --no-penalize-intercept",
            maxmargin.LinearSVC(multi_class="weston_watkins", penalize_intercept=False),
        ),
        ("svc --multi-class crammer_singer", maxmargin.SVC(multi_class="crammer_singer")),
        ("linearsvr --epsilon 0.2", maxmargin.LinearSVR(epsilon=0.2)),
        ("logistic --l1-ratio 0.5", maxmargin.LogisticRegression(l1_ratio=0.5)),
        ("linearclassifier --reg 0.01 --delta 2", maxmargin.LinearClassifier(reg=0.01, delta=2)),
        (
            "linear --loss softmax --reg 0.1 --solver sgd --schedule bold-driver --batch-size 0",
            maxmargin.LinearClassifier(
                "softmax",
                0.1,
                solver="sgd",
                learning_rate=maxmargin.schedules.BoldDriver(),
                batch_size=None,
            ),
        ),
    ],
)
def test_the_linear_models_are_the_estimators(run, flags, twin):
    assert run(f"train train -o model -q --model {flags}") == (0, "", "")
    loaded = maxmargin.load("model")
    assert loaded.get_params() == twin.set_params(random_state=0).get_params()
    predictions = np.array(run("predict model train")[1].split(), float)
    np.testing.assert_allclose(predictions, twin.fit(X, Y).predict(X), atol=1e-3)


def test_logistic_probabilities_and_held_out_rows(run):
    run("train train -o model --model logistic")
    table = np.loadtxt(run("predict model train --probability")[1].splitlines())
    np.testing.assert_allclose(table[:, 1:], maxmargin.load("model").predict_proba(X))
    dump_svmlight_file(X[:30, :3], Y[:30], "held", zero_based=False)
    run("train train -o model --model linear --solver sgd --eval-set held --early-stopping")
    model = maxmargin.load("model")
    best = min(model.history_, key=lambda record: record["val_loss"])
    assert best["val_accuracy"] == pytest.approx(model.score(X[:30] * [1, 1, 1, 0], Y[:30]))


def test_one_class_needs_no_labels_and_quiet_says_nothing(run, tmp_path):
    rows = (tmp_path / "train").read_text().splitlines()
    (tmp_path / "bare").write_text("\n".join(row.split(" ", 1)[1] for row in rows))
    assert run("train bare -o model --model one-class --nu 0.2 -q") == (0, "", "")
    assert run("predict model bare -o out -q") == (0, "", "")
    expected = maxmargin.OneClassSVM(nu=0.2).fit(X).predict(X)
    np.testing.assert_array_equal(np.loadtxt("out"), expected)


def test_a_fit_cut_short_warns_and_is_saved(run):
    status, _, err = run("train train -o model --max-iter 5")
    assert status == 0
    assert "warning: Solver terminated early" in err
    assert not maxmargin.load("model").converged_


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="this system has no pseudo-terminals")
def test_a_terminal_gets_a_bar_and_data_can_come_through_a_pipe(run, tmp_path):
    screen, terminal = os.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "maxmargin", "train", "-", "-o", "model"],
        stdin=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm", "PYTHONIOENCODING": "utf-8"},
    )
    os.close(terminal)
    with process.stdin:
        process.stdin.write((tmp_path / "train").read_bytes())
    shown = b""
    while b"support vectors" not in shown:
        shown += os.read(screen, 4096)
    assert process.wait() == 0
    os.close(screen)
    assert "━" in shown.decode(errors="ignore")
    assert b"100%" in shown
    assert b"gap" in shown.split(b"Trained")[0]
