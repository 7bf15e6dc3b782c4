"""For each kind of model, the sections on how it does on the file."""

from typing import NamedTuple

import numpy as np

from maxmargin._core.rows import Indices, normal_matrix
from maxmargin.analysis.bounds import support_among
from maxmargin.cli.predicted import label_text
from maxmargin.cli.reporting import blocks, charts, classes
from maxmargin.cli.reporting.blocks import Block, Section, Tiles, amount, counted, share
from maxmargin.cli.reporting.case import Case
from maxmargin.cli.reporting.margins import Study
from maxmargin.io.data.labels import label_sets
from maxmargin.plot.regression import REGRESSORS, half_width
from maxmargin.ranking.metrics import count_swaps

_NO_LABELS = "The file has no labels, so there is nothing to score. In a table, --label names them."


class Results(NamedTuple):
    sections: list[Section]
    is_training: bool = False
    """Whether the rows are known to be those that trained the model."""


def results_of(case: Case) -> Results:
    machine = case.fit.settings.kind.name
    if machine == "oneclass":
        return _novelty(case)
    if machine == "multilabel":
        return _label_sets(case)
    if machine in (*REGRESSORS, "rank"):
        if not len(case.labelled) or case.y.dtype.kind == "U":
            chart = charts.of_values(case.predictions, "prediction")
            return Results([Section("Predictions", [case.summary or _NO_LABELS, chart])])
        return _ranking(case) if machine == "rank" else _regression(case)
    codes = classes.codes_of(case)
    if (codes == len(case.model.classes)).all():
        text = _NO_LABELS
        if len(codes):
            text = f"No label is a class of the model. {classes.unseen_note(case, codes)}"
        return Results([Section("Predictions", [text, *classes.predicted(case)])])
    if machine == "sequence":
        return Results([*classes.scores(case, codes), _sequences(case, codes)])
    study = Study(case, codes)
    return Results(classes.scores(case, codes) + study.sections(), study.is_training)


def _regression(case: Case) -> Results:
    rows = case.labelled
    labels, predictions = case.y[rows].astype(np.float64), case.predictions[rows]
    residuals = labels - predictions
    sizes, support = np.abs(residuals), support_among(case.fit, normal_matrix(case.X[rows]))
    epsilon = half_width(case.fit, residuals, support)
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
        case.unit.capitalize(): case.places(rows[top]),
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


def _novelty(case: Case) -> Results:
    values = case.model.expansion.values(case.X, case.fit.settings.n_jobs).ravel()
    top = blocks.worst(-values)
    columns = {
        case.unit.capitalize(): case.places(top),
        "Decision value": [amount(value) for value in values[top]],
    }
    text = "A row is an outlier if its decision value is negative. Labels play no part."
    sections = [
        Section("Outliers", [text, charts.of_novelty(values)]),
        _to_check("These rows are the least like the training rows.", columns),
    ]
    return Results(sections, support_among(case.fit, case.X) is not None)


def _ranking(case: Case) -> Results:
    rows = case.labelled
    qid = np.zeros(len(rows), int) if case.qid is None else case.qid[rows]
    swaps = count_swaps(case.y[rows], case.predictions[rows], qid)
    queries, firsts = np.unique(qid, return_index=True)
    tiles = {
        "queries": f"{len(queries):,}",
        "pairs of unequal grades": f"{swaps.pairs.sum():,}",
        "pairs in the wrong order": f"{swaps.swapped.sum():,}",
    }
    sections = [Section("Scores", [Tiles(tiles)])]
    if case.qid is not None:
        top = blocks.worst(swaps.swapped)
        columns = {
            f"First {case.unit}": case.places(rows[firsts[top]]),
            "Query": classes.names_of(queries[top]),
            "Pairs": [f"{swaps.pairs[k]:,}" for k in top],
            "Wrong": [f"{swaps.swapped[k]:,}" for k in top],
        }
        text = "These queries have the most pairs in the wrong order."
        sections.append(_to_check(text, columns, (0, 1)))
    return Results(sections)


def _sequences(case: Case, codes: Indices) -> Section:
    rows = case.labelled
    names, firsts, owners = np.unique(case.qid[rows], return_index=True, return_inverse=True)
    errors = np.bincount(owners[codes != classes.guesses_of(case)[rows]], minlength=len(names))
    top = blocks.worst(errors)
    columns = {
        f"First {case.unit}": case.places(rows[firsts[top]]),
        "Sequence": classes.names_of(names[top]),
        "Rows": [f"{size:,}" for size in np.bincount(owners)[top]],
        "Wrong": [f"{size:,}" for size in errors[top]],
    }
    text = (
        f"Of {counted(len(names), 'sequence')}, {share(np.mean(errors == 0))} are right "
        "throughout. These have the most wrong rows."
    )
    return _to_check(text, columns, (0, 1))


def _label_sets(case: Case) -> Results:
    if not case.summary:
        sizes = case.predictions.sum(axis=0)
        top = blocks.worst(sizes)
        columns = {"Label": [str(k) for k in top], "Rows": [f"{sizes[k]:,}" for k in top]}
        text = "The file has no sets of labels to score. These are the commonest predictions."
        return Results([Section("Predictions", [text, blocks.table(columns)])])
    both = label_sets(case.source), case.predictions
    width = max(A.shape[1] for A in both)
    actual, named = (np.pad(A != 0, ((0, 0), (0, width - A.shape[1]))) for A in both)
    counts = (A.sum(axis=0) for A in (actual, named, actual & named))
    top = blocks.worst((actual != named).sum(axis=1))
    columns = {
        case.unit.capitalize(): case.places(top),
        "Labels": [blocks.clipped(label_text(row) or "none") for row in actual[top].tolist()],
        "Prediction": [blocks.clipped(label_text(row) or "none") for row in named[top].tolist()],
    }
    scores = Section("Scores", classes.by_class("Label", list(map(str, range(width))), *counts))
    text = "These rows differ from their predictions in the most labels."
    return Results([scores, _to_check(text, columns, (0, 1, 2))])


def _to_check(text: str, columns: dict[str, list[str]], words: tuple[int, ...] = (0,)) -> Section:
    table = blocks.table(columns, words)
    found: list[Block] = [text, table] if table.rows else ["No row stands out."]
    return Section("Rows to check", found)
