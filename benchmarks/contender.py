"""One fit and one prediction by one library, in a process of its own.

Run as ``python -m benchmarks.contender NAME JOB RESULT``; JOB and RESULT are pickles in the
benchmark's temporary folder.
"""

import logging
import pickle
import resource
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

CONTENDERS = {
    "maxmargin": ("maxmargin", np.float64),
    "scikit-learn": ("sklearn.svm", np.float64),
    "sklearnex-32": ("sklearnex.svm", np.float32),
    "sklearnex-64": ("sklearnex.svm", np.float64),
    "thundersvm": ("thundersvm", np.float64),
}


class DispatchLog(logging.Handler):
    """Collects sklearnex's reports of which implementation served each call."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []
        logger = logging.getLogger("sklearnex")
        logger.handlers = [self]
        logger.setLevel(logging.INFO)

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.append(record.getMessage())

    def require_acceleration(self) -> None:
        for method in ("fit", "predict"):
            reports = [line for line in self.lines if f".{method}:" in line]
            if not reports or not all("running accelerated version" in line for line in reports):
                sys.exit(f"fell back to scikit-learn in {method}")


def peak_megabytes() -> float:
    status = Path("/proc/self/status")
    if status.exists():  # On Linux getrusage also counts the parent's peak before the exec.
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def timed(action: Callable[[], Any]) -> tuple[Any, float]:
    """The result and the seconds of `action`; a quick one is run again, as its first call may
    hold one-off costs such as loading compiled code. The same rule serves every library."""
    seconds: list[float] = []
    while not seconds or (sum(seconds) < 5 and len(seconds) < 3):
        result = None  # Frees the last result, which would count twice in the peak memory.
        start = time.perf_counter()
        result = action()
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def measure(name: str, job: Path) -> dict[str, Any]:
    module, dtype = CONTENDERS[name]
    with job.open("rb") as file:
        machine, settings, threads = pickle.load(file)
        estimator = getattr(import_module(module), machine, None) or sys.exit(f"has no {machine}")
        imports = peak_megabytes()
        X, y, X_test = pickle.load(file)
    X, X_test = X.astype(dtype, copy=False), X_test.astype(dtype, copy=False)
    log = DispatchLog() if module.startswith("sklearnex") else None
    if name != "scikit-learn":
        settings["n_jobs"] = threads

    model, fit_seconds = timed(lambda: estimator(**settings).fit(X, y))
    predictions, predict_seconds = timed(lambda: model.predict(X_test))
    memory = peak_megabytes() - imports
    if log:
        log.require_acceleration()
    coefficients = model.dual_coef_
    return {
        "fit": fit_seconds,
        "predict": predict_seconds,
        "memory": memory,
        "predictions": np.asarray(predictions),
        "support": np.asarray(model.support_).astype(int).ravel(),
        "coefficients": coefficients.toarray() if sp.issparse(coefficients) else coefficients,
    }


if __name__ == "__main__":
    Path(sys.argv[3]).write_bytes(pickle.dumps(measure(sys.argv[1], Path(sys.argv[2]))))
