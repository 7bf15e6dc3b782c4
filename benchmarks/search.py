"""The search and leave-one-out, against doing each fit by itself.

python -m benchmarks.search DATA_FOLDER
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
import warnings
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.model_selection import GridSearchCV, LeaveOneOut, StratifiedKFold, cross_val_predict

import maxmargin
from benchmarks.cases import CASES, scaled, svmguide1
from benchmarks.timing import interleaved

# The grid of LIBSVM's grid.py.
GRID = {"C": 2.0 ** np.arange(-5, 16, 2), "gamma": 2.0 ** np.arange(-15, 4, 2)}
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
PATIENCE = 6  # sklearnex is stopped at this many times our time: one of its fits can take minutes.
SETS = {"svmguide1": svmguide1, "satimage": partial(scaled, "satimage")}


def timed(search: Any, X: Any, y: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The best point lies on the edge")
        search.fit(X, y)
    return time.perf_counter() - start, search.cv_results_["mean_test_score"]


def peer(library: str, title: str, folder: Path) -> None:
    """In a process of its own, which can be stopped."""
    machine, (X, y) = import_module(f"{library}.svm").SVC, SETS[title](folder)[:2]
    X = X.astype(np.float32) if library == "sklearnex" else X
    timed(GridSearchCV(machine(), {"C": [1]}, n_jobs=-1), X, y)  # This starts the workers.
    print(flush=True)
    seconds, scores = timed(GridSearchCV(machine(), GRID, cv=FOLDS, n_jobs=-1), X, y)
    print(json.dumps([seconds, scores.tolist()]))


def run_peer(library: str, title: str, folder: Path, limit: float | None) -> Any:
    line = [sys.executable, "-m", "benchmarks.search", str(folder), "--peer", library, title]
    with subprocess.Popen(line, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        try:
            return json.loads(process.communicate(timeout=limit)[0])
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return None


def searches(title: str, folder: Path) -> None:
    """Ours runs before, between and after the peers, which take minutes."""
    X, y = SETS[title](folder)[:2]
    ours = maxmargin.SVCCV(GRID["C"], GRID["gamma"], cv=FOLDS)
    timed(maxmargin.SVCCV([1, 2**15], [2**-9, 1]), X[::3], y[::3])
    own = [timed(ours, X, y)]
    plain, expected = run_peer("sklearn", title, folder, None)
    own.append(timed(ours, X, y))
    limit = PATIENCE * max(taken for taken, _ in own)
    found = run_peer("sklearnex", title, folder, limit)
    own.append(timed(ours, X, y))
    seconds, (fast, over) = (
        np.median([t for t, _ in own]),
        (found[0], "") if found else (limit, "over "),
    )
    print(
        f"| {title} | {seconds:.1f} | {plain:.0f} | {plain / seconds:.1f} | {over}{fast:.0f} "
        f"| {over}{fast / seconds:.1f} | {np.abs(own[0][1] - expected).max():.4f} |",
        flush=True,
    )


def leave_one_out(title: str, X: Any, y: Any, settings: dict[str, Any]) -> None:
    rows = np.random.default_rng(0).permutation(len(y))[:1000]
    X, y, model = X[rows], y[rows], maxmargin.SVC(**settings)
    found = maxmargin.analysis.leave_one_out(model, X, y)
    (before,) = interleaved(2, partial(maxmargin.analysis.leave_one_out, model, X, y))
    cross_val_predict(svm.SVC(), X, y, cv=2, n_jobs=-1)  # This starts the workers.
    start = time.perf_counter()
    expected = cross_val_predict(svm.SVC(**settings), X, y, cv=LeaveOneOut(), n_jobs=-1)
    theirs = time.perf_counter() - start
    (after,) = interleaved(2, partial(maxmargin.analysis.leave_one_out, model, X, y))
    ours, differing = (before + after) / 2, np.sum(found != expected)
    print(
        f"| {title} | {ours:.3f} | {theirs:.1f} | {theirs / ours:.0f} | {differing} |", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--only", choices=("leave-one-out", "search"))
    parser.add_argument("--peer", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    folder = options.data
    if options.peer:
        peer(*options.peer, folder)
        return
    if options.only != "search":
        print("| Leave-one-out | Ours, s | scikit-learn, s | Ratio | Rows that differ |")
        print("|---|--:|--:|--:|--:|")
        leave_one_out("svmguide1", *svmguide1(folder)[:2], {"C": 2, "gamma": 2})
        for title in ("satimage", "letter-halves"):
            leave_one_out(title, *CASES[title].load(folder)[:2], CASES[title].settings)
        leave_one_out("letter-halves, at the defaults", *CASES[title].load(folder)[:2], {})
    if options.only != "leave-one-out":
        print(
            "\n| Search | Ours, s | scikit-learn, s | Ratio | sklearnex, s | Ratio | Difference |"
        )
        print("|---|--:|--:|--:|--:|--:|--:|")
        for title in SETS:
            searches(title, folder)


if __name__ == "__main__":
    main()
