"""maxmargin predict"""

import json
from argparse import Namespace
from collections.abc import Iterator

from maxmargin._core.errors import InputError
from maxmargin._core.parameters import check_n_jobs
from maxmargin.cli.evaluation import evaluate
from maxmargin.cli.messages import require_writable, say, warn
from maxmargin.cli.tasks import Evaluation, in_batches
from maxmargin.io.data.sparse_text import shortest
from maxmargin.io.data.spelling import csv_cell, label_text
from maxmargin.io.models import read_model
from maxmargin.io.streams import suffix, write_lines
from maxmargin.svm.model import KernelFit


def run(options: Namespace) -> None:
    check_n_jobs(options.n_jobs)
    fit = read_model(options.model)
    if options.probability and not (
        fit.settings.probability if isinstance(fit, KernelFit) else fit.model.link
    ):
        raise InputError(
            f"{options.model} has no probabilities. Train a classifier with --probability, "
            "or use --model logistic."
        )
    if options.output:
        require_writable(options.output, options.model, options.data)
    if options.scores or options.keep or options.threshold is not None:
        from maxmargin.cli.score_table import write_in_parts

        write_in_parts(fit, options, lambda part: _lines(part, options))
        return
    evaluation = evaluate(fit, options, warn)
    summary = "" if options.quiet else evaluation.summary
    write_lines(options.output or "-", _lines(evaluation, options))
    if summary:
        say(summary)


def _lines(evaluation: Evaluation, options: Namespace) -> Iterator[str]:
    labels = evaluation.predictions.tolist()
    rests = [""] * len(labels)
    if options.probability:
        rows = in_batches(evaluation.model.probabilities, evaluation.X, options).tolist()
        rests = ["".join(f" {shortest(value)}" for value in row) for row in rows]
    is_table = suffix(options.output or "-") in (".csv", ".tsv", ".tab")
    for label, rest in zip(labels, rests, strict=True):
        if not isinstance(label, str):
            yield label_text(label) + rest
        elif is_table:
            yield csv_cell(label, rest)
        else:
            yield (json.dumps(label) if "\n" in label or "\r" in label else label) + rest
