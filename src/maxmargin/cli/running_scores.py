"""The scores of predictions that come part by part, from sums that take constant memory."""

import numpy as np

from maxmargin._core.fit import Fit
from maxmargin._core.registry import Task
from maxmargin.cli.tasks import Evaluation, like_labels, regression_line, share_of
from maxmargin.io.data.sparse_text import quoted
from maxmargin.io.data.spelling import label_text


class RunningScore:
    """This one is for a task that is not scored row by row, and so gets the file as one part."""

    takes_parts = False

    def __init__(self, fit: Fit) -> None:
        self._line = ""

    def add(self, part: Evaluation) -> None:
        self._line = part.summary

    def summary(self) -> str:
        return self._line


class _Classes(RunningScore):
    takes_parts = True

    def __init__(self, fit: Fit) -> None:
        self._classes, self._rows = fit.model.classes, 0
        self._counts = np.zeros((3, len(self._classes)), np.int64)
        """Of each class: its rows, its predictions, and those of them that are right."""

    def add(self, part: Evaluation) -> None:
        labels = part.y[part.labelled]
        places = {own: k for k, own in enumerate(like_labels(self._classes, labels).tolist())}
        size = len(self._classes)  # It also stands for a label that the model lacks.
        actual, named = (
            np.array([places.get(value, size) for value in values.tolist()], np.int64)
            for values in (labels, like_labels(part.predictions[part.labelled], labels))
        )
        self._rows += len(labels)
        hits = named[named == actual]
        for counts, codes in zip(self._counts, (actual, named, hits), strict=True):
            counts += np.bincount(codes, minlength=size + 1)[:size]

    def summary(self) -> str:
        if not self._rows:
            return ""
        names = [quoted(label_text(label))[1:-1] for label in self._classes.tolist()]
        cells = [("class", "rows", "precision", "recall")] + [
            (name, str(rows), _ratio(hits, named), _ratio(hits, rows))
            for name, (rows, named, hits) in zip(names, self._counts.T.tolist(), strict=True)
        ]
        width = max(len(line[0]) for line in cells)
        lines = [f"{name:<{width}} {a:>9} {b:>9} {c:>9}" for name, a, b, c in cells]
        return "\n".join([f"Accuracy: {share_of(self._counts[2].sum(), self._rows)}", *lines])


class _Errors(RunningScore):
    takes_parts = True

    def __init__(self, fit: Fit) -> None:
        self._line, self._origin, self._sums = "", np.nan, np.zeros(4)

    def add(self, part: Evaluation) -> None:
        labels = part.y[part.labelled]
        if labels.dtype.kind == "U":
            self._line = part.summary
        elif len(labels):
            if np.isnan(self._origin):  # Sums about a value near the mean do not cancel.
                self._origin = labels.mean()
            errors, offsets = part.predictions[part.labelled] - labels, labels - self._origin
            self._sums += len(labels), errors @ errors, offsets.sum(), offsets @ offsets

    def summary(self) -> str:
        if self._line or not self._sums[0]:
            return self._line
        _, error, mean, square = self._sums / self._sums[0]
        return regression_line(error, square - mean**2)


class _Outliers(RunningScore):
    takes_parts = True

    def __init__(self, fit: Fit) -> None:
        self._outliers = self._rows = 0

    def add(self, part: Evaluation) -> None:
        self._outliers += int(np.count_nonzero(part.predictions < 0))
        self._rows += len(part.predictions)

    def summary(self) -> str:
        return f"Outliers: {share_of(self._outliers, self._rows)}"


class _Tags(_Classes):
    takes_parts = False


_BY_TASK: dict[Task, type[RunningScore]] = {
    Task.CLASSIFICATION: _Classes,
    Task.TRANSDUCTION: _Classes,
    Task.SEQUENCE: _Tags,
    Task.REGRESSION: _Errors,
    Task.NOVELTY: _Outliers,
}


def running_score(fit: Fit) -> RunningScore:
    return _BY_TASK.get(fit.settings.kind.task, RunningScore)(fit)


def _ratio(count: int, total: int) -> str:
    return f"{count / total:.2%}" if total else "-"
