"""Fit and predict with maxmargin and its peers, and print a Markdown table.

python -m benchmarks.kernel DATA_FOLDER [--cases letter dna] [--repeats 5]
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import accuracy_score, r2_score

from benchmarks.cases import CASES, LADDER, Case, Data
from benchmarks.contender import CONTENDERS
from benchmarks.objective import dual_objective

Record = dict[str, Any]
Results = dict[str, dict[str, Record]]  # by case, then by contender
US, REFERENCE = "maxmargin", "scikit-learn"
DEFAULT_CASES = [title for title in CASES if title not in LADDER]
CACHE_MEGABYTES = 200  # the default `cache_size`


def run_once(name: str, job: Path, threads: int, limit: float) -> Record:
    result = job.with_suffix(".result")
    variables = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
    try:
        process = subprocess.run(
            [sys.executable, "-m", "benchmarks.contender", name, job, result],
            env=os.environ | dict.fromkeys(variables, str(threads)),
            cwd=Path(__file__).parents[1],
            capture_output=True,
            text=True,
            timeout=limit,
        )
    except subprocess.TimeoutExpired:
        return {"failure": f"over {limit:g} s"}
    if process.returncode:
        lines = process.stderr.strip().splitlines() or [f"exit status {process.returncode}"]
        return {"failure": lines[-1][:70]}
    return dict(pickle.loads(result.read_bytes()))


def megabytes(X: Any) -> float:
    parts = (X.data, X.indices, X.indptr) if sp.issparse(X) else (X,)
    return float(sum(part.nbytes for part in parts) / 2**20)


def score(case: Case, truth: Any, predictions: Any) -> float:
    """Accuracy, R², or the share of inliers."""
    if case.machine == "OneClassSVM":
        return float(np.mean(predictions > 0))
    return float((r2_score if "SVR" in case.machine else accuracy_score)(truth, predictions))


def summary(case: Case, data: Data, runs: list[Record]) -> Record:
    last = runs[-1]
    if "failure" in last:
        return last
    return {
        "fit": median(run["fit"] for run in runs),
        "predict": median(run["predict"] for run in runs),
        "memory": max(run["memory"] for run in runs),
        "allowed": 3 * (megabytes(data.X) + megabytes(data.X_test)) + CACHE_MEGABYTES + 100,
        "objective": dual_objective(case, data, last["support"], last["coefficients"]),
        "score": score(case, data.y_test, last["predictions"]),
    }


def run_case(title: str, options: argparse.Namespace) -> dict[str, Record]:
    case = CASES[title]
    data = case.load(options.data)
    runs: dict[str, list[Record]] = {name: [] for name in options.contenders}
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder) / "job"
        with job.open("wb") as file:
            pickle.dump((case.machine, case.settings, options.threads), file)
            pickle.dump((data.X, data.y, data.X_test), file, protocol=5)
        if US in runs:
            run_once(US, job, options.threads, options.limit)  # fills the compiled-code cache
        for _ in range(options.repeats):  # Interleaved, so that a noisy spell hits everyone.
            for name, done in runs.items():
                if done and done[-1].get("fit", np.inf) > options.repeat_under:
                    continue
                print(f"{title}: {name}", file=sys.stderr)
                limit = options.thundersvm_limit if name == "thundersvm" else options.limit
                done.append(run_once(name, job, options.threads, limit))
    return {name: summary(case, data, done) for name, done in runs.items()}


def table(results: Results) -> str:
    lines = [
        "| Case | Library | Fit, s | Predict, s | Peak, MB | Dual objective | Against scikit-learn"
        " | Score |",
        "|---|---|--:|--:|--:|--:|--:|--:|",
    ]
    for title, records in results.items():
        reference = records.get(REFERENCE, {}).get("objective")
        for name, r in records.items():
            if "failure" in r:
                lines.append(f"| {title} | {name} | {r['failure']} | | | | | |")
                continue
            memory = f"{r['memory']:.0f}" + (f" of {r['allowed']:.0f}" if name == US else "")
            against = f"{(r['objective'] - reference) / abs(reference):+.1e}" if reference else ""
            lines.append(
                f"| {title} | {name} | {r['fit']:.3f} | {r['predict']:.4f} | {memory} "
                f"| {r['objective']:.8g} | {against} "
                f"| {r['score']:.4f} |"
            )
    return "\n".join(lines)


def ratios(results: Results, peers: list[str]) -> str:
    """How many times as fast we are, over the cases that both sides finished."""
    lines = [
        "| Peer | Cases | Fit: geometric mean | Fit: least | Predict: geometric mean"
        " | Predict: least |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    for peer in peers:
        finished = {
            title: records
            for title, records in results.items()
            if "fit" in records.get(US, {}) and "fit" in records[peer]
        }
        if not finished:
            continue
        cells = [peer, str(len(finished))]
        for step in ("fit", "predict"):
            ratio = {title: r[peer][step] / r[US][step] for title, r in finished.items()}
            worst = min(ratio, key=ratio.__getitem__)
            cells += [f"{geometric_mean(ratio.values()):.1f}", f"{ratio[worst]:.1f} ({worst})"]
        lines.append("| " + " | ".join(cells) + " |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=DEFAULT_CASES)
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=2, help="processes for each library")
    parser.add_argument("--repeat-under", type=float, default=10, help="slower fits run once")
    parser.add_argument("--limit", type=float, default=300, help="seconds for one process")
    parser.add_argument("--thundersvm-limit", type=float, default=75, help="it is far slower")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    options = parser.parse_args()

    results: Results = {}
    for title in options.cases:
        try:
            results[title] = run_case(title, options)
        except FileNotFoundError as error:
            print(f"{title}: skipped, {error}", file=sys.stderr)
        if options.json:
            options.json.write_text(json.dumps(results, indent=1))
    if not results:
        sys.exit(f"No data set found in {options.data}: see docs/performance.md.")
    print(table(results), ratios(results, [n for n in options.contenders if n != US]), sep="\n\n")


if __name__ == "__main__":
    main()
