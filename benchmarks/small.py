"""Small jobs, where fixed costs decide; and the price of probabilities.

python -m benchmarks.small DATA_FOLDER

Without a folder, only the fits of 50 rows and of iris are timed.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import linear_model, svm
from sklearn.datasets import load_iris

import maxmargin
from benchmarks.cases import CASES
from benchmarks.timing import interleaved

CLASSIFIERS = ["SVC", "NuSVC", "LinearSVC", "LogisticRegression"]
OTHERS = ["SVR", "NuSVR", "OneClassSVM", "LinearSVR"]


def row(title: str, repeats: int, first: Callable[[], Any], second: Callable[[], Any]) -> None:
    a, b = interleaved(repeats, first, second)
    print(f"| {title} | {1e3 * a:.2f} | {1e3 * b:.2f} | {a / b:.2f} |", flush=True)


def fifty_rows() -> None:
    random = np.random.default_rng(0)
    X = random.normal(size=(50, 5))
    target = X[:, 0] + X[:, 1] ** 2 / 2 + 0.3 * random.normal(size=50)
    places = target.argsort().argsort()
    labels = {f", {classes} classes": places * classes // 50 for classes in (2, 3)}
    for name in CLASSIFIERS + OTHERS:
        peer = linear_model if name == "LogisticRegression" else svm
        for title, y in labels.items() if name in CLASSIFIERS else [("", target)]:
            fits = (partial(getattr(library, name)().fit, X, y) for library in (maxmargin, peer))
            row(f"fit 50 rows: {name}{title}", 300, *fits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder of data sets")
    folder = parser.parse_args().data
    libraries = (maxmargin, svm)

    print("| Job | maxmargin, ms | scikit-learn, ms | Ratio |\n|---|--:|--:|--:|")
    fifty_rows()
    X, y = load_iris(return_X_y=True)
    row("fit iris", 300, *(partial(library.SVC().fit, X, y) for library in libraries))
    if folder is None:
        return
    problems = {"iris": (X, y, X, {})}
    for title in ("satimage", "dna", "letter", "fashion"):
        problems[title] = (*CASES[title].load(folder)[:3], CASES[title].settings)
    for title, (X, y, X_test, settings) in problems.items():
        models = [library.SVC(**settings).fit(X, y) for library in libraries]
        row(f"predict one row of {title}", 300, *(partial(m.predict, X_test[:1]) for m in models))

    print("\n| Fit | With probabilities, ms | Without, ms | Ratio |\n|---|--:|--:|--:|")
    for title in ("satimage", "dna", "letter-halves", "a9a", "ijcnn1", "fashion"):
        X, y = CASES[title].load(folder)[:2]
        models = [maxmargin.SVC(probability=p, **CASES[title].settings) for p in (True, False)]
        row(title, 3, *(partial(model.fit, X, y) for model in models))


if __name__ == "__main__":
    main()
