"""Checks the results of a GPU against the CPU's, and then times both.

python -m benchmarks.device [--library cupy] [--data DATA_FOLDER] [--rows N] [--device cpu]
"""

import argparse
import contextlib
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from sklearn.base import clone, is_regressor

import maxmargin as mm
from benchmarks.cases import CASES, COVTYPE, Data, covtype
from benchmarks.timing import interleaved
from maxmargin._core import backend
from maxmargin.backends.device import libraries

_CHECKED_ROWS = 2500  # From 2,049, the gradient stays on the device.
_KERNELS = "linear", "poly", "laplacian", "chi2", "cosine", "tanimoto", "intersection"
CHECKS = [
    (mm.SVC(), 2),
    (mm.SVC(C=10, probability=True, random_state=0), 5),
    *((mm.SVC(kernel=kernel), 2) for kernel in _KERNELS),
    (mm.SVC(C=1e4, gamma=0.01), 2),
    (mm.SVC(fit_intercept=False), 2),
    (mm.SVC(multi_class="crammer_singer"), 3),
    (mm.NuSVC(nu=0.6), 2),
    (mm.SVR(), 0),
    (mm.SVR(quantile=0.8), 0),
    (mm.NuSVR(), 0),
    (mm.OneClassSVM(nu=0.2), 2),
    (mm.SVDD(nu=0.2), 2),
    (mm.SVCCV([1, 10], [0.01], cv=2), 2),
    (mm.LinearSVC(), 3),
    (mm.LinearSVC(loss="hinge"), 2),
    (mm.LinearSVR(), 0),
    (mm.LogisticRegression(), 5),
    (mm.LinearClassifier(), 5),
]
"""Each model, with its number of classes; 0 in regression."""


def clouds(rows: int, features: int, classes: int) -> Data:
    """Overlapping classes of positive float32 rows, and a quarter as many to test on."""
    random, total = np.random.default_rng(0), rows + rows // 4
    y = np.arange(total) % max(classes, 1)
    centres = random.normal(size=(max(classes, 1), features)) * 2 / np.sqrt(features)
    X = np.abs(2 + centres[y] + random.normal(size=(total, features))).astype(np.float32)
    y = y if classes else np.sin(X[:, 0]) + 0.1 * random.normal(size=total)
    return Data(X[:rows], y[:rows], X[rows:], y[rows:])


def excess(ours: Any, theirs: Any) -> float:
    """The difference of two fits' objectives, over what their certificates allow. A gap itself is
    good to a millionth, as rows far from the margin keep their float32 values."""
    slack = sum((m.duality_gap_ + 1e-6) * np.abs(m.objective_) for m in (ours, theirs))
    return float(np.max(np.abs(ours.objective_ - theirs.objective_) / (slack + 1e-300)))


def agreement(model: Any, ours: Any, theirs: Any) -> float:
    """The share of two predictions that are the same, or in regression close."""
    (ours,) = backend.computed(ours)
    is_same = np.abs(ours - theirs) < 0.05 * theirs.std() if is_regressor(model) else ours == theirs
    return float(is_same.mean())


def check(move: Callable[[Any], Any]) -> bool:
    print("| Model | Difference of objectives, over the gaps | Same predictions | Passed |")
    print("|---|--:|--:|---|")
    results = []
    for model, classes in CHECKS:
        X, y, test, _ = clouds(_CHECKED_ROWS, 8, classes)
        ours, theirs = clone(model).fit(move(X), move(y)), clone(model).fit(X, y)
        share = agreement(model, ours.predict(move(test)), theirs.predict(test))
        results.append(ours.converged_ and excess(ours, theirs) <= 1 and share > 0.99)
        title, verdict = " ".join(repr(model).split()), "yes" if results[-1] else "NO"
        print(f"| {title} | {excess(ours, theirs):.2f} | {share:.2%} | {verdict} |", flush=True)
    return all(results)


def _cases(folder: Path | None, rows: int) -> Iterator[tuple[str, Any, Data]]:
    data = clouds(min(rows, 100_000), 128, 2)
    yield "clouds", mm.SVC(), data
    yield "clouds", mm.LogisticRegression(), data
    if folder:
        fashion = CASES["fashion-60k"]
        yield "Fashion-MNIST", mm.SVC(**fashion.settings), fashion.load(folder)
        yield "covtype", mm.SVC(**COVTYPE), covtype(folder)


def time(move: Callable[[Any], Any], folder: Path | None, rows: int) -> bool:
    """A call ends with a copy to the host, so the device has finished when its time is read."""
    print("\n| Data | Model | Rows | Fit, s: device | CPU | Predict, s: device | CPU | Passed |")
    print("|---|---|--:|--:|--:|--:|--:|---|")
    results = []
    for name, model, (X, y, test, _) in _cases(folder, rows):
        X, y, test = X[:rows].astype(np.float32), y[:rows], test[:rows].astype(np.float32)
        ours, theirs = clone(model), clone(model)
        seconds = interleaved(1, partial(ours.fit, move(X), y), partial(theirs.fit, X, y))
        seconds += interleaved(1, partial(ours.predict, move(test)), partial(theirs.predict, test))
        results.append(excess(ours, theirs) <= 1)
        cells = name, type(model).__name__, f"{len(y):,}", *(f"{each:.3f}" for each in seconds)
        print("|", " | ".join([*cells, "yes" if results[-1] else "NO"]), "|", flush=True)
    return all(results)


@contextlib.contextmanager
def cpu_tensors_as_a_device() -> Iterator[None]:
    """They would otherwise go to the compiled code, as NumPy's arrays do."""
    tensor = import_module("torch").Tensor
    with mock.patch.object(tensor, "is_cpu", False, create=True):
        yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", choices=("torch", "cupy"), default="torch")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--data", type=Path, help="the folder of fashion.npz and covtype.npz")
    parser.add_argument("--rows", type=int, default=sys.maxsize, help="the most that are timed")
    options = parser.parse_args()
    if options.device == "cpu" and options.library != "torch":
        parser.error("only PyTorch has arrays on the CPU")
    try:
        library = import_module(options.library)
        is_cuda = options.device == "cuda"
        device = libraries.cuda() if is_cuda else libraries.device_of(library.zeros(1))
    except (ImportError, ValueError) as error:
        sys.exit(str(error))
    print(f"{device.title} {library.__version__} on {device.place}, with", end=" ")
    print("true float32.\n" if device.has_true_float32() else "rounded float32 products.\n")
    with contextlib.nullcontext() if is_cuda else cpu_tensors_as_a_device():
        results = check(device.upload), time(device.upload, options.data, options.rows)
    sys.exit(None if all(results) else "The device's results differ from the CPU's.")


if __name__ == "__main__":
    main()
