"""How well predictions match the labels of a file, in one line."""

from typing import Any

import numpy as np

from maxmargin.ranking.metrics import count_swaps, ndcg, pairwise_accuracy


def of_outliers(predictions: Any) -> str:
    found = np.sum(predictions < 0)
    return f"Outliers: {found / len(predictions):.4%} ({found}/{len(predictions)})"


def of_values(predictions: Any, labels: Any, is_regression: bool) -> str:
    if labels.dtype.kind == "U":
        if predictions.dtype.kind in "iuf":
            return "No score: the model predicts numbers, and the file's labels are text."
        correct = int(np.sum(predictions.astype(str) == labels))
    elif is_regression:
        error, variance = np.mean(np.square(predictions - labels)), labels.var()
        return f"Mean squared error: {error:.6g}" + (
            f", R2: {1 - error / variance:.6g}" if variance else ""
        )
    else:
        try:
            correct = int(np.sum(predictions.astype(float) == labels))
        except ValueError:
            return "No accuracy: the model's classes are text, and the file's labels are numbers."
    return f"Accuracy: {correct / len(labels):.4%} ({correct}/{len(labels)})"


def of_ranking(scores: Any, grades: Any, qid: Any) -> str:
    if not count_swaps(grades, scores, qid).pairs.any():
        return "No score: no query has two grades."
    line = f"Pairwise accuracy: {pairwise_accuracy(grades, scores, qid):.4%}"
    return line if grades.min() < 0 else f"{line}, NDCG@10: {ndcg(grades, scores, qid, 10):.4f}"


def of_sets(predictions: Any, Y: Any) -> str:
    """A label that only one of them knows is absent from the other."""
    width = max(predictions.shape[1], Y.shape[1])
    first, second = (np.pad(A, ((0, 0), (0, width - A.shape[1]))) for A in (predictions, Y))
    exact = int((first == second).all(axis=1).sum())
    return (
        f"Accuracy: {exact / len(Y):.4%} ({exact}/{len(Y)}) of whole sets, "
        f"{np.mean(first == second):.4%} of labels"
    )
