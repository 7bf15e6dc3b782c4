import subprocess
import sys

import pytest

from maxmargin import SVC, LinearSVC, save
from maxmargin._core.errors import InputError
from maxmargin.io.models import FORMATS, read_model, usual_format, write_model
from maxmargin.kernels.functions import KERNELS
from tests._core.test_model_file import FROZEN
from tests.oracles import blobs

X, Y = blobs(30)


@pytest.mark.parametrize(
    ("name", "usual", "formats"),
    [
        ("svc", "libsvm", [*FORMATS]),
        ("tsvc", "libsvm", [*FORMATS]),
        ("logistic", "liblinear", [*FORMATS]),
        ("rank", "svmrank", ["svmrank", "svmlight"]),
        ("multiclass", "svmstruct", ["svmstruct"]),
        ("sequence", "svmstruct", ["svmstruct"]),
        ("multilabel", "liblinear", []),
    ],
)
def test_a_refusal_names_the_formats_that_may_hold_the_model(name, usual, formats, tmp_path):
    fit = read_model(FROZEN / f"v1-{name}.mm")
    assert usual_format(fit) == usual
    assert [key for key, each in FORMATS.items() if each.may_hold(fit)] == formats
    for other in FORMATS.keys() - formats:
        with pytest.raises(InputError, match=f"Use {' or '.join(['native', *formats])}.$"):
            write_model(fit, tmp_path / "model", other)


@pytest.mark.parametrize("name", ["libsvm", "svmlight"])
@pytest.mark.parametrize("kernel", [key for key, each in KERNELS.items() if not each.is_given])
def test_an_old_file_keeps_a_kernel_that_has_a_code_and_refuses_others(kernel, name, tmp_path):
    fit = SVC(kernel=kernel, gamma=0.25, degree=2, coef0=0.5).fit(abs(X), Y)._fit
    if KERNELS[kernel].code is None:
        with pytest.raises(InputError, match=f"has no {kernel} kernel"):
            write_model(fit, tmp_path / "model", name)
        return
    write_model(fit, tmp_path / "model", name)
    before, after = (
        fit.model.expansion.kernel,
        read_model(tmp_path / "model").model.expansion.kernel,
    )
    assert type(after) is type(before)
    assert all(getattr(after, key) == getattr(before, key) for key in before.parameters)


@pytest.mark.parametrize("name", ["native", "liblinear"])
def test_reading_a_linear_model_imports_no_other_familys_model(name, tmp_path):
    save(LinearSVC().fit(X, Y), tmp_path / "model")
    write_model(read_model(tmp_path / "model"), tmp_path / "model", name)
    code = (
        "import sys; from maxmargin.io.models import read_model; read_model(sys.argv[1]);"
        "print(*(name for name in sys.modules if name.endswith(('.model', 'sklearn'))))"
    )
    found = subprocess.check_output([sys.executable, "-c", code, tmp_path / "model"], text=True)
    assert found.split() == ["maxmargin.linear.model"]
