"""One script, with our import and with that of libsvm-official or liblinear-official."""

import ctypes
import io
import pickle
import platform
import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file

from maxmargin import liblinearutil, svmutil
from maxmargin.cli.old import validation
from tests.cli.old.test_libsvm import LABELS, TEST, X
from tests.oracles import gram

NUMBER = re.compile(r"-?\d+\.\d*(?:e[-+]\d+)?|-?\d+e[-+]\d+")
ORIGINALS = {"svmutil": "libsvm.svm", "liblinearutil": "liblinear.liblinear"}
needs_glibc = pytest.mark.skipif(
    platform.libc_ver()[0] != "glibc", reason="the original's folds are the C library's"
)


@pytest.fixture
def compare(tmp_path, monkeypatch, capfd):
    """Both outputs must have the same words and whole numbers, and close decimals."""
    monkeypatch.chdir(tmp_path)

    def run(module, script, labels="many", atol=2e-4, **names):
        package = ORIGINALS[module].partition(".")[0]
        low_level = pytest.importorskip(ORIGINALS[module], reason=f"{package}-official is absent")
        monkeypatch.setattr(low_level, "jit_enabled", False)  # It would compile for seconds.
        monkeypatch.setattr(validation, "PROCESS_RAND", validation.Rand())
        dump_svmlight_file(X[:100], LABELS[labels][:100], "train", zero_based=False)
        dump_svmlight_file(TEST, LABELS[labels][99:], "test", zero_based=False)
        outputs = []
        for home in package, "maxmargin":
            ctypes.CDLL(None).srand(1)
            exec(f"from {home}.{module} import *\n{script}", dict(names))
            ctypes.CDLL(None).fflush(None)
            outputs.append(capfd.readouterr().out)
        theirs, ours = outputs
        assert theirs
        assert NUMBER.sub("#", ours) == NUMBER.sub("#", theirs)
        found, expected = (np.array(NUMBER.findall(text), float) for text in (ours, theirs))
        np.testing.assert_allclose(found, expected, atol=atol, rtol=1e-5)

    return run


LIBSVM = """
y, x = svm_read_problem("train")
yt, xt = svm_read_problem("test")
m = svm_train(y, x, flags + " -e 1e-8 -q")
svm_save_model("model", m)
for m in m, svm_load_model("model"):
    print(m.get_svm_type(), m.get_nr_class(), m.get_labels(), m.get_nr_sv(), m.l, m.nr_class)
    print(m.get_sv_indices(), m.get_sv_coef(), m.get_SV(), m.is_probability_model())
    print(m.rho[0], m.sv_coef[0][1], m.SV[0][0].index, m.SV[0][0].value, m.param.kernel_type)
    print(svm_predict(yt, xt, m))
    print(svm_predict([], xt[:2], m, "-q")[::2])
"""


@pytest.mark.parametrize(
    ("flags", "labels"),
    [
        ("-c 2 -w7 2 -w-2 0.5 -w7 1.5", "many"),
        ("-t 0", "signs"),
        ("-t 1 -d 2 -r 1 -h 0", "bits"),
        ("-s 1 -n 0.7 -g 0.3", "bits"),
        ("-s 2 -n 0.3", "signs"),
        ("-s 3 -p 0.2", "real"),
        ("-s 4 -n 0.4 -t 1 -r 1", "real"),
    ],
)
def test_a_libsvm_script(compare, flags, labels):
    compare("svmutil", LIBSVM, labels, flags=flags)


def test_libsvm_takes_rows_in_every_form(compare):
    script = """
y, x = svm_read_problem("train", return_scipy=True)
print(type(y), type(x), x.shape, x.nnz)
A = x.toarray()
pairs = [(row.indices, row.data) for row in x]
for rows in x, x.tocsc(), A, A.tolist(), tuple(map(tuple, A)), list(A), pairs, wider(A):
    prob, param = svm_problem(y, rows), svm_parameter("-e 1e-8 -q")
    m = svm_train(prob, param)
    print(prob.l, prob.n, prob.y[3], param.gamma, svm_predict(y, rows, m))
"""
    compare("svmutil", script, wider=lambda A: np.column_stack([A, np.zeros(len(A))]))


def test_libsvm_with_a_precomputed_kernel(compare):
    """Training takes some of the rows, and so their numbers go past their count."""
    script = """
dicts = [dict(enumerate(row)) for row in K.tolist()]
for rows in K, K.tolist(), dicts, csr(K):
    m = svm_train(y[:40:-1], rows[:40:-1], "-t 4 -e 1e-8 -q")
    print(m.get_sv_indices(), [sv[0] for sv in m.get_SV()], svm_predict(y[:40], rows[:40], m))
m = svm_train(svm_problem(y, K, isKernel=True), "-t 4 -e 1e-8 -q")
svm_save_model("model", m)
print(svm_predict(y, K, svm_load_model("model")))
"""
    K = np.column_stack([np.arange(1, 101), gram(X[:100], X[:100], gamma=0.2)])
    compare("svmutil", script, K=K, y=LABELS["many"][:100], csr=sp.csr_matrix)


@needs_glibc
def test_a_libsvm_grid_search_sets_attributes_and_gets_the_originals_folds(compare):
    script = """
prob, param = svm_problem(*svm_read_problem("train")), svm_parameter(["-q", "-e", "1e-8"])
param.cross_validation, param.nr_fold = True, 4
for param.kernel_type in kernel_names.LINEAR, kernel_names.RBF:
    for param.C in 0.5, 4:
        print(svm_train(prob, param))
param.svm_type = svm_forms.EPSILON_SVR
print(svm_train(prob, param), svm_train(prob, "-v 3 -s 4 -e 1e-8 -q"))
print(param.C * 1.0, param.nu, param.p, param.degree, param.shrinking, param.nr_weight)
"""
    compare("svmutil", script)


@pytest.mark.parametrize(("flags", "labels"), [("", "many"), ("", "signs"), ("-s 3", "real")])
def test_libsvm_probabilities(compare, flags, labels):
    """Each side fits its sigmoids on its own folds, so both predict with the first one's file."""
    script = """
y, x = svm_read_problem("train")
m = svm_train(y, x, flags + " -b 1 -e 1e-8 -q")
print(m.is_probability_model(), svm_predict(y, x, m)[0])
if not Path("model").exists():
    svm_save_model("model", m)
m = svm_load_model("model")
print(m.probA[0], svm_predict(y, x, m, "-b 1" + " -q" * (not flags))[2])
"""
    compare("svmutil", script, labels, atol=5e-3, flags=flags, Path=Path)


def test_libsvm_prints_the_originals_lines_while_training(capsys):
    svmutil.svm_train([1, 1, -1, -1], [[0], [1], [3], [4]], "-t 0")
    lines = capsys.readouterr().out.splitlines()
    assert lines[-3:] == ["obj = -0.500000, rho = -2.000000", "nSV = 2, nBSV = 0", "Total nSV = 2"]


def test_a_nu_svc_has_a_decision_value_for_each_pair():
    """The original has room for one, and writes past it."""
    y = LABELS["many"]
    m = svmutil.svm_train(y, X, "-s 1 -q")
    assert np.shape(svmutil.svm_predict(y, X, m, "-q")[2]) == (len(y), 6)


def test_scaling_and_scores(compare):
    script = """
y, x = svm_read_problem(open_text(), True)
for limits in {}, {"lower": 0, "upper": 3}:
    found = csr_find_scale_param(x, **limits)
    print(found["coef"].tolist(), found["offset"].tolist(), type(csr_scale(x, found)))
    print(csr_scale(x[:3], found).toarray().round(9).__add__(0).tolist())
print(evaluations([1, 2, 3], [1, 2, 5]), evaluations([1, 1], [1, 2], False))
print(svm_read_problem(open_text()), svm_load_model("absent"))
"""
    text = "1 1:2 2:5 3:0\n-1 2:5 4:-3 6:0\n2.5 2:5\n1 1:1 2:5 4:1"
    compare("svmutil", script, atol=1e-12, open_text=lambda: io.StringIO(text))


def test_scaling_rows_of_another_width(capsys):
    """The original fails on them."""
    found = svmutil.csr_find_scale_param(sp.csr_matrix([[0.0, 2.0], [4.0, 4.0]]))
    assert svmutil.csr_scale(sp.csr_matrix([[3.0]]), found).toarray().tolist() == [[0.5, -3]]
    assert svmutil.csr_scale(sp.csr_matrix([[3, 4, 9]]), found).toarray().tolist() == [[0.5, 1, 0]]
    assert "x has 3 features" in capsys.readouterr().err


LIBLINEAR = """
y, x = svm_read_problem("train")
yt, xt = svm_read_problem("test", True)
prob = problem(y, x)
m = train(prob, parameter(flags + " -e 1e-7 -q"))
save_model("model", m)
print(prob.l, prob.n, prob.bias)
for m in m, load_model("model"):
    print(m.get_nr_feature(), m.get_nr_class(), m.get_labels(), m.bias, m.param.solver_type)
    print(m.is_probability_model(), m.is_regression_model(), m.is_oneclass_model(), m.w[:5])
    for k in range(m.nr_class + 1):
        print(m.get_decfun(k), [m.get_decfun_coef(j, k) for j in (0, 1, 5, 6)])
    print(m.get_decfun_rho() if m.is_oneclass_model() else m.get_decfun_bias())
    print(predict(yt, xt, m))
    if m.is_probability_model():
        print(predict(yt, xt.toarray(), m, "-b 1"))
"""


@pytest.mark.parametrize(
    ("flags", "labels"),
    [
        ("-s 0 -B 2 -w7 3", "many"),
        ("-s 7", "bits"),
        ("-c 0.1", "many"),
        ("-s 2 -B 1 -R", "signs"),
        ("-s 3 -c 0.1 -B 0", "bits"),
        ("-s 4 -c 0.1 -B 1", "many"),
        ("-s 5 -c 0.1", "signs"),
        ("-s 6 -B 1", "signs"),
        ("-s 11 -B 1", "real"),
        ("-s 13 -c 0.1 -p 0.3", "real"),
    ],
)
def test_a_liblinear_script(compare, flags, labels):
    compare("liblinearutil", LIBLINEAR, labels, atol=2e-3, flags=flags)


def test_liblinear_with_one_class(compare):
    script = """
m = train([0] * len(x), x, "-s 21 -n 0.2 -e 1e-8 -q")
save_model("model", m)
for m in m, load_model("model"):
    print(m.get_decfun(), m.get_decfun_rho(), m.get_labels(), predict([1] * 50, x[:50] + 0.1, m))
"""
    compare("liblinearutil", script, atol=2e-3, x=X[:100] + 3)


@needs_glibc
def test_liblinear_cross_validates_and_searches(compare):
    script = """
y, x = svm_read_problem("train")
print(train(y, x, "-s 0 -v 3 -e 1e-7 -q"), train(y, x, "-s 11 -v 5 -e 1e-7 -q"))
print(train(y, x, "-C -e 1e-7 -q"), train(y, x, "-C -s 0 -c 0.125 -v 3 -e 1e-7 -q"))
"""
    compare("liblinearutil", script, "signs")


@pytest.mark.parametrize("module", ORIGINALS)
def test_every_name_of_the_original_is_there_but_for_its_c_interface(module):
    package = ORIGINALS[module].partition(".")[0]
    original = pytest.importorskip(f"{package}.{module}", reason=f"{package}-official is absent")
    absent = set(original.__all__) - set(import_module(f"maxmargin.{module}").__all__)
    assert absent <= {
        package, "toPyModel", "print_null", "PRINT_STRING_FUN", "c_double",
        "svm_node", "gen_svm_nodearray", "feature_node", "gen_feature_nodearray",
    }  # fmt: skip


@pytest.mark.parametrize("train", [svmutil.svm_train, liblinearutil.train])
@pytest.mark.parametrize(
    ("y", "x", "options", "message"),
    [
        ([1, 2], [[1], [2]], "-x 1", "has no flag -x"),
        ([1, 2], [[1], [2]], "-c", "-c needs a value"),
        ([1, 2], [[1], [2]], "-c -1", "-c: The 'C' parameter"),
        ([1, 2], [[1], [2]], "-c 1 2", "'2' is neither a flag"),
        ([1, 2], [[1], [2]], "-v 1", "-v of 2 or more"),
        ([1, 2], [[1]], "", "1 rows, and y has 2"),
        ([], [], "", "no rows"),
        ([1, 1], [[1], [2]], "", "class"),
        ([1, 2.5], [[1], [2]], "", "Row 1 .* 2.5 is not a whole number"),
        ([1, np.nan], [[1], [2]], "", "Row 1 .* label is NaN"),
        ([1, 2], [{}, {2: np.inf}], "", "Row 1 .* NaN or infinite"),
        (["a", "b"], [[1], [2]], "", "y must hold numbers"),
        ([1, 2], [{-1: 1}, {}], "", "the key -1"),
        ([1, 2], np.ones(2), "", "a row for each example"),
    ],
)
def test_bad_input_is_named(train, y, x, options, message):
    with pytest.raises(ValueError, match=message):
        train(y, x, options)


def test_wrong_uses_of_a_model_are_named(tmp_path):
    kernel, linear = (
        f([1, 2], [[1], [-1]], "-q") for f in (svmutil.svm_train, liblinearutil.train)
    )
    with pytest.raises(ValueError, match="no probabilities"):
        svmutil.svm_predict([], [[1]], kernel, "-b 1")
    with pytest.raises(TypeError, match="Only logistic regression"):
        liblinearutil.predict([], [[1]], linear, "-b 1")
    with pytest.raises(TypeError, match="got None"):
        svmutil.svm_predict([], [[1]], None)
    with pytest.raises(TypeError, match="row 0 is a float"):
        svmutil.svm_predict([], [0.5, 1.0], kernel)
    with pytest.raises(ValueError, match="has a feature 0"):
        liblinearutil.train([1, 2], [{0: 1}, {1: 1}])
    liblinearutil.save_model(tmp_path / "linear", linear)
    with pytest.raises(ValueError, match="not a LIBSVM model"):
        svmutil.svm_load_model(tmp_path / "linear")
    precomputed = svmutil.svm_train([1, 2], [[1, 1, 0], [2, 0, 1]], "-t 4 -q")
    with pytest.raises(ValueError, match=r"1 kernel values .* needs 2"):
        svmutil.svm_predict([], [[0, 1]], precomputed)
    param = svmutil.svm_parameter()
    param.kernel_type = 9
    with pytest.raises(ValueError, match="-t takes one of"):
        svmutil.svm_train([1, 2], [[1], [-1]], param)


@pytest.mark.parametrize(
    ("train", "predict"),
    [(svmutil.svm_train, svmutil.svm_predict), (liblinearutil.train, liblinearutil.predict)],
)
def test_a_model_can_be_sent_to_another_process(train, predict):
    y = LABELS["many"]
    model = train(y, X, "-q")
    data = pickle.dumps(model)
    assert predict(y, X, pickle.loads(data), "-q") == predict(y, X, model, "-q")
