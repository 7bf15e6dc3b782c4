import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import maxmargin
from maxmargin._core import rows

PROBE = """
import numpy as np
from maxmargin._core.rows import copy_rows
out = np.empty((1, 2))
copy_rows(np.array([[1.0, 2.0]]), np.array([0]), np.zeros(2), out)
print(out.sum(), len(copy_rows.stats.cache_hits))
"""


@pytest.fixture
def install(tmp_path):
    source = Path(maxmargin.__file__).parent
    shutil.copytree(source, tmp_path / "maxmargin", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def probe(install, **variables):
    env = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-W", "error", "-c", PROBE]
    return subprocess.check_output(command, cwd=install, env=env, text=True).split()


def test_the_cache_is_used_until_it_is_damaged_or_any_compiled_source_changes(install):
    assert probe(install) == ["3.0", "0"]
    assert probe(install) == ["3.0", "1"]
    (entry,) = install.rglob("*.nbc")
    entry.write_bytes(entry.read_bytes()[:-100])
    assert probe(install) == ["3.0", "0"]
    with (install / "maxmargin/_core/simd.py").open("a") as file:
        file.write("# changed\n")
    assert probe(install) == ["3.0", "0"]


def test_code_runs_where_no_folder_is_writable(install):
    # A file where each folder would go stops even the superuser.
    for package in [path.parent for path in install.rglob("__init__.py")]:
        (package / "__pycache__").touch()
    (install / "home").touch()
    home = str(install / "home")
    assert probe(install, HOME=home, XDG_CACHE_HOME=home) == ["3.0", "0"]
    assert not list(install.rglob("*.nbc"))


def test_layouts_and_flags_of_the_input_compile_nothing_new():
    X = np.random.default_rng(0).normal(size=(40, 6))
    y = np.arange(40) % 2
    maxmargin.SVC().fit(X, y).predict(X)
    before = len(rows.copy_rows.signatures)
    for variant in np.asfortranarray(X), X[:, ::2], rows.frozen(X), X.astype(int), X.astype(">f8"):
        maxmargin.SVC().fit(variant, y).predict(variant)
    assert len(rows.copy_rows.signatures) == before
