import ast
import subprocess
import sys
from pathlib import Path

import pytest

import maxmargin

ROOT = Path(maxmargin.__file__).parent
LAYERS = {
    "_core": 1,
    "kernels": 2,
    "losses": 2,
    "structures": 2,
    "schedules": 2,
    "solvers": 3,
    "models": 3,
    "training": 4,
    "formats": 4,
    "analysis": 4,
    "search": 5,
    "distributed": 5,
    "plot": 6,
    "estimators": 6,
    "cli": 6,
    "_progress": 6,
    "__init__": 6,
    "__main__": 6,
}
PEER_SOLVERS = ("sklearn.svm", "sklearn.linear_model", "sklearnex", "libsvm", "liblinear")


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import would escape this test"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("path", sorted(ROOT.rglob("*.py")), ids=lambda p: str(p.relative_to(ROOT)))
def test_imports_point_down(path):
    own = LAYERS[path.relative_to(ROOT).parts[0].removesuffix(".py")]
    for name in imports(path):
        package, *rest = name.split(".")
        assert not name.startswith(PEER_SOLVERS)
        if package == "maxmargin":
            assert LAYERS.get(rest[0] if rest else "__init__", 6) <= own, name
        if package in ("sklearn", "rich"):
            assert own == 6, name


def test_the_package_and_the_training_commands_do_not_import_scikit_learn():
    code = (
        "import sys, maxmargin; assert 'numba' not in sys.modules;"
        "import maxmargin.cli.train, maxmargin.cli.predict; assert 'sklearn' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_every_public_name_loads_and_no_other_does():
    assert all(name in getattr(maxmargin, name).__name__ for name in maxmargin.__all__)
    assert not hasattr(maxmargin, "Settings")
