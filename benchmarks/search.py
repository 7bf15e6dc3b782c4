"""The search and leave-one-out, against doing each fit by itself.

python -m benchmarks.search DATA_FOLDER
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.model_selection import GridSearchCV, LeaveOneOut, StratifiedKFold, cross_val_predict

import maxmargin
from benchmarks.cases import CASES, scaled, svmguide1
from benchmarks.small import interleaved

# The grid of LIBSVM's grid.py.
GRID = {"C": 2.0 ** np.arange(-5, 16, 2), "gamma": 2.0 ** np.arange(-15, 4, 2)}
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
SETS = {"svmguide1": svmguide1, "satimage": partial(scaled, "satimage")}


def timed(search: Any, X: Any, y: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The best point lies on the edge")
        search.fit(X, y)
    return time.perf_counter() - start, search.cv_results_["mean_test_score"]


def searches(title: str, folder: Path) -> None:
    """Ours runs before, between and after the peers, which take minutes."""
    import sklearnex.svm

    X, y = SETS[title](folder)[:2]
    ours = maxmargin.SVCCV(GRID["C"], GRID["gamma"], cv=FOLDS)
    timed(ours, X, y)
    own, peers = [timed(ours, X, y)], []
    for machine, rows in (svm.SVC, X), (sklearnex.svm.SVC, X.astype(np.float32)):
        timed(GridSearchCV(machine(), {"C": [1]}, n_jobs=-1), rows, y)  # This starts the workers.
        peers.append(timed(GridSearchCV(machine(), GRID, cv=FOLDS, n_jobs=-1), rows, y))
        own.append(timed(ours, X, y))
    seconds, scores = np.median([taken for taken, _ in own]), own[0][1]
    cells = [f"{taken:.0f} | {taken / seconds:.1f}" for taken, _ in peers]
    difference = np.abs(scores - peers[0][1]).max()
    print(f"| {title} | {seconds:.1f} | {' | '.join(cells)} | {difference:.4f} |", flush=True)


def leave_one_out(title: str, X: Any, y: Any, settings: dict[str, Any]) -> None:
    rows = np.random.default_rng(0).permutation(len(y))[:1000]
    X, y, model = X[rows], y[rows], maxmargin.SVC(**settings)
    found = maxmargin.analysis.leave_one_out(model, X, y)
    (before,) = interleaved(2, partial(maxmargin.analysis.leave_one_out, model, X, y))
    cross_val_predict(svm.SVC(), X, y, cv=2, n_jobs=-1)  # This starts the workers.
    start = time.perf_counter()
    expected = cross_val_predict(svm.SVC(**settings), X, y, cv=LeaveOneOut(), n_jobs=-1)
    peer = time.perf_counter() - start
    (after,) = interleaved(2, partial(maxmargin.analysis.leave_one_out, model, X, y))
    ours, differing = (before + after) / 2, np.sum(found != expected)
    print(f"| {title} | {ours:.3f} | {peer:.1f} | {peer / ours:.0f} | {differing} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    folder = parser.parse_args().data
    print("| Leave-one-out | Ours, s | scikit-learn, s | Ratio | Rows that differ |")
    print("|---|--:|--:|--:|--:|")
    leave_one_out("svmguide1", *svmguide1(folder)[:2], {"C": 2, "gamma": 2})
    for title in ("satimage", "letter-halves"):
        leave_one_out(title, *CASES[title].load(folder)[:2], CASES[title].settings)
    leave_one_out("letter-halves, at the defaults", *CASES[title].load(folder)[:2], {})
    print("\n| Search | Ours, s | scikit-learn, s | Ratio | sklearnex, s | Ratio | Difference |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for title in SETS:
        searches(title, folder)


if __name__ == "__main__":
    main()
