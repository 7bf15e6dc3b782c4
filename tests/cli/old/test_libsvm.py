"""Against the original programs: Debian's libsvm-tools and liblinear-tools."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sklearn import svm
from sklearn.datasets import dump_svmlight_file

import maxmargin
from tests.io.data.test_table import mutations
from tests.oracles import blobs, gram

needs_originals = pytest.mark.skipif(
    not (shutil.which("svm-train") and shutil.which("liblinear-train")),
    reason="libsvm-tools and liblinear-tools are not installed",
)
X, Y = blobs(260, 5, classes=4, spread=1.3)
X = np.round(X * (np.abs(X) > 0.3), 3)
LABELS = {
    "many": np.array([7, -2, 30, 4])[Y],
    "signs": 2 * (Y % 2) - 1,
    "bits": Y % 2,
    "real": np.round(X[:, 0] + Y / 3, 3),
}
TEST = np.vstack([np.column_stack([X[100:], np.arange(160) % 3 == 0]), np.zeros(6)])


def original(line):
    return subprocess.run(line.split(), capture_output=True, text=True, check=True).stdout


def write(labels, precomputed=False):
    """The test file has a feature that training lacks, and an empty row."""
    y, y_test = LABELS[labels][:100], LABELS[labels][99:]
    for name, rows, targets in ("train", X[:100], y), ("test", TEST, y_test):
        if precomputed:  # The training rows come in another order than the columns.
            serials = np.arange(len(rows))[::-1] + 1
            table = np.column_stack([serials, gram(rows[:, :5], X[:100][::-1], gamma=0.2)])
            dump_svmlight_file(table, targets, name)
        else:
            dump_svmlight_file(rows, targets, name, zero_based=False)


def table(path):
    lines = Path(path).read_text().splitlines()
    header = lines.pop(0) if lines[0].startswith("labels") else ""
    return header, np.loadtxt(lines, ndmin=2)


def cross_predict(command, tool, flags, tolerance):
    """Both predictors read both models. Returns the original's predictions from each."""
    results = []
    for model in ("ours", "theirs"):
        report = original(f"{tool}-predict {flags} test {model} expected")
        assert command(f"{tool}-predict {flags} test {model} found") == (0, report, "")
        (header, expected), (our_header, found) = table("expected"), table("found")
        assert our_header == header
        # The original couples probabilities only to a tolerance, so near ties may go either way.
        start = bool(header) and tool == "svm"
        np.testing.assert_allclose(
            found[:, int(start) :], expected[:, int(start) :], atol=tolerance
        )
        assert np.mean(np.isclose(found[:, 0], expected[:, 0])) > 0.98
        if not flags:
            np.testing.assert_allclose(
                maxmargin.load(model).predict(rows_of_test()), expected[:, 0], atol=1e-9
            )
        results.append(expected[:, 0])
    return results


def rows_of_test():
    rows = maxmargin.load_data("test")[0]
    return rows[:, 1:].toarray() if rows.shape[1] > 50 else rows


@needs_originals
@pytest.mark.parametrize("kernel", range(5))
@pytest.mark.parametrize(
    ("flags", "labels"),
    [
        ("-s 0 -c 2 -w7 2 -w-2 0.5 -w7 1.5", "many"),
        ("-s 0", "signs"),
        ("-s 1 -n 0.7", "many"),
        ("-s 1 -n 0.9", "bits"),
        ("-s 2 -n 0.3", "signs"),
        ("-s 3 -p 0.2", "real"),
        ("-s 4 -n 0.4", "real"),
    ],
)
def test_libsvm_models_pass_both_ways(command, flags, labels, kernel):
    write(labels, kernel == 4)
    is_null = flags.startswith("-s 2") and kernel == 0  # w is 0, which the original nears slowly.
    flags += f" -t {kernel} -e {1e-3 if is_null else 1e-7} -r 0.5" + " -g 0.02" * (kernel == 3)
    status, ours, _ = command(f"svm-train {flags} train ours")
    theirs = original(f"svm-train {flags} train theirs")
    assert status == 0
    from_ours, from_theirs = cross_predict(command, "svm", "", 1e-9)
    if kernel == 3 or is_null:  # The sigmoid's problem is not convex.
        return
    assert np.mean(np.isclose(from_ours, from_theirs, atol=1e-3)) > 0.98
    for key in ("nu", "C", "epsilon", "obj", "rho"):
        found, expected = (
            np.array(re.findall(rf"\b{key} = ([-.\d]+)", text), float) for text in (ours, theirs)
        )
        np.testing.assert_allclose(found, expected, rtol=5e-3, atol=2e-3)
    keys = [
        [line.split()[0] for line in Path(name).read_text().split("SV\n")[0].splitlines()]
        for name in ("ours", "theirs")
    ]
    assert keys[0] == keys[1]


@needs_originals
@pytest.mark.parametrize(
    ("flags", "labels"), [("", "many"), ("", "signs"), ("", "bits"), ("-s 3", "real")]
)
def test_libsvm_probabilities_pass_both_ways(command, flags, labels):
    write(labels)
    command(f"svm-train -b 1 {flags} train ours")
    original(f"svm-train -b 1 {flags} train theirs")
    cross_predict(command, "svm", "-b 1", 5e-3)
    cross_predict(command, "svm", "", 1e-9)
    if flags:
        ours, theirs = (
            float(re.search(r"probA (\S+)", Path(name).read_text())[1])
            for name in ("ours", "theirs")
        )
        assert ours == pytest.approx(theirs, rel=1e-2)


@needs_originals
@pytest.mark.parametrize("bias", ["", "-B 0", "-B 2"])
@pytest.mark.parametrize(
    ("solver", "labels"),
    [(s, labels) for s in range(8) for labels in ("many", "signs", "bits")]
    + [(s, "real") for s in (11, 12, 13)],
)
def test_liblinear_models_pass_both_ways(command, solver, labels, bias):
    write(labels)
    flags = f"-s {solver} -c 0.5 -e 1e-6 -q {bias}" + {"many": " -w7 2", "bits": " -w0 2"}.get(
        labels, ""
    )
    assert command(f"liblinear-train {flags} train ours") == (0, "", "")
    original(f"liblinear-train {flags} train theirs")
    cross_predict(command, "liblinear", "", 1e-9)
    if solver in (0, 6, 7):
        cross_predict(command, "liblinear", "-b 1", 2e-6)
    ours, theirs = (Path(name).read_text().split("w\n") for name in ("ours", "theirs"))
    assert ours[0] == theirs[0]
    np.testing.assert_allclose(
        *(np.array(text[1].split(), float) for text in (ours, theirs)),
        atol=0.02 if solver == 3 else 5e-3,  # With the hinge it gives up after 1,000 passes.
    )


@needs_originals
@pytest.mark.parametrize("solver", [0, 2, 4, 5])
@pytest.mark.parametrize("labels", ["many", "bits"])
def test_liblinear_fits_a_class_of_weight_zero(command, solver, labels):
    write(labels)
    flags = f"-s {solver} -c 0.5 -e 1e-6 -q -w{LABELS[labels][1]} 0 train"
    assert command(f"liblinear-train {flags} ours") == (0, "", "")
    original(f"liblinear-train {flags} theirs")
    ours, theirs = (maxmargin.load(name).coef_ for name in ("ours", "theirs"))
    np.testing.assert_allclose(ours, theirs, atol=0.02)


def test_a_class_whose_rows_cost_nothing_stays_shut_out_in_the_file(command):
    Path("data").write_text("1 1:1\n2 2:1\n3 3:1\n4 cost:0 1:-1\n")
    command("liblinear-train data model")
    assert maxmargin.load("model").predict([[1, 0.9, 0.9]]) == 1  # All three scores are negative.


@needs_originals
@pytest.mark.parametrize("tool", ["svm", "liblinear"])
def test_a_model_of_a_single_class_is_explained(command, tool):
    Path("data").write_text("1 1:1\n1 1:2\n")
    original(f"{tool}-train data model")
    assert "trained on a single class" in command(f"{tool}-predict data model out")[2]


@needs_originals
def test_a_search_from_a_tube_of_zero_tries_the_originals_tubes(command):
    write("real")
    line = "liblinear-train -C -s 11 -p 0 -c 1048576 -v 2 train"
    ours, theirs = (re.findall(r"\tp=(.*)\t", out) for out in (command(line)[1], original(line)))
    assert ours == theirs
    assert len(ours) == 20


@needs_originals
@pytest.mark.parametrize(
    ("line", "labels"),
    [
        ("svm-train -v 5 -e 1e-7", "many"),
        ("svm-train -v 3 -e 1e-7 -t 4", "signs"),
        ("svm-train -v 4 -e 1e-7 -s 3", "real"),
        ("liblinear-train -v 5 -e 1e-7 -s 2", "many"),
        ("liblinear-train -v 3 -e 1e-7 -s 11", "real"),
        ("liblinear-train -C -e 1e-7 -s 0", "signs"),
    ],
)
def test_cross_validation_has_the_originals_folds_and_lines(command, line, labels):
    write(labels, "-t 4" in line)
    ours, theirs = command(f"{line} -q train")[1], original(f"{line} -q train")
    ours, theirs = (re.split(r"([-\d.e]*\d)", text) for text in (ours, theirs))
    assert ours[::2] == theirs[::2]
    np.testing.assert_allclose(
        np.array(ours[1::2], float), np.array(theirs[1::2], float), rtol=1e-4
    )
    assert not Path("train.model").exists()


@needs_originals
@pytest.mark.parametrize("flags", ["", "-l 0", "-l -3 -u 0.1", "-y 0.1 1"])
def test_scaling_is_identical(command, flags):
    write("real")
    Path("train").write_text(Path("train").read_text().replace("\n", " 9:4 12:0\n"))
    assert command(f"svm-scale {flags} -s ours train")[1] == original(
        f"svm-scale {flags} -s theirs train"
    )
    assert Path("ours").read_text() == Path("theirs").read_text()
    assert command("svm-scale -r theirs test")[1] == original("svm-scale -r ours test")


def test_scaling_keeps_qid(command):
    Path("data").write_text("3 qid:7 1:2 2:5\n1 qid:7 1:4\n")
    assert command("svm-scale -l 0 data")[1] == "3 qid:7 2:1 \n1 qid:7 1:1 \n"


def test_default_names_and_the_search_for_a_tube(command):
    write("real")
    Path("folder").mkdir()
    Path("train").rename("folder/data")
    assert command("svm-train -s 3 -q folder/data") == (0, "", "")
    assert maxmargin.load("data.model").gamma == 1 / 5
    best = command("liblinear-train -s 11 -C -c 0.25 -p 0.3 -v 2 -q folder/data")[1].splitlines()[
        -1
    ]
    C, p, error = re.fullmatch(r"Best C = (\S+) Best p = (\S+)  CV MSE = (\S+)", best).groups()
    plain = command(f"liblinear-train -s 11 -c {C} -p {p} -v 2 folder/data")[1]
    assert float(plain.split()[6]) == pytest.approx(float(error), rel=1e-2)


def test_the_newer_flags_of_liblinear(command):
    dump_svmlight_file(X + 2, Y % 2, "data", zero_based=False)
    command("liblinear-train -s 21 -n 0.2 -e 1e-6 data model")
    expected = svm.OneClassSVM(kernel="linear", nu=0.2, tol=1e-6).fit(X + 2).decision_function(X)
    np.testing.assert_allclose(maxmargin.load("model").decision_function(X), expected, rtol=1e-3)
    command("liblinear-train -s 0 -B 1 -R -e 1e-5 data model")
    expected = maxmargin.LogisticRegression(tol=1e-10).fit(X + 2, Y % 2).intercept_
    np.testing.assert_allclose(maxmargin.load("model").intercept_, expected, atol=1e-4)


@pytest.mark.parametrize(
    "trainer", ["svm-train -b 1", "svm-train -t 4", "liblinear-train -s 0 -B 1", "svm_learn -t 2"]
)
def test_a_damaged_model_is_refused_by_name(command, trainer):
    write("signs" if "learn" in trainer else "many", "-t 4" in trainer)
    command(f"{trainer} train model")
    content = Path("model").read_bytes()
    for size in [*range(0, len(content), len(content) // 60), len(content) - 3]:
        Path("cut").write_bytes(content[:size])
        with pytest.raises(ValueError, match="cut"):
            maxmargin.load("cut")
    head = content.index(b"\n", 330) if len(content) > 600 else len(content)
    for damaged in mutations(content[:head], 150):
        Path("fuzzed").write_bytes(damaged + content[head:])
        status, _, message = command("predict fuzzed test")
        assert not status or re.search("fuzzed|test|overflows|Out of memory", message), damaged


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("svm-train -z 1 train out", "no flag -z"),
        ("svm-train -s 9 train out", "-s takes one of 0, 1"),
        ("svm-train -c abc train out", "-c takes a number"),
        ("svm-train -c -1 train out", "-c: The 'C' parameter"),
        ("svm-train train out -c", "-c needs a value"),
        ("svm-train -v 1 train", "-v of 2 or more"),
        ("svm-train -t 4 train out", "line 1: with -t 4"),
        ("svm-train nan out", "nan, line 2"),
        ("svm-train empty out", "empty has no rows"),
        ("svm-train half out", "line 1: the label 0.5"),
        ("svm-train train train", "also an input"),
        ("liblinear-train zero out", "zero, line 2: LIBLINEAR's models number features from 1"),
        ("liblinear-train far out", "the limit is 536870912"),
        ("train far -o out --scale", "the limit is 536870912"),
        ("svm-predict test absent out", "absent: No such file"),
        ("svm-predict test model", "takes DATA MODEL OUTPUT"),
        ("svm-predict -b 1 test model out", "no probabilities"),
        ("svm-scale -r train test", "not a file of ranges"),
        ("svm-scale -l 1 test", "lower limit"),
        ("svm_learn train out", "label 0 marks an unlabelled row"),
        ("svm_learn -z r -x 1 train out", "-x 1 is for classification"),
        ("svm_learn -z r -j 2 train out", "-j and -i are for classification"),
    ],
)
def test_bad_input_gives_one_message_and_touches_no_file(command, line, message):
    write("bits")
    command("svm-train train model")
    files = {
        "out": "precious",
        "nan": "1 1:1\n2 1:nan",
        "empty": "",
        "far": "1 1:1\n2 2000000000:1",
        "half": "0.5 1:1",
        "zero": "1 1:1\n2 0:1",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = command(line)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_shims_run_and_replace_only_themselves(command):
    write("bits")
    assert command("shims bin")[0] == command("shims bin")[0] == 0
    assert "Total nSV" in original("bin/svm-train train model")
    assert "-w" in original("bin/svm_learn --help")
    Path("bin/svm-scale").write_text("the original")
    assert "is not a shim" in command("shims bin")[2]
