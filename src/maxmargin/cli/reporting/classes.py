"""The scores and the confusion matrix of a model that gives each row a class."""

from typing import Any

import numpy as np

from maxmargin._core.rows import Indices
from maxmargin.cli.reporting import blocks
from maxmargin.cli.reporting.blocks import Block, Confusion, Section, Tiles, clipped, share
from maxmargin.cli.tasks import Evaluation, like_labels
from maxmargin.io.data.spelling import label_text

_MOST_CLASSES = 30


def names_of(classes: Any) -> list[str]:
    return [clipped(label_text(label)) for label in classes.tolist()]


def codes_of(evaluation: Evaluation) -> Indices:
    """For each labelled row, the place of its class; one past the last if the model lacks it."""
    classes = evaluation.model.classes
    labels, inverse = np.unique(evaluation.y[evaluation.labelled], return_inverse=True)
    places = {key: place for place, key in enumerate(like_labels(classes, labels).tolist())}
    return np.array([places.get(label, len(classes)) for label in labels.tolist()], int)[inverse]


def predicted_codes(evaluation: Evaluation) -> Indices:
    classes = evaluation.model.classes
    order = np.argsort(classes)
    return np.asarray(order[np.searchsorted(classes, evaluation.predictions, sorter=order)])


def scores(evaluation: Evaluation, codes: Indices) -> list[Section]:
    names = names_of(evaluation.model.classes)
    predicted = predicted_codes(evaluation)[evaluation.labelled]
    count = len(names)
    actual = np.bincount(codes, minlength=count + 1)[:count]
    hits = np.bincount(codes[codes == predicted], minlength=count)
    recalls = hits[actual > 0] / actual[actual > 0]
    tiles = {
        "accuracy": share(hits.sum(), len(codes)),
        "rows wrong": f"{len(codes) - hits.sum():,}",
        "mean recall of the classes": share(recalls.sum(), len(recalls)),
        "accuracy of always naming the commonest class": share(actual.max(), len(codes)),
    }
    found: list[Block] = [Tiles(tiles)]
    if (codes == count).any():
        found.append(unseen_note(evaluation, codes) + " They count as wrong.")
    found += by_class("Class", names, actual, np.bincount(predicted, minlength=count), hits)
    confusion = _confusion(names, codes, predicted)
    return [Section("Scores", found), Section("Confusion matrix", confusion)]


def unseen_note(evaluation: Evaluation, codes: Indices) -> str:
    rows = evaluation.labelled[codes == len(evaluation.model.classes)]
    return (
        f"The model never saw the label of {blocks.counted(len(rows), 'row')}, the first at "
        f"{evaluation.unit} {evaluation.places(rows[:1])[0]}: "
        f"{blocks.listed([label_text(label) for label in np.unique(evaluation.y[rows]).tolist()])}."
    )


def by_class(title: str, names: list[str], actual: Any, named: Any, hits: Any) -> list[Block]:
    """From how many rows have each class, are given it, and both."""
    text = (
        f"Recall is the share of a {title.lower()}'s rows that the model finds. Precision is the "
        "share of its predictions that are right, and F1 is the harmonic mean of the two."
    )
    shown: Any = range(len(names))
    if len(names) > _MOST_CLASSES:
        shown = np.argsort(2 * hits - actual - named, kind="stable")[: blocks.MOST_LISTED]
        text += f" These are the {len(shown)} of {len(names):,} with the most errors."
    columns = {
        title: [names[k] for k in shown],
        "Rows": [f"{actual[k]:,}" for k in shown],
        "Recall": [share(hits[k], actual[k]) for k in shown],
        "Precision": [share(hits[k], named[k]) for k in shown],
        "F1": [share(2 * hits[k], actual[k] + named[k]) for k in shown],
    }
    return [text, blocks.table(columns)]


def _confusion(names: list[str], codes: Indices, predicted: Indices) -> list[Block]:
    count = len(names)
    titles = names + ["(never seen)"] * bool((codes == count).any())
    cells, wrong = codes * count + predicted, codes != predicted
    if count <= _MOST_CLASSES:
        counts = np.bincount(cells, minlength=len(titles) * count).reshape(-1, count).tolist()
        text = "Each row is a label in the file, and each column a prediction."
        if sum(map(len, names)) > max(36, 3 * count):  # Such headings would not fit side by side.
            titles[:count] = [f"{k + 1}. {name}" for k, name in enumerate(names)]
            names = [f"{k + 1}." for k in range(count)]
        return [text, Confusion(names, titles, counts)]
    if not wrong.any():
        return ["No class is taken for another."]
    pairs, sizes = np.unique(cells[wrong], return_counts=True)
    top = blocks.worst(sizes)
    columns = {
        "Label": [titles[pair // count] for pair in pairs[top]],
        "Prediction": [names[pair % count] for pair in pairs[top]],
        "Rows": [f"{size:,}" for size in sizes[top]],
    }
    text = f"A matrix of {count:,} classes is too large to read. These are its commonest errors."
    return [text, blocks.table(columns, (0, 1))]


def commonest_predictions(evaluation: Evaluation) -> list[Block]:
    """For rows without labels."""
    names = names_of(evaluation.model.classes)
    sizes = np.bincount(predicted_codes(evaluation), minlength=len(names))
    top = blocks.worst(sizes)
    columns = {
        "Prediction": [names[k] for k in top],
        "Rows": [f"{sizes[k]:,}" for k in top],
        "Share": [share(sizes[k], sizes.sum()) for k in top],
    }
    return ["These are the commonest predictions.", blocks.table(columns)]
