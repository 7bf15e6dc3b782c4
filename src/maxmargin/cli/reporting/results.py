"""For each task, the sections on how a model does on the file. `Handler.report` names them."""

from typing import NamedTuple

import numpy as np

from maxmargin._core.rows import Indices, normal_matrix
from maxmargin.analysis.bounds import support_among
from maxmargin.cli.reporting import blocks, charts, classes
from maxmargin.cli.reporting.blocks import Block, Section, Tiles, amount, counted, share
from maxmargin.cli.reporting.margins import MarginAnalysis
from maxmargin.cli.tasks import Evaluation, at_one_width
from maxmargin.io.data.labels import label_sets
from maxmargin.io.data.spelling import label_text
from maxmargin.plot.regression import half_width
from maxmargin.ranking.metrics import count_swaps

_NO_LABELS = "The file has no labels, so there is nothing to score. In a table, --label names them."


class Results(NamedTuple):
    sections: list[Section]
    is_training: bool = False
    """Whether the rows are known to be those that trained the model."""


def of_classification(evaluation: Evaluation) -> Results:
    codes = classes.codes_of(evaluation)
    if unscored := _without_known_classes(evaluation, codes):
        return unscored
    analysis = MarginAnalysis(evaluation, codes)
    return Results(classes.scores(evaluation, codes) + analysis.sections(), analysis.is_training)


def of_regression(evaluation: Evaluation) -> Results:
    if unscored := _without_numbers(evaluation):
        return unscored
    rows = evaluation.labelled
    labels, predictions = evaluation.y[rows].astype(np.float64), evaluation.predictions[rows]
    residuals = labels - predictions
    sizes = np.abs(residuals)
    support = support_among(evaluation.fit, normal_matrix(evaluation.X[rows]))
    epsilon = half_width(evaluation.fit, residuals, support)
    tiles = {
        "root mean squared error": amount(np.sqrt(np.mean(residuals**2))),
        "mean absolute error": amount(sizes.mean()),
        "median absolute error": amount(float(np.median(sizes))),
        "standard deviation of the labels": amount(labels.std()),
    }
    text = (
        "A residual is the label less the prediction. A level, even band about 0 is good; a curve "
        "or a funnel shows what the model misses. The mean residual is "
        f"{amount(residuals.mean())}."
    )
    if epsilon:
        text += (
            f" The tube of ±{amount(epsilon)}, where errors cost nothing, holds "
            f"{share(np.mean(sizes <= epsilon))} of the rows."
        )
    figures = [
        charts.of_residuals(predictions, residuals, epsilon),
        charts.of_values(residuals, "residual"),
    ]
    top = blocks.worst(sizes)
    columns = {
        evaluation.unit.capitalize(): evaluation.places(rows[top]),
        "Label": [amount(value) for value in labels[top]],
        "Prediction": [amount(value) for value in predictions[top]],
        "Residual": [amount(value) for value in residuals[top]],
    }
    doubts = "These rows have the largest residuals, so their labels are the likeliest to be wrong."
    sections = [
        Section("Scores", [Tiles(tiles)]),
        Section("Residuals", [text, *figures]),
        _to_check(doubts, columns),
    ]
    return Results(sections, support is not None)


def of_novelty(evaluation: Evaluation) -> Results:
    values = evaluation.model.expansion.values(evaluation.X, evaluation.fit.settings.n_jobs).ravel()
    top = blocks.worst(-values)
    columns = {
        evaluation.unit.capitalize(): evaluation.places(top),
        "Decision value": [amount(value) for value in values[top]],
    }
    text = "A row is an outlier if its decision value is negative. Labels play no part."
    sections = [
        Section("Outliers", [text, charts.of_novelty(values)]),
        _to_check("These rows are the least like the training rows.", columns),
    ]
    return Results(sections, support_among(evaluation.fit, evaluation.X) is not None)


def of_ranking(evaluation: Evaluation) -> Results:
    if unscored := _without_numbers(evaluation):
        return unscored
    rows = evaluation.labelled
    qid = np.zeros(len(rows), int) if evaluation.qid is None else evaluation.qid[rows]
    swaps = count_swaps(evaluation.y[rows], evaluation.predictions[rows], qid)
    queries, firsts = np.unique(qid, return_index=True)
    tiles = {
        "queries": f"{len(queries):,}",
        "pairs of unequal grades": f"{swaps.pairs.sum():,}",
        "pairs in the wrong order": f"{swaps.swapped.sum():,}",
    }
    sections = [Section("Scores", [Tiles(tiles)])]
    if evaluation.qid is not None:
        top = blocks.worst(swaps.swapped)
        columns = {
            f"First {evaluation.unit}": evaluation.places(rows[firsts[top]]),
            "Query": classes.names_of(queries[top]),
            "Pairs": [f"{swaps.pairs[k]:,}" for k in top],
            "Wrong": [f"{swaps.swapped[k]:,}" for k in top],
        }
        text = "These queries have the most pairs in the wrong order."
        sections.append(_to_check(text, columns, (0, 1)))
    return Results(sections)


def of_sequences(evaluation: Evaluation) -> Results:
    codes = classes.codes_of(evaluation)
    if unscored := _without_known_classes(evaluation, codes):
        return unscored
    rows = evaluation.labelled
    names, firsts, owners = np.unique(evaluation.qid[rows], return_index=True, return_inverse=True)
    is_wrong = codes != classes.predicted_codes(evaluation)[rows]
    errors = np.bincount(owners[is_wrong], minlength=len(names))
    top = blocks.worst(errors)
    columns = {
        f"First {evaluation.unit}": evaluation.places(rows[firsts[top]]),
        "Sequence": classes.names_of(names[top]),
        "Rows": [f"{size:,}" for size in np.bincount(owners)[top]],
        "Wrong": [f"{size:,}" for size in errors[top]],
    }
    text = (
        f"Of {counted(len(names), 'sequence')}, {share(np.mean(errors == 0))} are right "
        "throughout. These have the most wrong rows."
    )
    return Results([*classes.scores(evaluation, codes), _to_check(text, columns, (0, 1))])


def of_label_sets(evaluation: Evaluation) -> Results:
    if not evaluation.summary:
        sizes = evaluation.predictions.sum(axis=0)
        top = blocks.worst(sizes)
        columns = {"Label": [str(k) for k in top], "Rows": [f"{sizes[k]:,}" for k in top]}
        text = "The file has no sets of labels to score. These are the commonest predictions."
        return Results([Section("Predictions", [text, blocks.table(columns)])])
    actual, named = at_one_width(label_sets(evaluation.source) != 0, evaluation.predictions != 0)
    names = [str(label) for label in range(actual.shape[1])]
    counts = (A.sum(axis=0) for A in (actual, named, actual & named))
    top = blocks.worst((actual != named).sum(axis=1))
    columns = {
        evaluation.unit.capitalize(): evaluation.places(top),
        "Labels": [blocks.clipped(label_text(row) or "none") for row in actual[top].tolist()],
        "Prediction": [blocks.clipped(label_text(row) or "none") for row in named[top].tolist()],
    }
    scores = Section("Scores", classes.by_class("Label", names, *counts))
    text = "These rows differ from their predictions in the most labels."
    return Results([scores, _to_check(text, columns, (0, 1, 2))])


def _without_numbers(evaluation: Evaluation) -> Results | None:
    """The predictions alone, if the file has no numbers to compare them with."""
    if len(evaluation.labelled) and evaluation.y.dtype.kind != "U":
        return None
    chart = charts.of_values(evaluation.predictions, "prediction")
    return Results([Section("Predictions", [evaluation.summary or _NO_LABELS, chart])])


def _without_known_classes(evaluation: Evaluation, codes: Indices) -> Results | None:
    """The predictions alone, if no label of the file is a class of the model."""
    if (codes < len(evaluation.model.classes)).any():
        return None
    text = _NO_LABELS
    if len(codes):
        text = f"No label is a class of the model. {classes.unseen_note(evaluation, codes)}"
    return Results([Section("Predictions", [text, *classes.commonest_predictions(evaluation)])])


def _to_check(text: str, columns: dict[str, list[str]], words: tuple[int, ...] = (0,)) -> Section:
    table = blocks.table(columns, words)
    found: list[Block] = [text, table] if table.rows else ["No row stands out."]
    return Section("Rows to check", found)
