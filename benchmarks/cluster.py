"""One worker against two, the client's memory, and what a round costs.

python -m benchmarks.cluster DATA_FOLDER

Each problem is the even classes against the odd: of 20 Gaussian clouds, or of Fashion-MNIST.
"""

import argparse
import json
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster, wait

from maxmargin import SVC, LogisticRegression
from maxmargin.backends.dask.sharded import Sharded

CHUNKS = 12


def fashion(folder: Path) -> tuple[Any, Any]:
    with np.load(folder / "fashion.npz") as file:
        X, y = file["X_train"].astype(float), file["y_train"] % 2
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def clouds(folder: Path) -> tuple[Any, Any]:
    random = np.random.default_rng(0)
    members = random.integers(20, size=300_000)
    X = random.normal(size=(len(members), 128))
    X += 0.55 * random.normal(size=(20, 128))[members]
    return X, members % 2


CASES = {
    "clouds": (clouds, SVC(gamma=1 / 128)),
    "fashion": (fashion, SVC(C=10, gamma=1 / 784)),
    "fashion-logistic": (fashion, LogisticRegression(C=0.01)),
}


def write_parts(X: Any, y: Any, scratch: Path) -> None:
    np.save(scratch / "y.npy", y)
    for number, part in enumerate(np.split(X, CHUNKS)):
        np.save(scratch / f"{number}.npy", part)


def timed(function: Any, *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


class Meter:
    """Times every trip to the shards, and their work. It weighs every tenth."""

    def __init__(self) -> None:
        self.totals: dict[str, Any] = defaultdict(lambda: defaultdict(float))
        ask = Sharded.ask

        def metered(X: Sharded, function: Any, arguments: dict[int, Any]) -> list[Any]:
            def task(shard: Any, *own: Any) -> Any:
                return timed(function, shard, *own)

            results, seconds = timed(ask, X, task, arguments)
            own = self.totals[function.__name__]
            own["trips"] += 1
            own["seconds"] += seconds
            own["work"] += max((work for _, work in results), default=0)
            if own["trips"] % 10 == 1 and results:
                own["weighed"] += 1
                own["sent"] += len(pickle.dumps(next(iter(arguments.values())), 5))
                own["returned"] += len(pickle.dumps(results, 5))
            return [result for result, _ in results]

        Sharded.ask = metered


def client(address: str, scratch: Path, title: str) -> None:
    """In a process of its own, so that its memory is the client's alone."""
    y, model, process = np.load(scratch / "y.npy"), CASES[title][1], psutil.Process()
    loads = [dask.delayed(np.load)(scratch / f"{number}.npy") for number in range(CHUNKS)]
    shape = np.load(scratch / "0.npy", "r").shape
    with Client(address):
        X = da.concatenate([da.from_delayed(load, shape, float) for load in loads])
        wait(X := X.persist())
        model.fit(X[::50], y[::50])  # This loads the compiled code everywhere.
        model = type(model)(**model.get_params())
        meter, start, peak, done = Meter(), process.memory_info().rss, [0], threading.Event()

        def watch() -> None:
            while not done.wait(0.02):
                peak[0] = max(peak[0], process.memory_info().rss)

        threading.Thread(target=watch, daemon=True).start()
        seconds = timed(model.fit, X, y)[1]
        done.set()
    own = sum(getattr(model, name).nbytes for name in ("support_vectors_",) if hasattr(model, name))
    result = {"seconds": seconds, "objective": model.objective_, "trips": meter.totals}
    print(json.dumps(result | {"growth": peak[0] - start, "model": own, "data": X.nbytes}))


def run(workers: int, scratch: Path, title: str) -> dict[str, Any]:
    with LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        line = [
            sys.executable,
            "-m",
            "benchmarks.cluster",
            str(scratch),
            "--client",
            cluster.scheduler_address,
            title,
        ]
        return json.loads(subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--client", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.client:
        client(options.client[0], options.data, options.client[1])
        return
    with tempfile.TemporaryDirectory() as scratch:
        for title in options.cases:
            write_parts(*CASES[title][0](options.data), Path(scratch))
            for workers in (1, 2) * options.repeats:
                found = run(workers, Path(scratch), title)
                growth, model, data = (found[key] / 1e6 for key in ("growth", "model", "data"))
                print(
                    f"{title}, {workers} workers: {found['seconds']:.1f} s, objective "
                    f"{found['objective']:.8g}. The client grew by {growth:.0f} MB; the model is "
                    f"{model:.0f} MB and the data {data:.0f} MB."
                )
                for name, own in found["trips"].items():
                    trips, weighed = own["trips"], own.get("weighed", 1)
                    whole, work = (1e3 * own[key] / trips for key in ("seconds", "work"))
                    sent, back = (own.get(key, 0) / weighed / 1e3 for key in ("sent", "returned"))
                    print(
                        f"    {name}: {trips:.0f} trips of {whole:.0f} ms, {work:.0f} of it work; "
                        f"{sent:.0f} kB to a worker, {back:.0f} kB from all",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
