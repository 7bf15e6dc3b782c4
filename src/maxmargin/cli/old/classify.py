"""svm_classify, svm_multiclass_classify, svm_hmm_classify and svm_rank_classify."""

from typing import Any

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin.cli.messages import warn
from maxmargin.cli.old.flags import Arguments
from maxmargin.cli.old.predict import Inputs, read_inputs
from maxmargin.io.data.labels import by_qid, qids_of
from maxmargin.io.models.svmlight import function_of
from maxmargin.io.streams import write_lines
from maxmargin.linear.model import LinearModel
from maxmargin.ranking.metrics import count_swaps

Result = tuple[Any, list[str]]
"""The lines of the output file, and of the report."""


def run(arguments: Arguments) -> None:
    data, path, output, *_ = *arguments.files, "svm_predictions"
    inputs = read_inputs(data, path, output, sequences=arguments.command == "svm_hmm_classify")
    lines, report = _CLASSIFIERS[arguments.command](inputs, path)
    write_lines(output, lines)
    if report and arguments.values["v"] > 0 and not np.isnan(inputs.y).any():
        print("\n".join(report))


def _svmlight(inputs: Inputs, path: str) -> Result:
    values, y = function_of(inputs.fit).values(inputs.X, None).ravel(), inputs.y
    lines = (f"{value:.8g}" for value in values.tolist())
    if not (np.abs(y) == 1).all():
        return lines, []
    right, found = np.sum((values > 0) == (y > 0)), np.sum((values > 0) & (y > 0))
    counts = f"{right} correct, {len(y) - right} incorrect, {len(y)} total"
    with np.errstate(invalid="ignore"):
        precision, recall = 100 * found / np.sum(values > 0), 100 * found / np.sum(y > 0)
    return lines, [
        f"Accuracy on test set: {100 * right / len(y):.2f}% ({counts})",
        f"Precision/recall on test set: {precision:.2f}%/{recall:.2f}%",
    ]


def _report(losses: Any) -> list[str]:
    wrong, total = np.count_nonzero(losses), len(losses)
    counts = f"{total - wrong} correct, {wrong} incorrect, {total} total"
    return [
        f"Average loss on test set: {losses.mean():.4f}",
        f"Zero/one-error on test set: {100 * wrong / total:.2f}% ({counts})",
    ]


def _multiclass(inputs: Inputs, path: str) -> Result:
    model = inputs.fit.model
    if type(model) is not LinearModel or model.classes is None or len(model.coef) < 2:
        raise InputError(f"{path} has no weights for each class. Use maxmargin predict.")
    labels = model.predict(inputs.X)
    lines = (
        " ".join([str(label), *(f"{score:f}" for score in scores)])
        for label, scores in zip(labels.tolist(), model.values(inputs.X).tolist(), strict=True)
    )
    return lines, _report(100.0 * (labels != inputs.y))


def _hmm(inputs: Inputs, path: str) -> Result:
    order, starts = by_qid(inputs.rows, qids_of(inputs.rows), warn)
    tags = inputs.fit.model.tag(inputs.X[order], starts, None)
    errors = np.add.reduceat(1.0 * (tags != inputs.y[order]), starts[:-1])
    report = [*_report(errors), f"Average loss per word: {errors.sum() / len(tags):.4f}"]
    return map(str, tags[np.argsort(order)].tolist()), report


def _rank(inputs: Inputs, path: str) -> Result:
    scores = function_of(inputs.fit).values(inputs.X, None).ravel()
    swapped, tied, pairs = count_swaps(np.nan_to_num(inputs.y), scores, qids_of(inputs.rows))
    shares = (swapped + tied) / np.maximum(pairs, 1)
    report = [
        *_report(shares),
        f"Total Num Swappedpairs  : {int((swapped + tied).sum()):6d}",
        f"Avg Swappedpairs Percent: {100 * shares.mean():6.2f}",
    ]
    return (f"{score:.8f}" for score in scores.tolist()), report


_CLASSIFIERS = {
    "svm_classify": _svmlight,
    "svm_multiclass_classify": _multiclass,
    "svm_hmm_classify": _hmm,
    "svm_rank_classify": _rank,
}
