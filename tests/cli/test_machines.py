"""Several targets, quantiles, SVDD and their kin in the commands give the estimators' models."""

import numpy as np
import pandas as pd
import pytest

import maxmargin as mm
from maxmargin.cli.main import main

X = np.random.default_rng(0).uniform(0, 3, size=(80, 3)).round(3)
Y = np.column_stack([np.sin(X[:, 0]), X[:, 1] * X[:, 2]]).round(3)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(np.hstack([Y, X]), columns=[*"uvabc"]).to_csv("both.csv", index=False)
    np.savez("both.npz", X=X, y=Y)
    np.savez("amount.npz", X=X, y=Y[:, 1])
    np.savez("class.npz", X=X, y=1 * (Y[:, 1] > 2))


def run(line):
    assert main(line.split()) == 0


@pytest.mark.parametrize("data", ["both.csv --target u --target v", "both.npz --model svr"])
def test_several_targets(data):
    run(f"train {data} -o model.mm")
    expected, file = mm.SVR().fit(X, Y).predict(X), data.split()[0]
    run(f"predict model.mm {file} -o plain.txt")
    run(f"predict model.mm {file} -o plain.csv")
    run(f"predict model.mm {file} -o table.csv --scores")
    table = pd.read_csv("table.csv")
    assert list(table) == ["prediction_1", "prediction_2"]
    for found in np.loadtxt("plain.txt"), np.loadtxt("plain.csv", delimiter=","), table:
        np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        ("amount.npz --model svr --quantile 0.9", mm.SVR(quantile=0.9)),
        ("amount.npz --model svdd --nu 0.2 --probability", mm.SVDD(0.2, probability=True)),
        ("class.npz --kernel tanimoto", mm.SVC(kernel="tanimoto")),
        ("class.npz --no-fit-intercept", mm.SVC(fit_intercept=False)),
        (
            "class.npz --model linearsvc --probability",
            mm.LinearSVC(probability=True, random_state=0),
        ),
    ],
    ids=str,
)
def test_flags(flags, model):
    file, has_probabilities = flags.split()[0], "--probability" in flags
    run(f"train {flags} -o model.mm")
    run(f"predict model.mm {file} -o out.txt {'--probability' * has_probabilities}")
    columns = [model.fit(X, np.load(file)["y"]).predict(X)]
    columns += [model.predict_proba(X)] if has_probabilities else []
    np.testing.assert_allclose(np.loadtxt("out.txt", ndmin=2), np.column_stack(columns), atol=1e-9)


def test_a_quantile_is_judged_by_the_pinball_loss(capsys):
    x = np.linspace(0.1, 3, 500)
    np.savez("noisy.npz", X=x[:, np.newaxis], y=np.random.default_rng(0).exponential(x))
    for line in "train -C 10", "tune --Cs 10.0 --gammas 0.3,1":
        run(f"{line} noisy.npz -o model.mm --model svr --quantile 0.9 --epsilon 0")
        out, messages = capsys.readouterr()
        assert "pinball" in messages.lower()
        assert "no better" not in messages
    assert 0.1 < float(out.partition("d2_pinball=")[2]) < 1


def test_tune_searches_epsilon(capsys):
    run("tune amount.npz -o model.mm --Cs 10.0 --gammas 0.1,0.3 --epsilons 2,0.01")
    assert "epsilon=0.01" in capsys.readouterr().out
    assert mm.load("model.mm").epsilon == 0.01


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train both.csv --target u --target v --model linearsvr", "--target is for"),
        ("train both.csv --target u --label v", "without --label"),
        ("train both.npz --model linearsvr", "several labels a row"),
        ("tune both.npz --model svr", "several labels a row"),
        ("tune class.npz --epsilons 3", "--epsilons is for --model svr"),
        ("tune amount.npz --epsilons 3 --epsilon 1", "not both"),
    ],
)
def test_mistakes_are_named(line, cause, capsys):
    assert main([*line.split(), "-o", "model.mm"]) == 1
    assert cause in capsys.readouterr().err


def test_a_report_is_for_one_target_and_onnx_holds_no_dates(capsys):
    run("train both.npz --model svr -o model.mm")
    assert main(["report", "model.mm", "both.npz", "-o", "page.html"]) == 1
    assert "is for one target, and this model has 2" in capsys.readouterr().err
    days = pd.date_range("2024-01-01", periods=80)
    pd.DataFrame({"day": days, "label": 1 * (days.day_of_week > 4)}).to_csv("days.csv", index=False)
    run("train days.csv -o model.mm")
    assert main(["convert", "model.mm", "model.onnx"]) == 1
    assert "the column 'day', which is of dates" in capsys.readouterr().err
