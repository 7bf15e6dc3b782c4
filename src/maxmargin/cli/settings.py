"""From the flags of `train` and `tune` to the settings of a model."""

import os
from argparse import Namespace
from typing import Any

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.registry import Task, kind_named, kinds
from maxmargin.cli.messages import warn
from maxmargin.cli.model_flags import DEFAULTS, SCHEDULES, Model, by_flag, spelling
from maxmargin.io.data.delimited import Layout, read_table
from maxmargin.io.data.preparation import Say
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
    checkpoint = options.checkpoint and os.path.realpath(options.checkpoint)
    if checkpoint == os.path.realpath(options.output):
        raise InputError("--checkpoint and -o name the same file.")
    return settings


def _given(options: Namespace, model: Model) -> dict[str, Any]:
    """The values of the flags that were given. One that would have no effect is refused."""
    users = by_flag([*kinds()])
    given = {k: value for k, value in vars(options).items() if value is not None and k in users}
    for name in given:
        if model not in users[name]:
            names = " or ".join(user.kind.name for user in users[name])
            raise InputError(f"{spelling(name)} is for --model {names}, not {model.kind.name}.")
        if (needs := users[name][model].only_with) and given.get(needs[0]) != needs[1]:
            raise InputError(f"{spelling(name)} is for {spelling(needs[0])} {needs[1]}.")
    return given


def _structure_with_costs(path: str) -> Multiclass:
    with open_source(path) as source:
        table = read_table(source, Layout(None, None, False), ())
    try:
        columns = [table.numbers(k, "Mend it.") for k in range(len(table.names))]
        return Multiclass(np.column_stack(columns))
    except TypeError as error:
        raise InputError(f"{table.name}: {error}") from error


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
