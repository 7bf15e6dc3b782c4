"""Handwritten words: a chain against single letters and a CRF. Then transduction on newsgroups.

python -m benchmarks.structured DATA_FOLDER
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cases import Data, news20
from benchmarks.timing import interleaved
from maxmargin import SVC, SequenceSVM, TransductiveSVC

GROUPS = {"baseball, hockey": (9, 10), "PC, Mac hardware": (3, 4), "medicine, space": (13, 14)}


def ocr(folder: Path, many: bool) -> Data:
    """Fold 1 against the other nine, or with `many` the other way round."""
    with np.load(folder / "ocr.npz") as file:
        cuts, chosen = file["lengths"].cumsum()[:-1], (file["fold"] == 1) != many
        parts = np.split(file["X"], cuts), np.split(file["y"], cuts)
    return Data(
        *([part[at] for at in np.flatnonzero(side)] for side in (chosen, ~chosen) for part in parts)
    )


def crf(data: Data, path: str) -> tuple[Any, Any]:
    """Functions that train python-crfsuite at its defaults, and score it. Loading is not timed."""
    import pycrfsuite

    def items(x: Any) -> list[list[str]]:
        return [["bias", *map(str, row.nonzero()[0])] for row in x]

    def score() -> float:
        tagger = pycrfsuite.Tagger()
        tagger.open(path)
        tags = np.concatenate([tagger.tag(items(x)) for x in data.X_test]).astype(int)
        return float(np.mean(tags == np.concatenate(data.y_test)))

    trainer = pycrfsuite.Trainer(verbose=False)
    for x, y in zip(data.X, data.y, strict=True):
        trainer.append(items(x), [*map(str, y)])
    return partial(trainer.train, path), score


def handwriting(folder: Path) -> None:
    print("| Folds | Model | Letters right | Fit, s |\n|---|---|--:|--:|")
    for many in (False, True):
        data = ocr(folder, many)
        models = {
            "Chain, C=0.1": SequenceSVM(0.1, tol=0.01),
            "The same on one thread": SequenceSVM(0.1, tol=0.01, n_jobs=1),
            "Chain, C=1": SequenceSVM(1, tol=0.01),
            "Single letters, C=0.1": SequenceSVM(0.1, tol=0.01, transitions=False),
        }
        with tempfile.TemporaryDirectory() as scratch:
            train, score = crf(data, f"{scratch}/model")
            seconds = interleaved(
                1 if many else 3, *(partial(m.fit, *data[:2]) for m in models.values()), train
            )
            scores = [*(model.score(*data[2:]) for model in models.values()), score()]
        for title, right, taken in zip([*models, "python-crfsuite"], scores, seconds, strict=True):
            print(f"| {9 if many else 1} | {title} | {right:.3f} | {taken:.2f} |", flush=True)


def newsgroups(folder: Path) -> None:
    print("\n| Groups | SVC | TransductiveSVC | Wins of 10 | Fit, s |\n|---|--:|--:|--:|--:|")
    everything = news20(folder)
    for title, pair in GROUPS.items():
        X, y = (part[np.isin(everything.y, pair)] for part in everything[:2])
        test = [part[np.isin(everything.y_test, pair)] for part in everything[2:]]
        results = []
        for seed in range(10):
            random = np.random.default_rng(seed)
            chosen = [random.choice(np.flatnonzero(y == label), 10, False) for label in pair]
            known = np.isin(np.arange(len(y)), chosen)
            plain, start = SVC(kernel="linear").fit(X[known], y[known]), time.perf_counter()
            ours = TransductiveSVC().fit(X[known], y[known], X[~known])
            results.append((time.perf_counter() - start, plain.score(*test), ours.score(*test)))
        seconds, before, after = np.array(results).T
        print(
            f"| {title} | {before.mean():.3f} | {after.mean():.3f} | {np.sum(after > before)} "
            f"| {np.median(seconds):.2f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    folder = parser.parse_args().data
    handwriting(folder)
    newsgroups(folder)


if __name__ == "__main__":
    main()
