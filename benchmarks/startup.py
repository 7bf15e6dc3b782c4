"""The first fit after an install, and a whole process of import and a small fit after that.

python -m benchmarks.startup
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial

from benchmarks.timing import interleaved

JOB = """
import time
import numpy as np
from {module} import {machine}
X = np.random.default_rng(0).normal(size=({rows}, 20))
y = 1 * (X[:, 0] * X[:, 1] > 0) + (X[:, 2] > 1) * ({classes} - 2)
start = time.perf_counter()
{machine}().fit(X, y)
print(time.perf_counter() - start)
"""
FIRST = [
    ("SVC", 150, 3),
    ("SVC", 6000, 3),
    ("SVR", 6000, 3),
    ("LinearSVC", 6000, 2),
    ("LogisticRegression", 6000, 3),
]


def fit(cache: str, module: str, machine: str, rows: int, classes: int) -> float:
    """The seconds of `fit` in a new process, with compiled code kept in `cache`."""
    env = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    code = JOB.format(module=module, machine=machine, rows=rows, classes=classes)
    command = [sys.executable, "-c", code]
    return float(subprocess.check_output(command, env=env | {"NUMBA_CACHE_DIR": cache}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=9)
    repeats = parser.parse_args().repeats

    print("| First fit | Rows | Compiling, s |\n|---|--:|--:|")
    for job in FIRST:
        with tempfile.TemporaryDirectory() as cache:
            seconds = fit(cache, "maxmargin", *job) - fit(cache, "maxmargin", *job)
        print(f"| {job[0]} | {job[1]:,} | {seconds:.1f} |", flush=True)

    with tempfile.TemporaryDirectory() as cache:
        jobs = [partial(fit, cache, module, *FIRST[0]) for module in ("maxmargin", "sklearn.svm")]
        ours, theirs = interleaved(repeats, *jobs)
    print(f"\nImport and a small fit: {ours:.2f} s, and {theirs:.2f} s with scikit-learn.")


if __name__ == "__main__":
    main()
