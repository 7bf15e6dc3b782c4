"""The time to come within 1e-4 of the best objective, against the best peer of each case.

python -m benchmarks.linear DATA_FOLDER [--sets a9a] [--problems hinge] [--costs 1]

For the L1 penalties: --sets halves words --problems l1_logistic l1_squared_hinge --costs 0.1 1 10

It needs `fork`, to stop a peer that is out of the race.
"""

import argparse
import math
import multiprocessing
import os
import sys
import time
import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from benchmarks import cases, million
from benchmarks.linear_peers import JOINT, PROBLEMS, Solver, Task

CLOSE = 1e-4


def shirts(folder: Path) -> cases.Data:
    data = cases.arrays("fashion", folder)
    return data._replace(X=data.X / 255, y=data.y == 6)


def halves(folder: Path) -> cases.Data:
    data = cases.news20(folder)
    return data._replace(y=data.y < 10)


def words(_: Path) -> tuple[Any, Any]:
    return million.problem(100_000)


SETS = {
    "a9a": partial(cases.sparse_text, "a9a", ".gz"),
    "ijcnn1": partial(cases.densified, "ijcnn1", ".bz2"),
    "letter": partial(cases.scaled, "letter"),
    "news20": cases.news20,
    "fashion": shirts,
    "halves": halves,
    "words": words,
}


class Result(NamedTuple):
    ours: float
    certified: float
    """Our seconds at the default `tol`, which proves what the others only happen to reach."""
    peer: str
    theirs: float


def run(solver: Solver, tol: float, objective_of: Any, limit: float) -> tuple[float, float]:
    """The seconds and the objective of a fit in a child process; infinite if it passes `limit`.

    A quick fit is repeated, as the first in a process pays for fresh memory.
    """

    def child() -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        seconds: list[float] = []
        while len(seconds) < 3 and sum(seconds) < 0.25:
            start = time.perf_counter()
            weights = solver.fit(tol)
            seconds.append(time.perf_counter() - start)
        sender.send(min(seconds))
        sender.send(objective_of(weights))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    sender.close()
    try:
        return (receiver.recv(), receiver.recv()) if receiver.poll(limit + 0.5) else (math.inf,) * 2
    finally:
        process.kill()
        process.join()


def climb(solver: Solver, objective_of: Any, best: float, limit: float) -> tuple[float, float]:
    """The seconds at the loosest tolerance that comes close enough, and that tolerance."""
    for tol in solver.ladder:
        seconds, objective = run(solver, tol, objective_of, limit)
        if objective < best * (1 - 1e-6):
            raise SystemExit(f"{solver.name} is below our certified objective: {objective}")
        if seconds > limit:
            break
        if objective <= best * (1 + CLOSE):
            return seconds, tol
    return math.inf, math.nan


def race(task: Task, problem: str, C: float, options: argparse.Namespace) -> Result:
    objective_of, ours = partial(task.objective, problem, C), task.ours(problem, C, options.threads)
    best = objective_of(ours.fit(1e-6))  # This also compiles, or loads the compiled code.
    seconds, tol = climb(ours, objective_of, best, 600)
    runs = {"ours": (ours, tol), "certified": (ours, CLOSE)}
    times = {"ours": [seconds], "certified": [seconds] * (tol == CLOSE)}
    fastest = options.patience * seconds
    for peer in task.peers(problem, C):  # The margin keeps a noisy spell from ruling one out.
        theirs, their_tol = climb(peer, objective_of, best, fastest * (1.7 if seconds < 1 else 1.1))
        if theirs < math.inf:
            runs[peer.name], times[peer.name], fastest = (
                (peer, their_tol),
                [theirs],
                min(theirs, fastest),
            )

    for _ in range(options.repeats if seconds < 1 else 1):  # Interleaved.
        for name, (solver, setting) in runs.items():
            if name in ("ours", "certified") or min(times[name]) <= 1.5 * fastest:
                times[name].append(run(solver, setting, objective_of, 600)[0])
    least = {name: min(values) for name, values in times.items()}
    seconds, certified = least.pop("ours"), least.pop("certified")
    least[""] = options.patience * seconds  # No ratio is taken for more than this.
    winner = min(least, key=least.__getitem__)
    return Result(seconds, certified, winner, least[winner])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS)[:5])
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=PROBLEMS[:3])
    parser.add_argument("--costs", nargs="+", type=float, default=[0.01, 1, 100])
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--patience", type=float, default=6, help="a peer's limit, over our time")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    threadpool_limits(options.threads)

    print("| Data | Loss | C | Ours, s | Certified, s | Best peer | Its time, s | Ratio |")
    print("|---|---|--:|--:|--:|---|--:|--:|")
    results = []
    for name in options.sets:
        task = Task(*SETS[name](options.data)[:2])
        for problem in options.problems:
            for C in options.costs if problem not in JOINT or len(task.signs) > 1 else []:
                results.append(r := race(task, problem, C, options))
                peer = f"{r.peer} | {r.theirs:.3f} | " if r.peer else "none in time | | over "
                print(
                    f"| {name} | {problem} | {C:g} | {r.ours:.3f} | {r.certified:.3f} | {peer}"
                    f"{r.theirs / r.ours:.1f} |",
                    flush=True,
                )
    for field in ("ours", "certified"):
        ratios = [r.theirs / getattr(r, field) for r in results]
        print(f"\n{field}: geometric mean {geometric_mean(ratios):.2f}, least {min(ratios):.2f}")


if __name__ == "__main__":
    main()
