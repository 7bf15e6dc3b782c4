"""This checkout against another version, to see that a change has cost no speed.

git worktree add /tmp/before REVISION
python -m benchmarks.versions DATA_FOLDER /tmp/before/src
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from sklearn.datasets import dump_svmlight_file, load_iris

from benchmarks.cases import CASES, LADDER, Case, Data
from benchmarks.timing import interleaved

OURS = Path(__file__).parents[1] / "src"
JOBS = {title: case for title, case in CASES.items() if title not in LADDER} | {
    f"{title}, {machine}": Case(CASES[title].load, {"random_state": 0}, machine)
    for title in ("a9a", "letter", "news20")
    for machine in ("LinearSVC", "LogisticRegression")
}
JOBS["svmguide1, SVCCV"] = Case(CASES["svmguide1"].load, {"Cs": 4, "gammas": 4}, "SVCCV")
JOBS["iris"] = Case(lambda folder: Data(*load_iris(return_X_y=True) * 2), {})
FIT = "import numpy as np, maxmargin; maxmargin.SVC().fit(np.eye(40), np.arange(40) % 3)"
COMMANDS = ("--help", "train --help", "train iris -o m -q", "predict m iris", "svm-train -q iris")
_job: dict[str, Any] = {}


def prepare(source: Path, machine: str, settings: dict[str, Any], data: Data) -> None:
    sys.path.insert(0, str(source))
    package = import_module("maxmargin")
    assert Path(str(package.__file__)).is_relative_to(source)
    warnings.simplefilter("ignore")
    _job.update(make=partial(getattr(package, machine), **settings), data=data)


def seconds() -> tuple[float, float]:
    """Of a fit and of a prediction: the least of as many as a tenth of a second allows."""
    data, times, begun = _job["data"], [], time.perf_counter()
    while time.perf_counter() < begun + 0.1:
        start = time.perf_counter()
        model = _job["make"]().fit(data.X, data.y)
        fitted = time.perf_counter()
        model.predict(data.X_test)
        times.append((fitted - start, time.perf_counter() - fitted))
    return min(fit for fit, _ in times), min(predict for _, predict in times)


def fits(sources: list[Path], folder: Path, repeats: int) -> Iterator[tuple[str, Any, Any]]:
    """Each version has a process of its own, and they take turns."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context) as first, ProcessPoolExecutor(1, context) as second:
        for title, case in JOBS.items():
            data, workers = case.load(folder), (first, second)
            for worker, source in zip(workers, sources, strict=True):
                worker.submit(prepare, source, case.machine, case.settings, data).result()
                worker.submit(seconds).result()  # It may compile.
            runs = [[worker.submit(seconds).result() for worker in workers] for _ in range(repeats)]
            yield title, *([*map(min, zip(*own, strict=True))] for own in zip(*runs, strict=True))


def processes(sources: list[Path], repeats: int) -> Iterator[tuple[str, list[float]]]:
    env = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    lines = {f"maxmargin {line}": ["-m", "maxmargin", *line.split()] for line in COMMANDS}
    with tempfile.TemporaryDirectory() as folder:
        dump_svmlight_file(*load_iris(return_X_y=True), f"{folder}/iris", zero_based=False)
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        for title, words in (lines | {"Import and a small fit": ["-c", FIT]}).items():
            actions = [
                partial(run, [sys.executable, *words], env=env | {"PYTHONPATH": str(source)})
                for source in sources
            ]
            yield title, interleaved(repeats, *actions, summary=min)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("other", type=Path, help="the other version's folder src")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    sources, ratios = [OURS.resolve(), options.other.resolve()], []

    print("| Case | Fit, s | Over the other's | Predict, s | Over the other's |")
    print("|---|--:|--:|--:|--:|")
    for title, ours, theirs in fits(sources, options.data, options.repeats):
        ratios.append(ratio := (ours[0] / theirs[0], ours[1] / theirs[1]))
        print(f"| {title} | {ours[0]:.4f} | {ratio[0]:.2f} | {ours[1]:.4f} | {ratio[1]:.2f} |")
    fit, predict = map(geometric_mean, zip(*ratios, strict=True))
    print(f"| Geometric mean | | {fit:.3f} | | {predict:.3f} |")

    print("\n| Whole process | Seconds | The other's |\n|---|--:|--:|")
    for title, (ours, theirs) in processes(sources, 3 * options.repeats):
        print(f"| {title} | {ours:.3f} | {theirs:.3f} |")


if __name__ == "__main__":
    main()
