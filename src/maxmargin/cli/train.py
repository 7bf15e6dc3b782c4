"""maxmargin train"""

import os
import signal
import sys
import threading
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from maxmargin._core.backend import devices, placed
from maxmargin._core.clock import interruption
from maxmargin._core.errors import InputError
from maxmargin._core.model_file import write_model
from maxmargin._core.progress import progress
from maxmargin._core.registry import Task, kind_named, train
from maxmargin.cli.advice import advise_on_width, judge_training
from maxmargin.cli.cluster import client_of
from maxmargin.cli.messages import (
    Narrator,
    column_use,
    layout_of,
    outcome,
    require_writable,
    say,
    teller,
)
from maxmargin.cli.settings import settings_for, settings_from
from maxmargin.cli.tasks import HANDLERS, Handler, TrainingData, has_several_targets, read_aligned
from maxmargin.io.data import read_any
from maxmargin.io.data.alignment import Shape
from maxmargin.io.data.dataset import Dataset
from maxmargin.io.data.labels import are_amounts, qid_column
from maxmargin.io.data.preparation import Preparation
from maxmargin.io.data.sparse_text import Rows

_CLASSIFIER, _REGRESSOR = "svc", "svr"  # without --model


def run(options: Namespace) -> None:
    with training_data(options) as training:
        fit = train_and_save(settings_for(options, training, teller(options)), training, options)
        judge_training(fit, training, options)


@contextmanager
def training_data(options: Namespace, *, finds_amounts: bool = False) -> Iterator[TrainingData]:
    """Check the flags, and read the data. Any cluster that holds it lasts as long as the block."""
    if options.model:
        settings_from(options, options.model)  # A wrong flag should not wait for the data.
    if options.target and (options.label or options.cluster or not has_several_targets(options)):
        raise InputError("--target is for --model svr or nusvr, without --label and --cluster.")
    if options.device == "cuda":
        if options.cluster:
            raise InputError("--device cuda is for one GPU. Leave out --cluster.")
        devices().libraries.cuda()
    inputs = options.data, options.eval_set, options.unlabeled, options.costs
    require_writable(options.output, *filter(None, inputs))
    with client_of(options) as client:
        yield _read(options, client, finds_amounts)


def _read(options: Namespace, client: Any, finds_amounts: bool) -> TrainingData:
    """Without --model, a table's labels may call for a regression. With `finds_amounts`, so may
    those of sparse text."""
    model, tell = options.model or (_REGRESSOR if options.target else _CLASSIFIER), teller(options)
    handler = HANDLERS[kind_named(model).kind.task](options)
    data = _dataset(handler, options, client)
    may_be_amounts = not options.model and (finds_amounts or not isinstance(data.source, Rows))
    if may_be_amounts and not options.target and are_amounts(data.y):
        tell("The labels look like amounts, so this is a regression; --model chooses otherwise.")
        model, handler = _REGRESSOR, HANDLERS[Task.REGRESSION](options)
    X, y = data.X, handler.labels(data)
    shape = Shape(X.shape[1], data.index_base, data.preparation)
    if options.scale:
        shape = shape._replace(preparation=(data.preparation or Preparation()).with_scaling(X))
        X = shape.scaled(X)
    training = TrainingData(model, X, y, data.weights, shape, {})
    training = handler.arranged(training, data)
    advise_on_width(training, kind_named(model).kind.task, options)
    if options.eval_set:
        classes = np.unique(y) if handler.has_classes else None
        held_out = read_aligned(options.eval_set, shape, options, classes)
        if not held_out.has_label.all():
            raise InputError(f"{options.eval_set} has rows without a label.")
        training.extra["eval_set"] = shape.scaled(held_out.X), held_out.y
    return training


def _dataset(handler: Handler, options: Namespace, client: Any) -> Dataset:
    has_classes = handler.has_classes if options.model else None
    use = column_use(options)._replace(
        labelled=handler.uses_labels, partly=handler.guesses_labels, has_classes=has_classes
    )
    if client:
        from maxmargin.backends.dask import files

        return files.read(client, options.data, handler.tell, use, options.day_first)
    source: Any = read_any(options.data, layout_of(options))
    if handler.uses_qid and (place := qid_column(source, options.qid)) is not None:
        use = use._replace(ignore=[*use.ignore, source.names[place]])
    return handler.dataset(source, use)


def shows_progress(options: Namespace) -> bool:
    return bool(not options.quiet and (options.verbose or sys.stderr.isatty()))


def train_and_save(settings: Any, training: TrainingData, options: Namespace) -> Any:
    start, (_, X, y, weights, shape, extra) = time.perf_counter(), training
    X = placed(settings, X)
    with _stopping_on_ctrl_c(), progress("Training", shown=shows_progress(options)) as report:
        fit = train(settings, X, y, weights, Narrator(report, _feature_namer(shape)), **extra)
        is_interrupted = interruption.is_requested and not fit.converged
    seconds, path = time.perf_counter() - start, options.output
    fit = replace(fit, index_base=shape.index_base, preparation=shape.preparation)
    if is_interrupted and os.path.isfile(path) and os.path.getsize(path):
        stem, ending = os.path.splitext(path)
        path = f"{stem}.interrupted{ending}"
    write_model(fit, path)
    if not options.quiet:
        data = f"{fit.shape[0]} rows of {X.shape[1]} features"
        say(f"Trained {settings.kind.name} on {data} in {seconds:.2f} s.")
        say(outcome(fit))
    if is_interrupted:
        kept = f" {options.output} is as it was." * (path != options.output)
        raise KeyboardInterrupt(f"The best model so far is in {path}.{kept}")
    return fit


@contextmanager
def _stopping_on_ctrl_c() -> Iterator[None]:
    """The first Ctrl-C ends a fit as `max_time` would. The second ends the program."""
    is_ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not is_ours or threading.current_thread() is not threading.main_thread():
        yield
        return

    def stop(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        interruption.request()
        # The handler may run inside another write to sys.stderr, which is not reentrant.
        os.write(2, b"\nmaxmargin: Stopping. Press Ctrl-C again to quit without a model.\n")

    signal.signal(signal.SIGINT, stop)
    try:
        with interruption.expected():
            yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _feature_namer(shape: Shape) -> Callable[[int], str]:
    """From a feature's number to what a warning calls it."""
    if shape.preparation and shape.preparation.columns:
        return shape.preparation.feature_names.__getitem__
    return lambda k: f"feature {k + shape.index_base}"
