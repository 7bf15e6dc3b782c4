"""From the flags of `train` and `tune` to the settings of a model."""

import os
from argparse import Namespace
from typing import Any

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.registry import Task, kind_named, kinds
from maxmargin._core.targets import tube_warning
from maxmargin.cli.messages import warn
from maxmargin.cli.model_flags import DEFAULTS, SCHEDULES, Model, as_flag, by_flag, spelling
from maxmargin.cli.tasks import TrainingData
from maxmargin.io.data.delimited import Layout, read_table
from maxmargin.io.data.preparation import Say
from maxmargin.io.data.spelling import WHOLE, label_text, matches
from maxmargin.io.streams import open_source
from maxmargin.structured.structures.interface import Multiclass


def settings_from(options: Namespace, name: str) -> Any:
    """The settings of the model with this name."""
    model = kind_named(name)
    given = _given(options, model)
    if given.get("early_stopping") and not given.get("eval_set"):
        raise InputError("--early-stopping needs --eval-set.")
    schedule = given.get("schedule", "inverse_time")
    if schedule == "constant" and "learning_rate" not in given:
        raise InputError("--schedule constant needs --learning-rate.")
    if given.get("solver") == "sgd" and schedule != "constant":
        given["learning_rate"] = SCHEDULES[schedule](given.get("learning_rate"))
    if given.get("batch_size") == 0:
        given["batch_size"] = None
    if "costs" in given:
        given["structure"] = _structure_with_costs(given["costs"])
    values = DEFAULTS | given | {"verbose": False}  # The command shows its own progress.
    settings = model(**{key: value for key, value in values.items() if key in model.parameters})
    if options.cluster and (obstacle := settings.cluster_obstacle()):
        raise InputError(f"{obstacle}. Leave out --cluster.")
    if options.device == "cuda" and (obstacle := settings.device_obstacle()):
        raise InputError(f"{obstacle}. Leave out --device.")
    checkpoint = options.checkpoint and os.path.realpath(options.checkpoint)
    if checkpoint == os.path.realpath(options.output):
        raise InputError("--checkpoint and -o name the same file.")
    return settings


def _given(options: Namespace, model: Model) -> dict[str, Any]:
    """The values of the flags that were given. One of another model or solver is refused."""
    users = by_flag([*kinds()])
    given = {k: value for k, value in vars(options).items() if value is not None and k in users}
    for name in given:
        if model not in users[name]:
            names = " or ".join(user.kind.name for user in users[name])
            raise InputError(f"{spelling(name)} is for --model {names}, not {model.kind.name}.")
        for needs in users[name][model].only_with:
            if needs.word and given.get(needs.other) != needs.word:
                raise InputError(f"{spelling(name)} is for {as_flag(needs.other, needs.word)}.")
    return given


def _structure_with_costs(path: str) -> Multiclass:
    with open_source(path) as source:
        table = read_table(source, Layout(None, None, False))
    try:
        columns = [table.numbers(k, "Mend it.") for k in range(len(table.names))]
        return Multiclass(np.column_stack(columns))
    except TypeError as error:
        raise InputError(f"{table.name}: {error}") from error


def settings_for(options: Namespace, training: TrainingData, tell: Say) -> Any:
    """The settings for this data. It warns of those that have no effect, or do not suit it."""
    settings = _suited(settings_from(options, training.model), options, training.y, tell)
    tube = tube_warning(settings, training.y, training.weights, as_flag)
    for message in filter(None, [*settings.ignored(as_flag), tube]):
        warn(message)
    return settings


def _suited(settings: Any, options: Namespace, y: Any, tell: Say) -> Any:
    """With the settings that depend on the labels."""
    if isinstance(weights := getattr(settings, "class_weight", None), dict):
        return settings.replace(class_weight=_by_class(weights, np.unique(y).tolist()))
    is_kernel_regression = settings.kind.task is Task.REGRESSION and "kernel" in settings.parameters
    if not is_kernel_regression or options.C or not (spread := float(y.std(axis=0).mean())):
        return settings
    if not options.scale:
        if options.command == "train" and not 1e-2 < spread < 1e2:
            defaults = "C and epsilon do" if options.epsilon is None else "C does"
            warn(f"The default {defaults} not suit labels that vary by {spread:.3g}. Give --scale.")
        return settings
    # The same as the defaults on standardised labels.
    names = ("C",) if settings.epsilon == "scale" else ("C", "epsilon", "tol")
    changes = {k: getattr(settings, k) * spread for k in names if getattr(options, k) is None}
    if "tol" in changes:  # As a bound on the relative gap, it must not grow with the labels.
        changes["deviation"] = spread
    tell(f"The defaults follow the spread of the labels: C is {spread:.4g}.")
    return settings.replace(**changes)


def _by_class(weights: dict[str, float], classes: list[Any]) -> dict[Any, float]:
    """The weights of --class-weight, under the classes that their names stand for."""
    texts = list(map(label_text, classes))
    found = dict(zip(weights, matches(list(weights), texts, by_number=True), strict=True))
    by_class = {}
    for name, weight in weights.items():
        if len(found[name]) == 1:
            by_class[classes[found[name][0]]] = weight
        elif isinstance(classes[0], str):
            by_class[name] = weight
        elif WHOLE.fullmatch(name):
            by_class[int(name)] = weight
        else:
            raise InputError(
                f"--class-weight names {list(weights)}, and the labels are whole numbers."
            )
    return by_class
