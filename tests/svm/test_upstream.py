import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import maxmargin


def test_scikit_learns_own_svm_tests_pass_with_our_classes(tmp_path):
    pytest.importorskip("sklearn", "1.9")  # Older tests expect that release's own messages.
    modules = ["sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse"]
    options = ["-q", "-p", "tests.svm.upstream", "-p", "no:cacheprovider", "--tb=short"]
    paths = [Path(__file__).parents[2], Path(maxmargin.__file__).parents[1]]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "--pyargs", *modules],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-20_000:] + result.stderr
    assert int(re.search(r"(\d+) passed", result.stdout)[1]) > 100
