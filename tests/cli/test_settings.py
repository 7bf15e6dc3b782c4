import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

import maxmargin
from maxmargin.cli.arguments import parser
from maxmargin.cli.main import main

# The flags are generated, so a change of a declaration could drop one unnoticed.
SHARED = """-h --help -o --output --model --cluster -v --verbose -j --n-jobs -q --quiet --label
--ignore --categorical --separator --decimal --header --no-header --epsilon --kernel --degree
--coef0 --class-weight --multi-class --probability --random-state --tol --max-iter --max-time
--cache-size --checkpoint"""
OWN = {
    "tune": "--Cs --gammas --folds --scoring --no-scale",
    "train": """--scale -C --nu --gamma --qid --loss --penalty --l1-ratio --fit-intercept
    --no-fit-intercept --penalize-intercept --no-penalize-intercept --intercept-scaling --reg
    --delta --solver --learning-rate --schedule --batch-size --max-epochs --patience --eval-set
    --early-stopping --costs --rescaling --transitions --no-transitions --interactions --normalize
    --unlabeled --C-unlabeled --positive-fraction""",
}


@pytest.mark.parametrize("name", OWN)
def test_every_released_flag_is_still_there(name):
    (commands,) = (action.choices for action in parser()._actions if action.dest == "command")
    flags = {flag for action in commands[name]._actions for flag in action.option_strings}
    assert flags >= {*SHARED.split(), *OWN[name].split()}


@pytest.mark.parametrize(
    ("flags", "name", "value"),
    [
        ("--model One-Class-SVM", "model", "oneclass"),
        ("--model LinearSVM", "model", "linearsvc"),
        ("--model tsvm", "model", "tsvc"),
        ("--solver Frank-Wolfe", "solver", "frank_wolfe"),
        ("--gamma auto", "gamma", "auto"),
        ("--no-transitions", "transitions", False),
        ("", "probability", None),
    ],
)
def test_a_flag_is_read_as_its_declaration_says(flags, name, value):
    assert vars(parser().parse_args(f"train data -o model {flags}".split()))[name] == value


def test_help_says_which_models_take_a_flag_and_their_defaults(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    text = capsys.readouterr().out
    assert "(svr: a number or scale, by default 0.1; linearsvr: by default 0)" in text
    assert "(kernel models, linear models: by default 0)" in text
    assert "(linearclassifier: by default 32; with --solver sgd)" in text
    assert "(linearsvc: hinge or squared_hinge, by default squared_hinge;" in text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model logistic --gamma 2", "--gamma is for"),
        ("--loss hinge", "--loss is for --model linearsvc"),
        ("--model linear -C 2", "-C is for"),
        ("--model linear --batch-size 4", "is for --solver sgd"),
        ("--model linearsvc --loss softmax", "'hinge', 'squared_hinge'"),
    ],
)
def test_a_flag_of_another_model_is_refused(run, flags, message):
    status, _, err = run(f"train train -o model {flags}")
    assert status == 1
    assert message in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train --model linear --loss softmax --delta 2", "--delta 2 has no effect with --loss"),
        (
            "train --model linearsvc --no-fit-intercept --no-penalize-intercept",
            "--no-penalize-intercept has no effect with --no-fit-intercept.",
        ),
        ("tune --kernel linear --Cs 1,2 --gammas 1,2", "--gammas has no effect with --kernel"),
        ("train --model linearsvr --epsilon 3", "--epsilon 3 is too wide"),
        ("tune --model svr --epsilon 3 --Cs 1,2 --gammas 1,2", "or give --epsilon scale."),
    ],
)
def test_a_flag_without_effect_or_too_wide_a_tube_gives_one_warning(run, line, message):
    status, _, err = run(f"{line} train -o model -q")
    assert status == 0
    assert err.count(message) == err.count("warning:") - err.count("than a constant") == 1


@pytest.mark.parametrize(
    "line", ["train --scale", "train --scale --epsilon scale", "tune --Cs 2 --gammas 0.5,1"]
)
def test_a_scaled_regression_is_solved_as_closely_in_any_unit(command, line):
    X = np.random.default_rng(0).normal(size=(80, 2))
    found = []
    for unit in 1, 1e6:
        dump_svmlight_file(X, unit * np.sin(X[:, 0]), "data", zero_based=False)
        assert command(f"{line} data -o model --model svr -q")[::2] == (0, "")
        model = maxmargin.load("model")
        assert model.duality_gap_ <= 1e-3
        found.append(model.predict(X) / unit)
    assert found[0] == pytest.approx(found[1], abs=5e-3)
