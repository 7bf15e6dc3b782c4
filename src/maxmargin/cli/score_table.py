"""maxmargin predict with --scores, --keep or --threshold. It takes the file part by part."""

import math
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats, Matrix
from maxmargin.cli.evaluation import evaluate_rows
from maxmargin.cli.messages import layout_of, teller, warn
from maxmargin.cli.running_scores import RunningScore, running_score
from maxmargin.cli.tasks import Evaluation, in_batches
from maxmargin.io.data.alignment import Shape
from maxmargin.io.data.formats import read_any, read_in_parts
from maxmargin.io.data.labels import Content
from maxmargin.io.data.notes import Say, Tally
from maxmargin.io.data.sparse_text import quoted, shortest
from maxmargin.io.data.spelling import csv_cell, csv_quoted, label_text
from maxmargin.io.data.table import AMOUNT, Table, readings
from maxmargin.io.streams import suffix, write_lines
from maxmargin.linear.model import LinearModel
from maxmargin.svm.multiclass import vote_scores

_SCORED = (Task.CLASSIFICATION, Task.TRANSDUCTION, Task.NOVELTY)
_NOT_CSV = (".xlsx", ".xls", ".ods", ".parquet", ".npz", ".json", ".jsonl", ".arff")


def write_in_parts(fit: Fit, options: Namespace, plain_lines: Any) -> None:
    """`plain_lines` makes the lines of a part, where no table is asked for."""
    path, tell, is_table = options.output or "-", teller(options), options.scores or options.keep
    _check(fit, options)
    score, tally = running_score(fit), Tally()
    parts = _parts(fit, options, score, tally.add)
    if is_table:
        lines = _table(parts, options, "\t" if suffix(path) in (".tsv", ".tab") else ",")
    else:
        lines = (line for part, _ in parts for line in plain_lines(part))
    write_lines(path, lines, packed=bool(is_table))
    for note in tally.notes:
        warn(note)
    if len(names := _class_names(fit)) == 2:
        tell(f"A score above {options.threshold or 0:g} predicts {quoted(names[1])}.")
    elif options.scores and not names:
        tell(f"A {fit.settings.kind.name} model has no score beside its prediction.")
    if summary := score.summary():
        tell(summary)


def _check(fit: Fit, options: Namespace) -> None:
    if (ending := suffix(options.output or "-")) in _NOT_CSV:
        raise InputError(f"predict writes CSV, and not {ending}. Give a name that ends in .csv.")
    if options.threshold is None:
        return
    if not math.isfinite(options.threshold):
        raise InputError("--threshold must be a finite number.")
    if len(names := _class_names(fit)) != 2:
        what = f"has {len(names)} classes" if names else f"is a {fit.settings.kind.name} model"
        raise InputError(f"--threshold is for two classes, and {options.model} {what}.")


def _classes(fit: Fit) -> Any:
    """Those that have decision values. A one-class model's are the outliers and the inliers."""
    if fit.settings.kind.task not in _SCORED:
        return np.empty(0)
    return getattr(fit.model, "classes", np.array([-1, 1]))


def _class_names(fit: Fit) -> list[str]:
    return list(map(label_text, _classes(fit).tolist()))


def _parts(
    fit: Fit, options: Namespace, score: RunningScore, note: Say
) -> Iterator[tuple[Evaluation, Floats]]:
    """Each with its decision values, as rows × outputs."""
    reading = options.data, layout_of(options), Shape.of(fit).known
    sources: Iterable[Content]
    sources = read_in_parts(*reading) if score.takes_parts else [read_any(*reading, "test")]
    silent, rows = Namespace(**vars(options) | {"quiet": True}), 0
    shows_count = options.output and not options.quiet and sys.stderr.isatty()
    for source in sources:
        _kept_places(source, options.keep)  # A wrong name should not wait for the predictions.
        part = evaluate_rows(fit, source, silent, note)
        values = np.empty((part.X.shape[0], 0))
        if len(classes := _classes(fit)):
            values = in_batches(partial(_decision_values, part.model), part.X, silent)
        if options.threshold is not None:
            part = replace(part, predictions=classes[1 * (values[:, 0] > options.threshold)])
        score.add(part)
        yield part, values
        rows += len(values)
        if shows_count:
            print(f"Predicted {rows:,} rows.", end="\r", file=sys.stderr, flush=True)
    if shows_count:
        print(file=sys.stderr)


def _decision_values(model: Any, X: Matrix, n_jobs: int | None) -> Any:
    """Those of the estimator's `decision_function`: one column for two classes, or one for each."""
    count = len(getattr(model, "classes", ()))
    if isinstance(model, LinearModel):
        values = model.values(X)
        return np.diff(values) if values.shape[1] == count == 2 else values
    if count > 2 and model.pairwise:
        return model.expansion.mapped(X, vote_scores, count, n_jobs)
    return model.expansion.values(X, n_jobs) * (-1 if count == 2 else 1)


def _table(
    parts: Iterator[tuple[Evaluation, Floats]], options: Namespace, separator: str
) -> Iterator[str]:
    for number, (part, values) in enumerate(parts):
        table, classes = part.source, _class_names(part.fit)
        places = _kept_places(table, options.keep)
        names = [*(table.names[place] for place in places), "prediction"]
        names += ["score"] if len(classes) == 2 else [f"score_{name}" for name in classes]
        if options.probability:
            names += [f"probability_{name}" for name in classes]
            values = np.hstack([values, part.model.probabilities(part.X, options.n_jobs)])
        if not number:
            name, count = Counter(names).most_common(1)[0]
            if count > 1:
                raise InputError(f"The output would have two columns named {quoted(name)}.")
            yield separator.join(map(csv_cell, names))
        columns = [map(_kept_cell, table.texts(place).tolist()) for place in places]
        columns.append(map(_predicted_cell, part.predictions.tolist()))
        columns += [map(shortest, column) for column in values.T.tolist()]
        yield from map(separator.join, zip(*columns, strict=True))


def _kept_places(source: Content, names: list[str]) -> list[int]:
    if isinstance(source, Table):
        return list(dict.fromkeys(map(source.find, names)))
    if names:
        raise InputError(f"{source.name} is not a table, so it has no columns to keep.")
    return []


def _kept_cell(text: str) -> str:
    """A negative number stays one, in any spelling."""
    if not text or text.isalnum():
        return text
    is_number = text[0] == "-" and (readings(text) or AMOUNT.fullmatch(text))
    return csv_quoted(text) if is_number else csv_cell(text)


def _predicted_cell(label: Any) -> str:
    if isinstance(label, str):
        return _kept_cell(label)
    return csv_quoted(label_text(label)) if isinstance(label, list) else label_text(label)
