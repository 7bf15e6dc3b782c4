"""Import, first fit and predict in a fresh environment with an empty cache, beside scikit-learn.

python -m benchmarks.startup dist/NAME.whl git+URL

Each argument is given to `pip install`, in an environment of its own.
"""

import argparse
import os
import subprocess
import tempfile
import time
import venv
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.timing import interleaved

DATA = """
import numpy as np, scipy.sparse as sp
X = np.random.default_rng(1).normal(size=({rows}, 30)).astype("{dtype}")
target = X[:, 0] + X[:, 1] * X[:, 2]
y = np.argsort(np.argsort(target)) * {classes} // len(X)
X = sp.csr_matrix(X * (abs(X) > 1.5)) if {is_sparse} else X
"""
SVM, LINEAR = "from sklearn.svm import *; ", "from sklearn.linear_model import *; "
GRID = SVM + "from sklearn.model_selection import GridSearchCV; "
USUAL = ["SVC()", "SVC(kernel='poly')", "SVR()", "SVR(kernel='poly')", "LinearSVC()"]
# Our model, and scikit-learn's nearest if it has another name.
OTHERS = {
    "NuSVC()": "",
    "NuSVR()": "",
    "OneClassSVM()": "",
    "SVC(kernel='linear')": "",
    "SVC(kernel='sigmoid')": "",
    "SVC(kernel='laplacian')": SVM + "model = SVC()",
    "SVC(probability=True)": "",
    "LinearSVR()": "",
    "LogisticRegression()": LINEAR + "model = LogisticRegression()",
    "LinearClassifier()": SVM + "model = LinearSVC(multi_class='crammer_singer')",
    "SVCCV([1, 10], [0.1])": GRID + "model = GridSearchCV(SVC(gamma=0.1), {'C': [1, 10]})",
    "SVRCV([1, 10], [0.1])": GRID + "model = GridSearchCV(SVR(gamma=0.1), {'C': [1, 10]})",
    "StructuredSVM(Multiclass())": SVM + "model = LinearSVC(multi_class='crammer_singer')",
    "RankSVM()": SVM + "model = LinearSVC()",
}
# Rows, classes, precision and sparsity: each pair of the last three occurs.
SHAPES = [(150, 3, "float64", False), (900, 2, "float32", False)]
SHAPES += [(700, 2, "float64", True), (400, 5, "float32", True)]


def run(command: list[str | Path], compiled: list[bool]) -> None:
    """In a new process, with an empty cache. Notes whether it had to compile."""
    env = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")}
    with tempfile.TemporaryDirectory() as cache:
        env["NUMBA_CACHE_DIR"] = cache
        subprocess.run(command, env=env, cwd=cache, check=True, capture_output=True)
        compiled.append(any(Path(cache).rglob("*.code")))


def jobs(models: list[str], folder: Path) -> list[tuple[str, str, str]]:
    """A title, our script and scikit-learn's."""
    found = []
    for model, (rows, classes, dtype, is_sparse) in product(models, SHAPES):
        data = DATA.format(rows=rows, classes=classes, dtype=dtype, is_sparse=is_sparse)
        use = f"\nmodel.fit(X, {'target' if 'SVR' in model else 'y'}).predict(X)"
        name = ", ".join(word for word in model.replace(")", "").split("(") if word.isalpha())
        ours = f"from maxmargin import {name}; model = {model}"
        theirs = OTHERS.get(model) or f"{SVM}model = {model}"
        found.append((model, data + ours + use, data + theirs + use))
    path = str(folder / "data.txt")
    ours = f"import maxmargin; maxmargin.SVC().fit(*maxmargin.load_data({path!r})[:2])"
    theirs = f"from sklearn.datasets import load_svmlight_file as f; X, y = f({path!r}); "
    return [*found, ("Reading a file", ours, f"{SVM}{theirs}SVC().fit(X.toarray(), y)")]


def measure(source: str, models: list[str], repeats: int, folder: Path) -> None:
    venv.create(folder / "env", with_pip=True)
    python, start = folder / "env" / "bin" / "python", time.perf_counter()
    subprocess.run([python, "-m", "pip", "install", "-q", "--no-cache-dir", source], check=True)
    print(f"\n{source} installs in {time.perf_counter() - start:.0f} s.\n")
    lines = (f"{k % 3} 1:{k % 3 + k % 7 / 5} 2:{k % 5}\n" for k in range(150))
    (folder / "data.txt").write_text("".join(lines))

    rows: dict[str, list[tuple[float, float, float]]] = {}
    compiled: dict[str, list[bool]] = {}
    for title, *scripts in jobs(models, folder):
        notes = compiled.setdefault(title, [])
        actions = [partial(run, [python, "-c", script], notes) for script in scripts]
        ours, theirs = interleaved(repeats, *actions, summary=min)
        rows.setdefault(title, []).append((ours - theirs, ours, theirs))
    print("| Model | Ours, s | scikit-learn, s | Difference | Compiles |\n|---|--:|--:|--:|---|")
    for title, own in rows.items():
        difference, ours, theirs = max(own)
        verdict = "yes" if any(compiled[title]) else "no"
        print(f"| `{title}` | {ours:.2f} | {theirs:.2f} | {difference:+.2f} | {verdict} |")

    program, data, model = python.with_name("maxmargin"), folder / "data.txt", folder / "model.mm"
    commands = [program, "train", data, "-o", model], [program, "predict", model, data]
    actions = [partial(run, each, []) for each in (*commands, [python, "-c", "import numpy"])]
    train, predict, least = interleaved(9, *actions)
    print(f"\ntrain takes {train:.2f} s, predict {predict:.2f}, and importing NumPy {least:.2f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", help="wheels, folders or git URLs")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--usual", action="store_true", help="only SVC, SVR and LinearSVC")
    parser.add_argument("--models", nargs="+", choices=[*USUAL, *OTHERS], help="only these")
    options = parser.parse_args()
    for source in options.sources:
        with tempfile.TemporaryDirectory() as folder:
            models = options.models or (USUAL if options.usual else [*USUAL, *OTHERS])
            measure(source, models, options.repeats, Path(folder))


if __name__ == "__main__":
    main()
