"""maxmargin run, against python itself."""

import os
import signal
import subprocess
import sys

import pytest

RUN = ["-m", "maxmargin", "run"]
FACTS = """
import atexit, gc, signal, sys
atexit.register(lambda: print(sys.modules["__main__"].__name__))
print(__name__, __spec__ and __spec__.name, sys.argv, sys.path, "numpy" in sys.modules)
print(gc.get_threshold(), sys.stdout.errors, signal.getsignal(signal.SIGINT), input())
print(getattr(sys.modules.get("sitecustomize"), "OWN", None))
if "fail" in sys.argv:
    raise RuntimeError("no")
sys.exit(3)
"""


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def python(*words):
    found = subprocess.run([sys.executable, *words], input="in\n", capture_output=True, text=True)
    return found.returncode, found.stdout, found.stderr


@pytest.mark.parametrize(
    "line", ["tools/facts.py -h -m -- -q", "-m tools.facts --help", "tools/facts.py fail", "absent"]
)
def test_it_behaves_as_python(line, tmp_path, monkeypatch):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/facts.py").write_text(FACTS)
    (tmp_path / "tools/sitecustomize.py").write_text("OWN = 'the site is set up as usual'")
    monkeypatch.setenv(
        "PYTHONPATH", str(tmp_path / "tools"), prepend=os.pathsep * ("PYTHONPATH" in os.environ)
    )
    expected = python(*line.split())
    assert python(*RUN, *line.split()) == expected
    assert ("as usual" in expected[1]) == (line != "absent")


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
def test_ctrl_c_reaches_the_script(tmp_path):
    (tmp_path / "slow.py").write_text("import time; print(flush=True); time.sleep(30)")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}

    def as_on_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    line = [sys.executable, *RUN, "slow.py"]
    with subprocess.Popen(line, preexec_fn=as_on_a_terminal, **pipes) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].endswith("KeyboardInterrupt\n")
    assert process.returncode == -signal.SIGINT


def test_the_script_and_its_workers_get_our_estimators(tmp_path):
    """sklearn.linear_model comes first, as it imports sklearn.svm while it is itself half made."""
    script = """
import multiprocessing, os, sys
from sklearn.linear_model import LogisticRegression
from sklearn import calibration
from sklearn.svm import SVC

def fit(cls):
    return cls().fit([[0.0], [1.0]], [0, 1]).converged_ and SVC.__module__

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        found = pool.map_async(fit, [SVC])
        print(fit(LogisticRegression), fit(calibration.LinearSVC), *found.get())
    import maxmargin
    maxmargin.unpatch_sklearn()
    print(calibration.LinearSVC.__module__.split(".")[0], "startup" in os.environ["PYTHONPATH"])
"""
    (tmp_path / "script.py").write_text(script)
    expected = " ".join(["maxmargin.interop"] * 3) + "\nsklearn False\n"
    assert python(*RUN, "script.py") == (0, expected, "")


def test_within_a_program_it_returns_the_status(command, tmp_path):
    (tmp_path / "script.py").write_text("raise SystemExit(5)")
    assert command("run script.py")[0] == 5


@pytest.mark.parametrize("line", ["run", "run -m", "run -I script.py"])
def test_it_needs_a_script_and_takes_none_of_pythons_flags(command, line):
    with pytest.raises(SystemExit, match="2"):
        command(line)
