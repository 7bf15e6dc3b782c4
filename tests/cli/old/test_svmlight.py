import json
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

import maxmargin
from tests.linear.oracle import minimum, row_losses
from tests.oracles import DATA, blobs, gram
from tests.svm.test_joint import features

GOLDEN = DATA.parent / "golden"
NAMES = ("default", "linear", "cost", "unbiased", "poly", "rbf", "rbf_default_c", "leave_one_out")
X, Y = blobs(60)
SIGNS = 2 * Y - 1


def assert_reported(line, out, rtol):
    parts = re.split(r"(\d+(?:\.\d+)?)", line)
    found = re.search(r"(\d+(?:\.\d+)?)".join(map(re.escape, parts[::2])), out)
    np.testing.assert_allclose(
        *np.array([found.groups(), parts[1::2]], float), rtol=rtol, err_msg=line
    )


@pytest.mark.skipif(not GOLDEN.is_dir(), reason="the files of ../shared/golden are absent")
@pytest.mark.parametrize("name", [*NAMES, "regression", "regression_rbf"])
def test_golden_cases(command, name):
    case = next(c for c in json.loads((GOLDEN / "cases.json").read_text()) if c["name"] == name)
    data, expected = GOLDEN / case["data"], np.loadtxt(GOLDEN / f"{name}.predictions")
    status, out, _ = command(f"svm_learn {case['flags']} {data}.train")
    assert status == 0
    for line in case["reported"]:
        if not re.search("Computing|Runtime", line):
            assert_reported(line, out, 1e-3)
    for model, tolerance in ("svm_model", 1e-3), (GOLDEN / f"{name}.model", 1e-5):
        command(f"svm_classify {data}.test {model}")
        np.testing.assert_allclose(np.loadtxt("svm_predictions"), expected, atol=tolerance)
        loaded, rows = maxmargin.load(model), maxmargin.load_data(f"{data}.test")[0]
        values = loaded.decision_function(rows) if name in NAMES else loaded.predict(rows)
        np.testing.assert_allclose(values, expected, atol=tolerance)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("loss", ["hinge", "epsilon_insensitive"])
def test_no_threshold_and_costs_match_the_conic_solver(command, kernel, loss):
    y, costs, K = (
        SIGNS if loss == "hinge" else X[:, 0] + 2,
        1 + np.arange(60) % 3,
        gram(X + 9, X + 9, kernel),
    )
    dump_svmlight_file(X + 9, y, "data", zero_based=False)
    lines = Path("data").read_text().splitlines()
    Path("data").write_text(
        "".join(
            line.replace(" ", f" cost:{c} ", 1) + "\n" for line, c in zip(lines, costs, strict=True)
        )
    )
    flags = f"-t {2 * (kernel == 'rbf')} -z {'c' if loss == 'hinge' else 'r'}"
    assert command(f"svm_learn -c 2 -b 0 -e 1e-7 -v 0 -a alphas {flags} data model") == (0, "", "")
    alphas = np.loadtxt("alphas")
    command("svm_classify data model out")
    np.testing.assert_allclose(np.loadtxt("out"), K @ alphas, atol=1e-6)
    value = alphas @ K @ alphas / 2 + 2 * costs @ row_losses(loss, K @ alphas, y, epsilon=0.1)
    assert value == pytest.approx(
        minimum(loss, features(K), y, 2 * costs, 0, epsilon=0.1), rel=1e-5
    )


def test_inconsistent_rows_are_removed(command):
    clean, y = blobs(60, spread=0.1)
    signs = np.where(np.arange(60) == 7, 1 - 2 * y, 2 * y - 1)
    dump_svmlight_file(clean, signs, "data", zero_based=False)
    out = command("svm_learn -c 50 -i 1 -a alphas data model")[1]
    assert "(including 0 at upper bound)" in out
    assert np.loadtxt("alphas")[7] == 0
    out = command("svm_classify data model out")[1]
    assert out.startswith(
        "Accuracy on test set: 98.33% (59 correct, 1 incorrect, 60 total)\n"
        "Precision/recall on test set: 96.67%/100.00%"
    )
    assert Path("model").read_text().startswith("SVM-light Version V6.02\n")


@pytest.mark.parametrize("threshold", [0, 1])
def test_leave_one_out_equals_a_run_without_each_row(command, threshold):
    dump_svmlight_file(X[:24], SIGNS[:24], "data", zero_based=False)
    flags, lines, wrong = (
        f"-c 3 -j 2 -t 2 -g 0.3 -e 1e-6 -b {threshold}",
        Path("data").read_text().splitlines(True),
        0,
    )
    for row, line in enumerate(lines):
        Path("rest").write_text("".join(lines[:row] + lines[row + 1 :]))
        Path("one").write_text(line)
        command(f"svm_learn {flags} rest model")
        wrong += "1 incorrect" in command("svm_classify one model")[1]
    out = command(f"svm_learn {flags} -x 1 -o 2 data model")[1]
    assert f"Leave-one-out estimate of the error: error={wrong / 24:.2%}" in out
    assert float(re.search(r"error<=([\d.]+)% \(rho=2.00", out)[1]) >= 100 * wrong / 24 > 0
