"""From the flags of `train` to the settings of a machine."""

import os
from argparse import Namespace
from typing import Any

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.registry import kinds, settings_of
from maxmargin.cli.messages import warn
from maxmargin.io.data.delimited import Layout, read_table
from maxmargin.io.data.preparation import Say
from maxmargin.io.streams import open_source
from maxmargin.linear.schedules import BoldDriver, InverseTime, OnPlateau
from maxmargin.structured.structures.interface import Multiclass

_DESCENT = (
    "learning_rate",
    "schedule",
    "batch_size",
    "max_epochs",
    "patience",
    "eval_set",
    "early_stopping",
)
_OWN_USERS: dict[str, Any] = {
    **dict.fromkeys(_DESCENT, ("linearclassifier",)),
    "costs": ("structured",),
    "qid": ("rank", "sequence"),
    "unlabeled": ("tsvc",),
}
_SCHEDULES = {"inverse_time": InverseTime, "bold_driver": BoldDriver, "on_plateau": OnPlateau}


def _users(name: str) -> list[str]:
    """The machines that take this flag."""
    if name in _OWN_USERS:
        return list(_OWN_USERS[name])
    return [s.kind.name for s in kinds() if name in s.parameters and s.parameters[name].is_flag]


def settings_from(options: Namespace, machine: str) -> Any:
    given = {k: v for k, v in vars(options).items() if v is not None and _users(k)}
    for name in given:
        flag = "-C" if name == "C" else "--" + name.replace("_", "-")
        if machine not in _users(name):
            raise InputError(f"{flag} is for --model {' or '.join(_users(name))}, not {machine}.")
        if name in _DESCENT and given.get("solver") != "sgd":
            raise InputError(f"{flag} is for --solver sgd.")
    if given.get("early_stopping") and not given.get("eval_set"):
        raise InputError("--early-stopping needs --eval-set.")
    schedule = given.get("schedule", "inverse_time")
    if schedule == "constant" and "learning_rate" not in given:
        raise InputError("--schedule constant needs --learning-rate.")
    if given.get("solver") == "sgd" and schedule != "constant":
        given["learning_rate"] = _SCHEDULES[schedule](given.get("learning_rate"))
    if given.get("batch_size") == 0:
        given["batch_size"] = None
    if "costs" in given:
        given["structure"] = _costs(given["costs"])
    names = settings_of(machine).parameters.keys()
    values = {"random_state": 0} | given | {"verbose": False}
    settings = settings_of(machine, **{name: values[name] for name in names & values.keys()})
    if options.cluster and (obstacle := settings.cluster_obstacle()):
        raise InputError(f"{obstacle}. Leave out --cluster.")
    if options.checkpoint and os.path.realpath(options.checkpoint) == os.path.realpath(
        options.output
    ):
        raise InputError("--checkpoint and -o name the same file.")
    return settings


def _costs(path: str) -> Multiclass:
    with open_source(path) as source:
        table = read_table(source, Layout(None, None, False), ())
    try:
        return Multiclass(
            np.column_stack([table.numbers(k, "Mend it.") for k in range(len(table.names))])
        )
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
    if settings.kind.name not in ("svr", "nusvr") or options.C or not (spread := float(y.std())):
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
