import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train absent -o out", "absent: No such file"),
        ("train bad -o out", 'bad, line 1: "2:x"'),
        ("train real -o out", "--model svr"),
        ("train train -o out -C -1", "'C' parameter"),
        ("train train -o out --nu 0.3", "--nu is for --model"),
        ("train train -o out --kernel linear -C inf", "not separable"),
        ("train train -o train", "also an input"),
        ("train train -o absent/out", "Cannot write absent/out"),
        ("train train -o .", "is a folder"),
        ("predict absent train -o out", "absent: No such file"),
        ("predict train train -o out", "not a maxmargin model"),
        ("predict model bad -o out", "bad, line 1"),
        ("predict model train -o model", "also an input"),
        ("predict model train -o out --probability", "no probabilities"),
    ],
)
def test_bad_input_gives_one_message_and_touches_no_file(run, tmp_path, line, message):
    run("train train -o model")
    for name, text in {"out": "precious", "bad": "1 2:x", "real": "0.5 1:1\n1 1:2"}.items():
        (tmp_path / name).write_text(text)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_demo(run):
    status, out, _ = run("demo")
    assert status == 0
    assert float(out.split("Accuracy")[1].split("%")[0]) > 98
    assert "duality gap at most" in out
    assert ", converged" in out


@pytest.mark.parametrize("name", ["", "predict", "svm-train", "train", "tune"])
def test_help_loads_no_numpy_and_only_training_loads_the_declarations(name):
    line = [sys.executable, "-X", "importtime", "-m", "maxmargin", *name.split(), "--help"]
    imported = subprocess.run(line, capture_output=True, text=True, check=True).stderr.split()
    assert "numpy" not in imported
    assert ("maxmargin._core.parameters" in imported) == (name in ("train", "tune"))
