import ast
import subprocess
import sys
from pathlib import Path

import maxmargin

ROOT = Path(maxmargin.__file__).parent
PEER_SOLVERS = ("sklearn.svm", "sklearn.linear_model", "sklearnex", "libsvm", "liblinear")


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import would escape this test"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_peers_solver_is_imported_but_scikit_learns_by_interop():
    """import-linter checks the floors, but does not see within other packages."""
    found = {(path.parent.name, name) for path in ROOT.rglob("*.py") for name in imports(path)}
    assert ("_core", "sklearn.base.BaseEstimator") in found
    peers = [(folder, name) for folder, name in found if name.startswith(PEER_SOLVERS)]
    assert all(folder == "interop" and name.startswith("sklearn.") for folder, name in peers), peers


def test_the_package_and_the_training_commands_import_neither_scikit_learn_nor_numba():
    code = (
        "import sys, maxmargin; assert 'numpy' not in sys.modules;"
        "import maxmargin.cli.train, maxmargin.cli.predict; assert 'sklearn' not in sys.modules;"
        "assert not {'arff', 'bs4', 'dateutil', 'python_calamine'} & set(sys.modules);"
        "from maxmargin import *; assert 'numba' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_every_public_name_loads_and_no_other_does():
    assert all(name in getattr(maxmargin, name).__name__ for name in maxmargin.__all__)
    assert not hasattr(maxmargin, "Settings")
