"""Many rows: exact fits, time limits and approximations, beside what people use instead.

python -m benchmarks.large DATA_FOLDER

One unit of time is sklearnex's float32 fit on 25,000 rows of covtype, in the same run.
"""

import argparse
import time
import tracemalloc
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn import svm
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from threadpoolctl import ThreadpoolController

from benchmarks.cases import CASES, COVTYPE, Data, covtype
from benchmarks.processor import SIDE, multiply
from benchmarks.timing import interleaved
from maxmargin import SVC

NOISY = {"C": 1, "gamma": 0.3}
LIMITS = (1 / 8, 1 / 4, 1 / 2, 1)  # units
EXACT, LIMITED, AUTO = "exact", "exact, with max_time", 'approximation="auto"'
LANDMARKS, TREES = "scikit-learn's Nystroem and LinearSVC", "HistGradientBoostingClassifier"


class Result(NamedTuple):
    data: str
    method: str
    seconds: float
    accuracy: float


def noisy(rows: int) -> Data:
    """Ten normal features. The log-odds of the label are a sum of waves, long and short."""
    random = np.random.default_rng(0)
    waves = random.normal(size=(10, 40)) * np.geomspace(0.2, 1.0, 40)
    phases, size = random.uniform(0, 2 * np.pi, 40), rows + 100_000
    X = random.normal(size=(size, 10))
    parts = np.array_split(X, -(-size // 100_000))
    odds = np.concatenate([np.cos(part @ waves + phases).sum(axis=1) for part in parts]) / 3
    y = odds + np.random.default_rng(1).logistic(size=size) > 0
    return Data(X[100_000:], y[100_000:], X[:100_000], y[:100_000])


def unit_of(data: Data) -> float:
    from sklearnex.svm import SVC as Peer

    X, y = data.X[:25_000].astype(np.float32), data.y[:25_000]
    Peer(**COVTYPE).fit(X[:1000], y[:1000])
    start = time.perf_counter()
    Peer(**COVTYPE).fit(X, y)
    return time.perf_counter() - start


def measure(
    title: str, data: Data, method: str, model: Any, unit: float, detail: str = ""
) -> Result:
    start = time.perf_counter()
    model = clone(model).fit(data.X, data.y)
    seconds, accuracy = time.perf_counter() - start, model.score(data.X_test, data.y_test)
    if isinstance(model, SVC) and model.converged_:
        detail += f"{model.approximation_ or ''} gap {np.max(model.duality_gap_):.0e}".strip()
        detail += f", {len(model.support_):,} vectors"
    cells = f"{accuracy:.2%} | {seconds:.1f} | {seconds / unit:.2f}"
    print(f"| {title} | {method} | {detail} | {cells} |", flush=True)
    return Result(title, method, seconds, accuracy)


def memory(data: Data) -> None:
    """Compiled code allocates nothing, so tracemalloc sees it all."""
    for method, approximation in ((EXACT, None), (AUTO, "auto")):
        model = SVC(**COVTYPE, approximation=approximation)
        clone(model).fit(data.X[:25_000], data.y[:25_000])  # This loads the compiled code.
        tracemalloc.start()
        model.fit(data.X, data.y)
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        print(f"covtype, {method}: {peak:.0f} MB beside the {data.X.nbytes / 2**20:.0f} of X.")


def compare(title: str, data: Data, settings: Any, unit: float) -> Iterator[Result]:
    run, exact = partial(measure, title, data, unit=unit), SVC(**settings)
    for method in (None, "cells", "nystroem"):  # This compiles.
        with warnings.catch_warnings(action="ignore"):
            SVC(**settings, approximation=method).fit(data.X[:25_000], data.y[:25_000])
    yield run(AUTO, SVC(**settings, approximation="auto"))
    for share in LIMITS:
        limited = clone(exact).set_params(max_time=share * unit)
        yield run(LIMITED, limited, detail=f"{share:g} units ")
    yield run(EXACT, exact)
    features = Nystroem(gamma=settings["gamma"], n_components=300, random_state=0)
    peer = make_pipeline(features, svm.LinearSVC(C=min(settings["C"], 1)))
    yield run(LANDMARKS, peer, detail="300 landmarks")
    # With hundreds of features and ten classes, the larger forest is left out for its time.
    for trees, leaves in ((100, 31), (1000, 255))[: 1 + (data.X.shape[1] < 100)]:
        peer = HistGradientBoostingClassifier(max_iter=trees, max_leaf_nodes=leaves, random_state=0)
        yield run(TREES, peer, detail=f"up to {trees:,} rounds of {leaves} leaves")


def millions(unit: float) -> None:
    whole = noisy(10_000_000)
    for rows in (200_000, 1_000_000, 10_000_000):
        method = None if rows < 1e6 else "auto"
        data, model = whole._replace(X=whole.X[:rows], y=whole.y[:rows]), SVC(approximation=method)
        measure(
            f"noisy, {rows:,}", data, AUTO if method else EXACT, model.set_params(**NOISY), unit
        )


def workers(data: Data) -> None:
    """The gain of a second one-thread worker, and of a second thread in a matrix product."""
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    def cluster(size: int) -> Any:
        return LocalCluster(
            n_workers=size, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        )

    def fit(client: Any) -> Any:
        with client.as_current():
            wait(X := client.persist(da.from_array(data.X, (len(data.X) // 12 + 1, -1))))

        def call() -> None:
            with client.as_current():
                SVC(**COVTYPE, approximation="cells").fit(X, data.y)

        return call

    matrices = np.random.default_rng(0).random((3, SIDE, SIDE), np.float32)
    products = [partial(multiply, ThreadpoolController(), matrices, n) for n in (1, 2)]
    with cluster(1) as small, cluster(2) as large, Client(small) as a, Client(large) as b:
        one, two, alone, both = interleaved(3, fit(a), fit(b), *products, pause=0.2)
    print(
        f"\nCells of covtype take {one:.1f} s on one worker and {two:.1f} s on two: "
        f"{one / two:.2f} times as fast. The product gains {alone / both:.2f}."
    )


def draw(results: list[Result], path: Path) -> None:
    from matplotlib.figure import Figure

    titles = list(dict.fromkeys(result.data for result in results))
    figure = Figure((3.4 * len(titles), 3.9), layout="constrained")
    markers = {EXACT: "k*", LIMITED: "k.-", AUTO: "C3D", LANDMARKS: "C0s--", TREES: "C2^--"}
    for title, axes in zip(titles, figure.subplots(1, len(titles), squeeze=False)[0], strict=True):
        for method, marker in markers.items():
            own = np.array([each[2:] for each in results if each[:2] == (title, method)])
            axes.plot(own[:, 0], 100 * own[:, 1], marker, label=method, markersize=8)
        axes.set(title=title, xscale="log", xlabel="Seconds to fit")
        axes.xaxis.set(major_formatter="{x:g}", minor_formatter="")
        axes.grid(alpha=0.3, which="both")
    figure.axes[0].set_ylabel("Accuracy on held-out rows, %")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(path, dpi=100)


def main() -> None:
    parts = ["covtype", "noisy", "Fashion-MNIST", "millions", "workers", "memory"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--picture", type=Path, help="where to draw accuracy against time")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    forest, fashion = covtype(options.data), CASES["fashion-60k"]
    problems = {
        "covtype": (lambda: forest, COVTYPE),
        "noisy": (partial(noisy, 260_000), NOISY),
        "Fashion-MNIST": (partial(fashion.load, options.data), fashion.settings),
    }
    unit, results = unit_of(forest), []
    print(f"One unit is {unit:.1f} s.\n")
    print("| Data | Method | Detail | Accuracy | Seconds | Units |")
    print("|---|---|---|--:|--:|--:|")
    for title, (load, settings) in problems.items():
        if title in options.parts:
            results += compare(title, load(), settings, unit)
    if options.picture and results:
        draw(results, options.picture)
    if "millions" in options.parts:
        millions(unit)
    if "workers" in options.parts:
        workers(forest)
    if "memory" in options.parts:
        memory(forest)
    print(f"\nOne unit is now {unit_of(forest):.1f} s.")


if __name__ == "__main__":
    main()
