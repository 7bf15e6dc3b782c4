"""All that differs from one `Task` to another, in the commands.

Each task has a subclass of `Handler`. It reads the labels of a training file, predicts the rows of
a test file, scores those predictions, and names the sections of their report.
"""

import sys
from argparse import Namespace
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.progress import progress
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats, Indices, Matrix, stacked
from maxmargin.cli.messages import layout_of, teller, warn
from maxmargin.io.data import read_any
from maxmargin.io.data.alignment import Aligned, Shape, align
from maxmargin.io.data.arrays import Arrays
from maxmargin.io.data.dataset import ColumnUse, Dataset, for_training
from maxmargin.io.data.labels import by_qid, label_sets, qids_of, weights_of
from maxmargin.io.data.preparation import Say
from maxmargin.io.data.sparse_text import Rows, joined, unfit_for_classes

_BATCH = 16_384  # rows between steps of the progress bar


class TrainingData(NamedTuple):
    """A training file, as a trainer takes it."""

    model: str
    """The name of the kind of model that it was read for."""
    X: Matrix
    y: Any
    weights: Floats | None
    shape: Shape
    extra: dict[str, Any]
    """Further arguments for the trainer."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A model, the rows of a file, and its predictions for them."""

    fit: Fit
    handler: "Handler"
    source: Any
    model: Any
    """It takes X, which may be wider than the training rows were."""
    X: Any
    y: Any
    labelled: Indices
    """The rows whose y counts."""
    qid: Any
    predictions: Any

    @cached_property
    def summary(self) -> str:
        """The score in one line, or "" if there is nothing to score."""
        return self.handler.summary(self)

    @property
    def unit(self) -> str:
        """What `places` counts."""
        return "row" if isinstance(self.source, Arrays) else getattr(self.source, "unit", "line")

    def places(self, rows: Indices) -> list[str]:
        """Where the file has these rows."""
        numbers = rows + 1 if isinstance(self.source, Arrays) else self.source.lines[rows]
        return [str(number) for number in numbers.tolist()]


class Handler:
    """The methods of each half are in the order in which a command calls them."""

    report: str
    """The function of `cli.reporting.results` that gives a report's sections."""
    uses_labels = True
    guesses_labels = False
    """Whether it also trains on rows that have no label."""
    has_classes = False
    """Whether each row's label is one class."""
    uses_qid = False

    def __init__(self, options: Namespace) -> None:
        self.options, self.tell = options, teller(options)

    # Training.

    def dataset(self, source: Any, use: ColumnUse) -> Dataset:
        """The features and the labels of a file."""
        return for_training(source, self.tell, use)

    def labels(self, data: Dataset) -> Any:
        """Checked, and of the type that the trainer takes."""
        return data.y

    def arranged(self, training: TrainingData, data: Dataset) -> TrainingData:
        """The scaled rows in the trainer's order, with any further arguments."""
        return training

    # Predicting.

    def for_alignment(self, source: Any) -> Any:
        """A test file, with at most one label a row."""
        return source

    def has_label(self, model: Any, data: Aligned) -> Any:
        return data.has_label

    def predict(self, model: Any, X: Matrix, source: Any, qid: Any, warn: Say) -> Any:
        return in_batches(model.predict, X, self.options)

    def unknown_labels(self, evaluation: Evaluation) -> list[Any]:
        """Those of the file that the model can never predict."""
        return []

    def summary(self, evaluation: Evaluation) -> str:
        if not len(rows := evaluation.labelled):
            return ""
        predictions, labels, qid = evaluation.predictions[rows], evaluation.y[rows], evaluation.qid
        if labels.dtype.kind == "U" and not self.has_classes:
            return "No score: the model predicts numbers, and the file's labels are text."
        return self.score(predictions, labels, None if qid is None else qid[rows])

    def score(self, predictions: Any, labels: Any, qid: Any) -> str:
        """Of the rows that have labels."""
        raise NotImplementedError


class Classification(Handler):
    report, has_classes = "of_classification", True

    def labels(self, data: Dataset) -> Any:
        if (y := _one_label_a_row(data)).dtype.kind == "U":
            return y
        if y.dtype.kind in "iu":
            return y.astype(np.int64) if y.max() < 2**63 else y
        wrong, fault = unfit_for_classes(y, "For regression, use --model svr or linearsvr.")
        if isinstance(data.source, Rows):
            data.source.refuse(wrong, fault)
        elif wrong.any():
            raise InputError(f"{data.source.name}: {fault}")
        return y.astype(np.int64)

    def unknown_labels(self, evaluation: Evaluation) -> list[Any]:
        labels = np.unique(evaluation.y[evaluation.labelled])
        known = set(like_labels(evaluation.model.classes, labels).tolist())
        return [label for label in labels.tolist() if label not in known]

    def score(self, predictions: Any, labels: Any, qid: Any) -> str:
        return f"Accuracy: {_share(like_labels(predictions, labels) == labels)}"


class Regression(Handler):
    report, noun = "of_regression", "regression"

    def labels(self, data: Dataset) -> Any:
        if (y := _one_label_a_row(data)).dtype.kind == "U":
            raise InputError(
                f"{data.source.name}: the label {str(y[0])!r} is text, and a {self.noun} needs "
                "numbers. Give --label."
            )
        return y

    def score(self, predictions: Any, labels: Any, qid: Any) -> str:
        return regression_line(np.mean(np.square(predictions - labels)), labels.var())


class Novelty(Handler):
    report, uses_labels = "of_novelty", False

    def labels(self, data: Dataset) -> None:
        return None

    def summary(self, evaluation: Evaluation) -> str:
        return f"Outliers: {_share(evaluation.predictions < 0)}"


class Transduction(Classification):
    """As in SVMlight, the label 0 marks an unlabelled row where the classes are -1 and +1."""

    guesses_labels = True

    def dataset(self, source: Any, use: ColumnUse) -> Dataset:
        options = self.options
        if options.unlabeled and isinstance(source, Rows):  # It may bring features of its own.
            more = read_any(options.unlabeled, layout_of(options))
            if not isinstance(more, Rows):
                raise InputError(f"{more.name} must be sparse text, as {source.name} is.")
            source = joined(source, more)
        data = super().dataset(source, use)
        X, y = data.X, data.y
        known = np.ones(len(y), bool) if data.has_label is None else data.has_label
        if not known.any():
            raise InputError(f"{data.source.name} has no row with a label.")
        if y.ndim == 1 and set(y[known].tolist()) == {-1, 0, 1}:
            self.tell("The classes are -1 and +1, so label 0 marks an unlabelled row.")
            known = known & (y != 0)
        if options.unlabeled and not isinstance(data.source, Rows):
            shape = Shape(X.shape[1], data.index_base, data.preparation)
            more = read_aligned(options.unlabeled, shape, options, np.unique(y[known])).X
            X = stacked([X, more])
            known, y = np.pad(known, (0, more.shape[0])), np.pad(y, (0, more.shape[0]))
        y = y if y.dtype.kind == "U" else np.where(known, y, 0)
        return data._replace(X=X, y=y, has_label=known)

    def arranged(self, training: TrainingData, data: Dataset) -> TrainingData:
        X, y, weights, known = training.X, training.y, training.weights, data.has_label
        own, others = (None, None) if weights is None else (weights[known], weights[~known])
        extra = {"unlabeled": X[~known], "unlabeled_weight": others}
        return training._replace(X=X[known], y=y[known], weights=own, extra=extra)

    def has_label(self, model: Any, data: Aligned) -> Any:
        is_signed = model.classes.tolist() == [-1, 1]
        zero = "0" if data.y.dtype.kind == "U" else 0
        return data.has_label & (data.y != zero) if is_signed else data.has_label


class Ranking(Regression):
    report, noun, uses_qid = "of_ranking", "ranking", True

    def arranged(self, training: TrainingData, data: Dataset) -> TrainingData:
        if (qid := qids_of(data.source, self.options.qid)) is None:
            self.tell("There is no qid, so all rows are one query.")
        return training._replace(extra={"qid": qid})

    def score(self, predictions: Any, labels: Any, qid: Any) -> str:
        from maxmargin.ranking.metrics import count_swaps, ndcg, pairwise_accuracy

        if not count_swaps(labels, predictions, qid).pairs.any():
            return "No score: no query has two grades."
        line = f"Pairwise accuracy: {pairwise_accuracy(labels, predictions, qid):.4%}"
        if labels.min() < 0:
            return line
        return f"{line}, NDCG@10: {ndcg(labels, predictions, qid, 10):.4f}"


class Tagging(Classification):
    report, uses_qid = "of_sequences", True

    def arranged(self, training: TrainingData, data: Dataset) -> TrainingData:
        order, starts = by_qid(data.source, qids_of(data.source, self.options.qid), warn)
        X, y, weights = training.X[order], training.y[order], weights_of(data.source, order, starts)
        return training._replace(X=X, y=y, weights=weights, extra={"starts": starts})

    def predict(self, model: Any, X: Matrix, source: Any, qid: Any, warn: Say) -> Any:
        order, starts = by_qid(source, qid, warn)
        return model.tag(X[order], starts, self.options.n_jobs)[np.argsort(order)]


class Multilabel(Handler):
    report = "of_label_sets"

    def dataset(self, source: Any, use: ColumnUse) -> Dataset:
        from maxmargin.structured.inputs import indicator_matrix

        data = super().dataset(source, use._replace(labelled=False))
        return data._replace(y=indicator_matrix(label_sets(source), data.X.shape[0]))

    def for_alignment(self, source: Any) -> Any:
        if isinstance(source, Rows):
            return source._replace(labels=source.labels[:0], counts=0 * source.counts)
        return source

    def unknown_labels(self, evaluation: Evaluation) -> list[Any]:
        if not _has_label_sets(evaluation.source):
            return []
        used = np.flatnonzero(label_sets(evaluation.source).any(axis=0))
        return list(used[used >= evaluation.predictions.shape[1]].tolist())

    def summary(self, evaluation: Evaluation) -> str:
        if not _has_label_sets(source := evaluation.source):
            return ""
        agree = np.equal(*at_one_width(evaluation.predictions, label_sets(source)))
        return f"Accuracy: {_share(agree.all(axis=1))} of whole sets, {agree.mean():.4%} of labels"


HANDLERS: dict[Task, type[Handler]] = {
    Task.CLASSIFICATION: Classification,
    Task.REGRESSION: Regression,
    Task.NOVELTY: Novelty,
    Task.TRANSDUCTION: Transduction,
    Task.RANKING: Ranking,
    Task.SEQUENCE: Tagging,
    Task.MULTILABEL: Multilabel,
}


def read_aligned(path: str, shape: Shape, options: Namespace, classes: Any) -> Aligned:
    """A further file of `train`, with the features of the first."""
    source = read_any(path, layout_of(options)._replace(sheet=None), shape.known, "test")
    return align(shape, source, warn, None, classes)


def in_batches(function: Any, X: Matrix, options: Namespace) -> Any:
    parts = []
    with progress("Predicting", shown=not options.quiet and sys.stderr.isatty()) as report:
        for at in range(0, X.shape[0], _BATCH):
            parts.append(function(X[at : at + _BATCH], options.n_jobs))
            report(min((at + _BATCH) / X.shape[0], 1), np.nan)
    return np.concatenate(parts)


def at_one_width(*indicators: Any) -> list[Any]:
    """Matrices of label sets. A label that only one of them knows is absent from the others."""
    width = max(Y.shape[1] for Y in indicators)
    return [np.pad(Y, ((0, 0), (0, width - Y.shape[1]))) for Y in indicators]


def like_labels(classes: Any, labels: Any) -> Any:
    """In a form to compare with the labels that `align` gives."""
    return classes.astype(str) if labels.dtype.kind == "U" else classes


def _has_label_sets(source: Any) -> bool:
    return bool(len(getattr(source, "labels", ())) or np.ndim(getattr(source, "y", 0)) == 2)


def _one_label_a_row(data: Dataset) -> Any:
    if data.y.ndim > 1:
        raise InputError(f"{data.source.name} has several labels a row. Use --model multilabel.")
    return data.y


def _share(is_counted: Any) -> str:
    return share_of(int(is_counted.sum()), len(is_counted))


def share_of(count: int, rows: int) -> str:
    return f"{count / rows:.4%} ({count}/{rows})"


def regression_line(error: float, variance: float) -> str:
    line = f"Mean squared error: {error:.6g}"
    return f"{line}, R2: {1 - error / variance:.6g}" if variance else line
