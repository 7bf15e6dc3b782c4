"""maxmargin train"""

import sys
import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.model_file import write_model
from maxmargin._core.progress import progress
from maxmargin._core.registry import Task, train
from maxmargin.cli.cluster import client_of
from maxmargin.cli.messages import (
    Narrator,
    certificate,
    has_support_vectors,
    layout_of,
    require_writable,
    say,
    warn,
)
from maxmargin.cli.settings import model_named, settings_from
from maxmargin.cli.tasks import HANDLERS, Handler, TrainingData, read_aligned
from maxmargin.io.data import read_any
from maxmargin.io.data.alignment import Shape
from maxmargin.io.data.dataset import Dataset
from maxmargin.io.data.labels import qid_column
from maxmargin.io.data.preparation import Preparation, Say
from maxmargin.io.data.sparse_text import Rows
from maxmargin.svm.model import KernelFit

_CLASSIFIER, _REGRESSOR = "svc", "svr"  # without --model


def run(options: Namespace) -> None:
    if options.model:
        settings_from(options, options.model)  # A wrong flag should not wait for the data.
    inputs = options.data, options.eval_set, options.unlabeled, options.costs
    require_writable(options.output, *filter(None, inputs))
    tell = (lambda message: None) if options.quiet else say
    with client_of(options) as client:
        training = read_training_data(options, tell, client)
        settings = suited(settings_from(options, training.model), options, training.y, tell)
        train_and_save(settings, training, options)


def read_training_data(
    options: Namespace, tell: Say, client: Any, *, finds_amounts: bool = False
) -> TrainingData:
    """Without --model, a table's labels may call for a regression. With `finds_amounts`, so may
    those of sparse text."""
    model = options.model or _CLASSIFIER
    data = _dataset(_handler_of(model), options, tell, client)
    may_be_amounts = not options.model and (finds_amounts or not isinstance(data.source, Rows))
    if may_be_amounts and _are_amounts(data.y):
        tell("The labels look like amounts, so this is a regression; --model chooses otherwise.")
        model = _REGRESSOR
    handler = _handler_of(model)
    data = handler.with_unlabelled(data, options, tell)
    X, y = data.X, handler.labels(data)
    shape = Shape(X.shape[1], data.index_base, data.preparation)
    if options.scale:
        shape = shape._replace(preparation=(data.preparation or Preparation()).with_scaling(X))
        X = shape.scaled(X)
    training = TrainingData(model, X, y, data.weights, shape, {})
    training = handler.arranged(training, data, options, tell)
    if options.eval_set:
        held_out = read_aligned(options.eval_set, shape, options, is_text=y.dtype.kind == "U")
        if not held_out.has_label.all():
            raise InputError(f"{options.eval_set} has rows without a label.")
        training.extra["eval_set"] = shape.scaled(held_out.X), held_out.y
    return training


def _handler_of(model: str) -> Handler:
    return HANDLERS[model_named(model).kind.task]


def _dataset(handler: Handler, options: Namespace, tell: Say, client: Any) -> Dataset:
    if client:
        from maxmargin.backends.dask import files

        columns = options.label, options.ignore, options.categorical
        return files.read(client, options.data, tell, *columns, labelled=handler.uses_labels)
    source: Any = read_any(options.data, layout_of(options))
    ignore = list(options.ignore)
    if handler.uses_qid and (place := qid_column(source, options.qid)) is not None:
        ignore.append(source.names[place])
    return handler.dataset(source, ignore, options, tell)


def _are_amounts(y: Any) -> bool:
    """Whether nobody would mean these labels as classes."""
    if y.dtype.kind not in "iuf":
        return False
    return bool((y != np.round(y)).any() or len(np.unique(y)) > max(len(y) / 20, 30))


def suited(settings: Any, options: Namespace, y: Any, tell: Say) -> Any:
    """With the settings that depend on the labels."""
    if isinstance(weights := getattr(settings, "class_weight", None), dict) and y.dtype.kind != "U":
        try:
            return settings.replace(class_weight={int(k): w for k, w in weights.items()})
        except ValueError:
            raise InputError(
                f"--class-weight names {list(weights)}, and the labels are whole numbers."
            ) from None
    is_kernel_regression = settings.kind.task is Task.REGRESSION and "kernel" in settings.parameters
    if not is_kernel_regression or options.C or not (spread := float(y.std())):
        return settings
    if not options.scale:
        if not 1e-2 < spread < 1e2:
            warn(
                f"The default C and epsilon do not suit labels that vary by {spread:.3g}. "
                "Give --scale."
            )
        return settings
    # The same as the defaults on standardised labels.
    changes = {
        name: getattr(settings, name) * spread
        for name in ("C", "epsilon", "tol")
        if getattr(options, name) is None
    }
    tell(f"The defaults follow the spread of the labels: C is {spread:.4g}.")
    return settings.replace(**changes)


def shows_progress(options: Namespace) -> bool:
    return bool(not options.quiet and (options.verbose or sys.stderr.isatty()))


def train_and_save(settings: Any, training: TrainingData, options: Namespace) -> None:
    start, (_, X, y, weights, shape, extra) = time.perf_counter(), training
    with progress("Training", shown=shows_progress(options)) as report:
        fit = train(settings, X, y, weights, Narrator(report, _feature_namer(shape)), **extra)
    seconds = time.perf_counter() - start
    fit = replace(fit, index_base=shape.index_base, preparation=shape.preparation)
    write_model(fit, options.output)
    if not options.quiet:
        say(
            f"Trained {settings.kind.name} on {fit.shape[0]} rows of {X.shape[1]} features "
            f"in {seconds:.2f} s."
        )
        say(f"{_size(fit)}, {certificate(fit)}.")


def _feature_namer(shape: Shape) -> Callable[[int], str]:
    """From a feature's number to what a warning calls it."""
    if shape.preparation and shape.preparation.columns:
        return shape.preparation.feature_names.__getitem__
    return lambda k: f"feature {k + shape.index_base}"


def _size(fit: Fit) -> str:
    if has_support_vectors(fit):
        return f"{len(fit.model.expansion.support)} support vectors"
    weights = fit.model.expansion.weights if isinstance(fit, KernelFit) else fit.model.coef
    return f"{np.count_nonzero(weights)} non-zero weights"
