"""maxmargin train"""

import sys
import time
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

from maxmargin._core.fit import Fit
from maxmargin._core.model_file import write_model
from maxmargin._core.progress import progress
from maxmargin._core.registry import train
from maxmargin.cli.cluster import client_of
from maxmargin.cli.lesson import Lesson, read_lesson
from maxmargin.cli.messages import Narrator, certificate, require_writable, say
from maxmargin.cli.settings import settings_from, suited
from maxmargin.svm.model import KernelFit


def run(options: Namespace) -> None:
    if options.model:
        settings_from(options, options.model)  # A wrong flag should not wait for the data.
    inputs = options.data, options.eval_set, options.unlabeled, options.costs
    require_writable(options.output, *filter(None, inputs))
    tell = (lambda message: None) if options.quiet else say
    with client_of(options) as client:
        lesson = read_lesson(options, tell, client)
        settings = suited(settings_from(options, lesson.machine), options, lesson.y, tell)
        train_and_save(settings, lesson, options)


def shows_progress(options: Namespace) -> bool:
    return bool(not options.quiet and (options.verbose or sys.stderr.isatty()))


def train_and_save(settings: Any, lesson: Lesson, options: Namespace) -> None:
    start, (_, X, y, weights, shape, extra, _) = time.perf_counter(), lesson
    with progress("Training", shown=shows_progress(options)) as report:
        fit = train(settings, X, y, weights, Narrator(report, lesson.name), **extra)
    seconds = time.perf_counter() - start
    fit = replace(fit, index_base=shape.index_base, preparation=shape.preparation)
    write_model(fit, options.output)
    if not options.quiet:
        say(
            f"Trained {settings.kind.name} on {fit.shape[0]} rows of {X.shape[1]} features "
            f"in {seconds:.2f} s."
        )
        say(f"{_size(fit)}, {certificate(fit)}.")


def _size(fit: Fit) -> str:
    if not isinstance(fit, KernelFit):
        return f"{np.count_nonzero(fit.model.coef)} non-zero weights"
    expansion = fit.model.expansion
    if fit.settings.kind.name == "rank" and expansion.kernel.name == "linear":
        return f"{np.count_nonzero(expansion.weights)} non-zero weights"
    return f"{len(expansion.support)} support vectors"
