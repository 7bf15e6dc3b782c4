"""The old tools' model files, as other programs and editors leave them."""

import numpy as np
import pytest

from maxmargin import load
from maxmargin.cli.main import main
from maxmargin.io.models import read_model, write_model

LIBSVM = """svm_type c_svc
kernel_type linear
nr_class 2
total_sv 2
rho 0.5
label 1 -1
nr_sv 1 1
SV
1 1:2.25 2:1.5\x20
-1 1:0.25 2:2.75\x20
"""
LIBLINEAR = """solver_type L2R_LR
nr_class 2
label 1 -1
nr_feature 2
bias 10
w
2\x20
-1.25\x20
-0.05\x20
"""
KERNEL = "0 # kernel type\n3 # -d\n1 # -g\n1 # -s\n1 # -r\nempty# -u\n"
SVMLIGHT = (
    f"SVM-light Version V6.20\n{KERNEL}2 #\n2 #\n3 #\n0.5 #\n1 1:2.25 #\n-1 1:0.25 2:1.25 #\n"
)
SVMSTRUCT = (
    f"SVM-multiclass Version V2.20\n2 #\n2 #\n0 #\n{KERNEL}5 #\n9 #\n2 #\n0 #\n"
    "1 qid:0 1:-2 2:1.25 3:2 4:-1.25 #\n"
)
MODELS = {"libsvm": LIBSVM, "liblinear": LIBLINEAR, "svmlight": SVMLIGHT, "svmstruct": SVMSTRUCT}
"""Each has the weights 2 and -1.25."""


@pytest.fixture
def weights(tmp_path):
    def read(text):
        (tmp_path / "model").write_bytes(text.encode())
        coef = load(tmp_path / "model").coef_
        return np.ravel(coef.toarray() if hasattr(coef, "toarray") else coef)[-2:].tolist()

    return read


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text[:-1],
        lambda text: text.replace("\n", "\r\n")[:-2],
        lambda text: text.replace(" \n", "\n")[:-1],
        lambda text: text + "  ",
        lambda text: "\n" + text.replace("\n", "\n\n"),
        lambda text: text.replace(" ", "\t"),
    ],
    ids=["no last break", "nor on Windows", "nor spaces", "last spaces", "blank lines", "tabs"],
)
def test_a_variant_gives_the_same_model(name, change, weights):
    assert weights(change(MODELS[name])) == [2, -1.25]


@pytest.mark.parametrize("name", MODELS)
def test_every_cut_that_loses_something_is_refused(name, weights):
    text = MODELS[name]
    for size in range(len(text) - 25, len(text) - 1):
        with pytest.raises(ValueError, match="model"):
            weights(text[:size])


def test_a_last_number_with_all_its_digits_needs_no_space(weights):
    assert weights(LIBLINEAR.replace("-0.05 \n", f"{-0.05:.17g}")) == [2, -1.25]
    with pytest.raises(ValueError, match=r"may be truncated\. If it is whole, add one"):
        weights(LIBLINEAR.replace("-0.05 \n", f"{-5e-7:.17g}".partition("e")[0]))


@pytest.mark.parametrize("line", ["2 -1.25 ", ""])
def test_thundersvm_adds_the_weights_of_a_linear_kernel(line, weights):
    assert weights(LIBSVM.replace("SV\n", f"coef \n{line}\nSV \n")) == [2, -1.25]
    with pytest.raises(ValueError, match='line 8: "2" is not a field'):
        weights(LIBSVM.replace("SV\n", "2 -1.25\nSV\n"))


MARKS = "prob_density_marks -1.5 -1 -0.5 -0.25 -0.125 0.125 0.25 0.5 1 1.5"
ONE_CLASS = LIBSVM.replace("c_svc", "one_class").replace("label 1 -1\nnr_sv 1 1", MARKS)


@pytest.mark.parametrize(("name", "text"), [("libsvm", ONE_CLASS), ("liblinear", LIBLINEAR)])
def test_a_model_comes_back_from_our_format_line_for_line(name, text, tmp_path):
    (tmp_path / "old").write_text(text)
    assert main(["convert", str(tmp_path / "old"), str(tmp_path / "new.mm")]) == 0
    write_model(read_model(tmp_path / "new.mm"), tmp_path / "back", name)
    assert (tmp_path / "back").read_text() == text
