"""A kernel, a parameter and a kind of model are each declared in one place.

The first two tests add one declaration to one file, in a new process, and then use it everywhere.
"""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import pytest
import sklearn.svm

import maxmargin
from maxmargin._core.fit import Fit
from maxmargin._core.registry import kinds, load
from maxmargin.kernels.functions import KERNELS

PRELUDE = """
import importlib.util, json, sys, zipfile

spec = importlib.util.find_spec({module!r})
source = open(spec.origin, encoding="utf-8").read()
assert source.count({before!r}) == 1
sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
exec(source.replace({before!r}, {added!r} + {before!r}), vars(module))

import numpy as np, pytest, scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file
import maxmargin
from maxmargin import SVC, SVCCV
from maxmargin.cli.main import main

X = np.random.default_rng(0).random((60, 3))
y = 1 * (X[:, 0] > X[:, 1])
dump_svmlight_file(X, y, "rows.txt")
"""


def run_with(folder, module, added, before, code):
    prelude = PRELUDE.format(module=module, added=added, before=before)
    done = subprocess.run([sys.executable, "-c", prelude + code], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.slow
def test_a_new_kernel_is_one_record_in_one_file(tmp_path):
    record = """
class Intersection(Kernel):
    name, needs_counts = "intersection", True

    class Minimum(Formula):
        def term(self, x, z):
            return x + z - max(x, z)

    def formula(self, expand=True):
        return self.Minimum(POWER, 1.0, 1)

    def magnitude(self, products):
        return 3 * products**0.5
"""
    code = """
K = np.minimum(X[:, None], X).sum(axis=2)
expected = SVC(kernel="precomputed", tol=1e-9).fit(K, y).decision_function(K)
model = SVC(kernel="intersection", tol=1e-9).fit(X, y)
assert model.decision_function(X) == pytest.approx(expected, abs=1e-6)
assert main("train rows.txt -o m.mm --kernel intersection --tol 1e-9".split()) == 0
assert maxmargin.load("m.mm").decision_function(X) == pytest.approx(expected, abs=1e-6)
assert SVCCV([1], kernel="intersection").fit(X, y).gammas_ == ["scale"]
with pytest.raises(ValueError, match="the intersection kernel is for counts"):
    model.fit(-X, y)
assert main("convert m.mm m.model --to libsvm".split()) == 1  # It has no code there.
"""
    run_with(tmp_path, "maxmargin.kernels.functions", record, "class Precomputed(", code)


def test_a_new_parameter_is_one_declaration(tmp_path):
    declaration = """    effort: float = parameter(2.0, POSITIVE, "how hard to try")\n"""
    code = """
import contextlib, io, pickle
assert SVC().get_params()["effort"] == SVCCV().get_params()["effort"] == 2.0
assert "effort" not in maxmargin.SVR().get_params()
with pytest.raises(ValueError, match="'effort' parameter must be a finite number above 0"):
    SVC(effort=-1).fit(X, y)
assert SVCCV([1], [1], effort=5).fit(X, y).best_estimator_.effort == 5
assert main("train rows.txt -o m.mm --effort 3".split()) == 0
assert json.loads(zipfile.ZipFile("m.mm").read("header.json"))["settings"]["effort"] == 3
assert maxmargin.load("m.mm").effort == 3
assert main("train rows.txt -o m.mm --model svr --effort 3".split()) == 1
with contextlib.redirect_stdout(io.StringIO()) as shown, pytest.raises(SystemExit):
    main(["train", "--help"])
assert "how hard to try" in shown.getvalue()
# What was stored before the parameter existed gets its default.
assert maxmargin.load(FROZEN + "/v1-svc.mm").effort == 2.0
assert pickle.load(open(FROZEN + "/v1-svc.pickle", "rb")).effort == 2.0
""".replace("FROZEN", repr(str(Path(__file__).parents[1] / "frozen")))
    run_with(tmp_path, "maxmargin.svm.parameters", declaration, "    break_ties: bool =", code)


@pytest.mark.parametrize("settings", list(kinds()), ids=lambda settings: settings.kind.name)
def test_a_kinds_record_leads_to_its_estimator_trainer_and_fit(settings):
    kind = settings.kind
    arguments = inspect.signature(getattr(maxmargin, kind.estimator)).parameters
    assert set(arguments) == {name for name, p in settings.parameters.items() if p.is_argument}
    trainer = list(inspect.signature(load(kind.trainer)).parameters)
    assert trainer[:5] == ["settings", "X", "y", "sample_weight", "listener"]
    assert issubclass(load(kind.fit), Fit)


def test_almost_no_code_tests_the_name_of_a_kind_or_a_kernel():
    names = {settings.kind.name for settings in kinds()} | set(KERNELS)
    names -= {"logistic"}  # It is a loss and a link too.
    found = []
    for path in Path(maxmargin.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Compare | ast.MatchValue):
                words = {n.value for n in ast.walk(node) if isinstance(n, ast.Constant)}
                found += [f"{path.name}:{node.lineno}"] * bool(words & names)
    assert found == []


def test_the_module_svm_has_scikit_learns_names_and_our_objects():
    from maxmargin import svm

    assert sorted(svm.__all__) == sorted(sklearn.svm.__all__)
    assert all(getattr(svm, name) is getattr(maxmargin, name) for name in svm.__all__)
