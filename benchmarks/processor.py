"""How much of the processor large jobs use: the second thread, and the rate of `predict`.

python -m benchmarks.processor DATA_FOLDER

Both are set against a float32 matrix product that is timed in turn with them. Each time is the
least of several.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

import maxmargin
from benchmarks import cases
from benchmarks.linear import shirts
from benchmarks.timing import interleaved

SIDE = 4000
KERNEL = ("fashion-30k", "news20", "fashion", "letter", "a9a", "ijcnn1", "housing")
LARGE = {title: cases.CASES[title] for title in KERNEL} | {
    "fashion, LogisticRegression": cases.Case(shirts, {"C": 1}, "LogisticRegression"),
    "news20, LinearSVC": cases.Case(cases.news20, {"C": 1}, "LinearSVC"),
}


def multiply(blas: Any, matrices: Any, threads: int) -> None:
    with blas.limit(limits=threads):
        np.matmul(matrices[0], matrices[1], out=matrices[2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--cases", nargs="*", choices=LARGE, default=list(LARGE))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    matrices = np.random.default_rng(0).random((3, SIDE, SIDE), np.float32)
    products = [partial(multiply, ThreadpoolController(), matrices, n) for n in (1, 2)]
    least = partial(interleaved, pause=0.2, summary=min)

    print("| Fit | One thread, s | Two, s | Ratio | The product's ratio |\n|---|--:|--:|--:|--:|")
    for title in options.cases:
        case = LARGE[title]
        X, y = case.load(options.data)[:2]
        estimator = getattr(maxmargin, case.machine)
        fits = [partial(estimator(n_jobs=n, **case.settings).fit, X, y) for n in (1, 2)]
        one, two, alone, both = least(options.repeats, *fits, *products)
        cells = f"{one:.2f} | {two:.2f} | {one / two:.2f} | {alone / both:.2f}"
        print(f"| {title} | {cells} |", flush=True)

    print("\n| Predict | Support vectors | Seconds | GFLOP/s | The product's | Share |")
    print("|---|--:|--:|--:|--:|--:|")
    for title in ("fashion", "fashion-60k"):
        X, y, X_test, _ = cases.CASES[title].load(options.data)
        model = maxmargin.SVC(n_jobs=2, **cases.CASES[title].settings).fit(X, y)
        predict = partial(model.predict, X_test)
        seconds, product = least(3 * options.repeats, predict, products[1])
        ours, limit = 2e-9 * len(model.support_) * X_test.size / seconds, 2e-9 * SIDE**3 / product
        cells = f"{seconds:.2f} | {ours:.0f} | {limit:.0f} | {ours / limit:.0%}"
        print(f"| {title} | {len(model.support_):,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
