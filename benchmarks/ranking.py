"""RankSVM on one query: against LIBLINEAR on the listed pairs, and on 100,000 rows.

python -m benchmarks.ranking
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np
import scipy.sparse as sp

from benchmarks.contender import peak_megabytes
from benchmarks.timing import interleaved
from maxmargin import RankSVM

C = 0.01
SHAPES = [(20, 5), (100, None)]  # features, and grades unless all differ


def problem(rows: int, features: int, grades: int | None) -> tuple[Any, Any]:
    """Rows of about unit length, graded by a linear function with as much noise as signal."""
    random = np.random.default_rng(0)
    X = random.normal(scale=features**-0.5, size=(rows, features))
    places = (X @ random.normal(size=features) + random.normal(size=rows)).argsort().argsort()
    return X, places * (grades or rows) // rows


def compare(features: int, grades: int | None, repeats: int) -> None:
    """One thread each. Listing the pairs is not timed, and LIBLINEAR has its default tolerance."""
    from liblinear import liblinearutil

    X, y = problem(2000, features, grades)
    winners, losers = np.nonzero(y[:, None] > y)
    signs = 1.0 - 2 * (np.arange(len(winners)) % 2)  # It needs two classes.
    rows, identity = sp.csr_matrix(X), sp.identity(len(y), format="csr")
    pairs = sp.diags(signs) @ (identity[winners] - identity[losers]) @ rows
    listed, weights = liblinearutil.problem(signs, pairs), {}
    del pairs

    def ours() -> None:
        weights["ours"] = RankSVM(C, tol=1e-8, n_jobs=1).fit(X, y).coef_

    def peer() -> None:
        model = liblinearutil.train(listed, f"-s 3 -c {C} -q")
        weights["peer"] = np.array(model.get_decfun()[0]) * model.get_labels()[0]

    def objective(w: Any) -> float:
        scores = X @ w
        return float(w @ w / 2 + C * np.maximum(0, 1 - scores[winners] + scores[losers]).sum())

    a, b = interleaved(repeats, ours, peer)
    print(
        f"| {features} | {grades or 'all differ'} | {len(winners):,} | {a:.3f} | {b:.2f} "
        f"| {b / a:.0f} | {objective(weights['ours']):.5f} | {objective(weights['peer']):.5f} |",
        flush=True,
    )


def large(features: int, grades: int | None) -> str:
    RankSVM(C).fit(*problem(2000, features, grades))  # Loads the compiled code.
    X, y = problem(100_000, features, grades)
    start = time.perf_counter()
    model = RankSVM(C).fit(X, y)
    seconds, pairs = time.perf_counter() - start, (len(y) ** 2 - np.sum(np.bincount(y) ** 2)) // 2
    return (
        f"| {features} | {grades or 'all differ'} | {pairs:,} | {seconds:.2f} "
        f"| {peak_megabytes():.0f} | {model.duality_gap_:.0e} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    print(
        "| Features | Grades | Pairs | maxmargin, s | LIBLINEAR, s | Times as fast "
        "| Our objective | LIBLINEAR's |\n|--:|--:|--:|--:|--:|--:|--:|--:|"
    )
    for shape in SHAPES:
        compare(*shape, repeats)
    print("\n| Features | Grades | Pairs | Fit, s | Peak of the process, MB | Gap |")
    print("|--:|--:|--:|--:|--:|--:|")
    for shape in SHAPES:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            print(fresh.submit(large, *shape).result(), flush=True)


if __name__ == "__main__":
    main()
