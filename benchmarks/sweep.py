"""Seeded random settings, each beside scikit-learn. The worst ratios are listed first.

python -m benchmarks.sweep --seeds 0 300

Both libraries have their default tolerances. Where scikit-learn's objective is worse than ours by
over 0.1%, it has not solved the problem, and its time is listed apart.
"""

import argparse
import multiprocessing
import time
import warnings
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import logsumexp
from sklearn import linear_model, svm
from sklearn.metrics.pairwise import pairwise_distances_argmin

import maxmargin
from benchmarks.cases import Case, Data
from benchmarks.objective import dual_objective

KERNEL = ["SVC"] * 4 + ["SVR"] * 2 + ["NuSVC", "NuSVR", "OneClassSVM"]
LINEAR = ["LinearSVC"] * 2 + ["LogisticRegression"] * 2
_ENOUGH = 10  # times our time, after which the peer is stopped
_CLOSE = 1e-3


class Result(NamedTuple):
    ratio: float
    """scikit-learn's time over ours."""
    seconds: float
    converged: bool
    lead: float
    """The share by which our objective is better. NaN if the peer was stopped."""
    title: str


def draw_data(random: np.random.Generator, machine: str) -> tuple[Any, Any, str]:
    def spread(low: float, high: float) -> int:
        return int(np.exp(random.uniform(np.log(low), np.log(high))))

    rows = spread(50, 30_000 if machine in LINEAR else 5000)
    form = random.choice(["standard"] * 3 + ["unscaled", "sparse"])
    if form == "sparse":
        features = spread(100, 20_000)
        density = min(0.1, spread(5, 100) / features)
        X = sp.random(rows, features, density, "csr", random_state=random)
        X.data = np.ones(X.nnz) if random.random() < 0.5 else X.data
    else:
        features = spread(2, 300)
        X = random.normal(size=(rows, features)) + random.normal(size=(rows, 1)) * random.random()
    noise, classes = (
        random.choice([0, 0.05, 0.2]),
        min(random.choice([2, 2, 3, 10, 30]), rows // 15),
    )
    if machine in ("SVR", "NuSVR", "OneClassSVM"):
        signal, classes = X @ random.normal(size=(features, 2)), 0
        signal /= signal.std(axis=0)
        y = signal[:, 0] + np.sin(2 * signal[:, 1]) + 3 * noise * random.normal(size=rows)
    else:
        view = X @ random.normal(size=(features, 6))
        y = pairwise_distances_argmin(view, view[: 3 * classes]) % classes
        y = np.where(random.random(rows) < noise, random.integers(classes, size=rows), y)
        y[:classes] = range(classes)
    if form == "unscaled":
        X = (X + 3 * random.random(features)) * 10 ** random.uniform(-1, 2, features)
    return X, y, f"{rows} × {features} {form}, {classes} classes, noise {noise}"


def draw(seed: int) -> tuple[str, dict[str, Any], Any, Any, str]:
    random = np.random.default_rng(seed)
    machine = str(random.choice(KERNEL + LINEAR))
    X, y, title = draw_data(random, machine)
    settings: dict[str, Any] = {}
    if machine not in ("NuSVC", "OneClassSVM"):
        settings["C"] = float(f"{10 ** random.uniform(-2, 4):.1g}")
    if machine in LINEAR:
        if random.random() < 0.25:
            lasso = {"l1_ratio": 1, "solver": "saga"}
            settings |= {"penalty": "l1"} if machine == "LinearSVC" else lasso
        elif machine == "LinearSVC":
            settings["loss"] = str(random.choice(["hinge", "squared_hinge"]))
        return machine, settings, X, y, title
    settings["kernel"] = str(random.choice(["rbf"] * 4 + ["poly", "linear"]))
    square = (X.multiply(X) if sp.issparse(X) else X * X).mean() - X.mean() ** 2
    settings["gamma"] = float(f"{10 ** random.uniform(-2, 1) / square / X.shape[1]:.1g}")
    if settings["kernel"] == "poly":
        settings |= {"degree": int(random.integers(2, 5)), "coef0": float(random.integers(2))}
    if machine.startswith(("Nu", "One")):
        counts = np.bincount(y) if machine == "NuSVC" else np.ones(1)
        most = 2 * counts.min() / (counts.min() + counts.max())
        settings["nu"] = float(f"{0.9 * most * 10 ** random.uniform(-1.5, 0):.2g}")
    elif machine == "SVR":
        settings["epsilon"] = 0.1
    return machine, settings, X, y, title


def timed_fit(model: Any, X: Any, y: Any) -> tuple[Any, float]:
    """The best of up to five fits, stopping once they have taken a fifth of a second."""
    seconds: list[float] = []
    while sum(seconds) < 0.2 and len(seconds) < 5:
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            model.fit(X, y)
        seconds.append(time.perf_counter() - start)
    return model, min(seconds)


def merit(machine: str, settings: dict[str, Any], X: Any, y: Any, model: Any) -> float:
    """The dual objective of a kernel machine, or minus the primal of a linear one."""
    if machine in KERNEL:
        c = model.dual_coef_.toarray() if sp.issparse(model.dual_coef_) else model.dual_coef_
        return dual_objective(Case(Data, settings, machine), Data(X, y, X, y), model.support_, c)
    scores, weights = X @ model.coef_.T + model.intercept_, model.coef_
    own = (y[:, np.newaxis] == model.classes_)[:, -scores.shape[1] :]
    if machine == "LinearSVC":
        weights, power = np.c_[weights, model.intercept_], 1 + (settings.get("loss") != "hinge")
        losses = np.maximum(1 - np.where(own, scores, -scores), 0) ** power
    elif scores.shape[1] == 1:
        losses = np.logaddexp(0, np.where(own, -scores, scores))
    else:
        losses = logsumexp(scores, axis=1) - scores[own]
    is_lasso = "penalty" in settings or "l1_ratio" in settings
    penalty = np.abs(weights).sum() if is_lasso else np.square(weights).sum() / 2
    return -float(penalty + settings["C"] * losses.sum())


class Peer:
    """Fits in another process, which can be stopped."""

    def __init__(self) -> None:
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(
            ["sklearn.svm", "sklearn.linear_model", "benchmarks.cases"]
        )
        self._pool = self._context.Pool(1)

    def fit(self, model: Any, X: Any, y: Any, limit: float) -> tuple[Any, float]:
        self._pool.apply(time.time)  # It has started.
        try:
            return self._pool.apply_async(timed_fit, (model, X, y)).get(limit + 0.3)
        except multiprocessing.TimeoutError:
            self._pool.terminate()
            self._pool = self._context.Pool(1)
            return None, limit


def compare(seed: int, peer: Peer, longest: float) -> Result:
    machine, settings, X, y, title = draw(seed)
    own = {name: value for name, value in settings.items() if name != "solver"}
    ours = getattr(maxmargin, machine)(**own)
    with warnings.catch_warnings(action="ignore"):  # This compiles, and finds the hopeless.
        start = time.perf_counter()
        ours.set_params(max_time=longest).fit(X, y)
    seconds = min(time.perf_counter() - start, longest)
    if seconds < longest or ours.converged_:
        trial, (ours, seconds) = seconds, timed_fit(ours.set_params(max_time=None), X, y)
        if seconds > 10 * trial:  # Without a limit it took another way, and compiled that.
            ours, seconds = timed_fit(ours, X, y)
    model = getattr(linear_model if machine == "LogisticRegression" else svm, machine)(**settings)
    lead, limit = np.nan, min(_ENOUGH * seconds, max(longest, 1.2 * seconds))
    try:
        theirs, other = peer.fit(model, X, y, limit)
    except ValueError:  # Its coefficients are not finite.
        theirs, other = None, limit
    if theirs is not None:
        mine, yours = (merit(machine, settings, X, y, each) for each in (ours, theirs))
        lead = (mine - yours) / max(abs(mine), abs(yours), 1e-300)
    spelled = ", ".join(f"{name}={value}" for name, value in own.items())
    title = f"{seed} | {machine}({spelled}) | {title}"
    return Result(other / seconds, seconds, bool(ours.converged_), lead, title)


def report(title: str, results: list[Result], most: int) -> None:
    print(f"\n{title}: {len(results)}\n")
    if results:
        print(
            "| Ratio | Ours, s | Converged | Our lead | Seed | Model | Data |\n" + "|---" * 7 + "|"
        )
    for each in sorted(results)[:most]:
        cells = f"{each.ratio:.2f} | {each.seconds:.3f} | {each.converged} | {each.lead:+.0e}"
        print(f"| {cells} | {each.title} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs=2, type=int, default=[0, 300], metavar=("FIRST", "END"))
    parser.add_argument("--longest", type=float, default=10, help="seconds of any one fit")
    parser.add_argument("--listed", type=int, default=20, help="rows of each table")
    parser.add_argument("--models", nargs="+", default=KERNEL + LINEAR)
    options, peer = parser.parse_args(), Peer()
    seeds = [seed for seed in range(*options.seeds) if draw(seed)[0] in options.models]
    results = [compare(seed, peer, options.longest) for seed in seeds]
    solved = [each for each in results if each.converged and not each.lead > _CLOSE]
    for title, part in {
        "We converge, and scikit-learn is as good or is stopped": solved,
        "scikit-learn ends with a worse objective": [
            each for each in results if each.lead > _CLOSE
        ],
        "Our objective is the worse": [each for each in results if each.lead < -_CLOSE],
        "We do not converge": [each for each in results if not each.converged],
    }.items():
        report(title, part, options.listed)
    edges = [0, 0.5, 0.9, 2, 5, np.inf]
    counts = np.histogram([each.ratio for each in solved], edges)[0]
    print("\n| Ratio from | " + " | ".join(map(str, edges[:-1])) + " |\n" + "|--:" * 6 + "|")
    print("| Fits in the first table | " + " | ".join(map(str, counts)) + " |")


if __name__ == "__main__":
    main()
