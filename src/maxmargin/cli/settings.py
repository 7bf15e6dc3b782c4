"""The flags that set a model's parameters, and the settings that they give.

The flags of `train` and `tune`, and their help, are generated from the declarations in each
family's parameters.py. This file imports neither NumPy nor Numba, so that --help is quick.
"""

import os
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Collection
from functools import partial
from typing import Any, TypeAlias

from maxmargin._core.errors import InputError
from maxmargin._core.parameters import Parameter, Rule, Settings, one_of
from maxmargin._core.registry import Task, kinds
from maxmargin.linear.schedules import BoldDriver, InverseTime, OnPlateau
from maxmargin.structured.structures.interface import Multiclass

Model: TypeAlias = type[Settings]
"""A kind of model, as the class that declares its parameters."""

_DEFAULTS = {"random_state": 0}  # Unlike an estimator, a command always gives the same model.
_SCHEDULES = {"inverse_time": InverseTime, "bold_driver": BoldDriver, "on_plateau": OnPlateau}
_TEXT = Rule(lambda v: isinstance(v, str), "text", str)


def flags_of(model: Model) -> dict[str, Parameter]:
    """The flags that a model takes: its parameters, and a few that no estimator has."""
    flags = {name: declared for name, declared in model.parameters.items() if declared.is_flag}
    if "learning_rate" in flags:
        needs = flags["learning_rate"].only_with
        rule, help = one_of("constant", *_SCHEDULES), "how the learning rate changes"
        flags["schedule"] = Parameter("inverse_time", rule, help, only_with=needs)
        help = "held-out rows, to score each epoch on"
        flags["eval_set"] = Parameter(None, _TEXT, help, metavar="DATA", only_with=needs)
    if "structure" in model.parameters:
        help = "a matrix of costs, true class × predicted class"
        flags["costs"] = Parameter(None, _TEXT, help, metavar="FILE")
    if model.kind.task in (Task.RANKING, Task.SEQUENCE):
        help, usual = "a table's queries or sequences", "the column named qid"
        flags["qid"] = Parameter(None, _TEXT, help, metavar="COLUMN", default_help=usual)
    if model.kind.task is Task.TRANSDUCTION:
        flags["unlabeled"] = Parameter(None, _TEXT, "more rows without labels", metavar="DATA")
    return flags


def _by_flag(models: Collection[Model]) -> dict[str, dict[Model, Parameter]]:
    """For each flag, the models that take it, and how each declares it."""
    found: dict[str, dict[Model, Parameter]] = {}
    for model in models:
        for name, declared in flags_of(model).items():
            found.setdefault(name, {})[model] = declared
    return found


def _spelling(name: str) -> str:
    return f"-{name}" if len(name) == 1 else "--" + name.replace("_", "-")


# From the declarations to the flags.


def add_model_flags(
    command: ArgumentParser, *, default: str, tunable_only: bool = False, without: Collection[str]
) -> None:
    """Add --model, and a flag for each parameter. A flag that is not given has the value None."""
    models = [model for model in kinds() if model.kind.is_tunable or not tunable_only]
    command.add_argument(
        "--model",
        choices=[model.kind.name for model in models],
        type=_model_name,
        metavar="NAME",
        help=f"one of the models listed below (default: {default})",
    )
    families = _grouped({model: model.family for model in models})
    shared = command.add_argument_group("models of several families")
    groups = {
        family: command.add_argument_group(
            family, "--model " + _joined([model.kind.name for model in members], "or")
        )
        for family, members in families.items()
    }
    for name, users in _by_flag(models).items():
        if name in without:
            continue
        family, *others = {model.family for model in users}
        group, scope = (shared, models) if others else (groups[family], families[family])
        group.add_argument(
            _spelling(name), help=_help(name, users, scope), **_reading([*users.values()])
        )


def _reading(declarations: list[Parameter]) -> dict[str, Any]:
    """How argparse is to read a flag that has these declarations."""
    rule, metavar = declarations[0].rule, declarations[0].metavar
    if rule.type is bool:
        can_be_turned_off = any(declared.default for declared in declarations)
        action = BooleanOptionalAction if can_be_turned_off else "store_true"
        return {"action": action, "default": None}
    if rule.type is dict:
        return {"type": _weights, "metavar": metavar}
    if not rule.choices:
        return {"type": rule.type, "metavar": metavar or ("N" if rule.type is int else None)}
    if rule.type is not str:
        return {"type": partial(_number_or_word, rule), "metavar": metavar}
    each = [declared.rule.choices for declared in declarations]
    choices = [*dict.fromkeys(word for words in each for word in words)]
    # Where the models have no choice in common, the chosen model's own check says more.
    have_one_in_common = any(all(word in words for words in each) for word in choices)
    return {
        "type": _word if any("_" in word for word in choices) else str,
        "choices": choices if have_one_in_common else None,
        "metavar": metavar,
    }


def _help(name: str, users: dict[Model, Parameter], scope: list[Model]) -> str:
    """What a flag sets, which of the models in `scope` take it, and their choices and defaults."""
    first, notes = next(iter(users.values())), []
    text, others = first.help, [model for model in scope if model not in users]
    choices = _grouped({model: declared.rule.choices for model, declared in users.items()})
    if len(choices) > 1:
        each = (f"{_joined(words, 'or')} for {_named(of, scope)}" for words, of in choices.items())
        text += ": " + "; ".join(each)
    elif len(others) >= len(users):
        notes.append(f"for {_named(users, scope)}")
    elif others:
        notes.append(f"not for {_named(others, scope, 'or')}")
    if first.only_with:
        notes.append(f"with {_spelling(first.only_with[0])} {first.only_with[1]}")
    defaults = _grouped({model: _default(name, declared) for model, declared in users.items()})
    usual = max(defaults, key=lambda value: len(defaults[value]))
    notes.append(f"default: {usual}")
    notes += [
        f"{value} for {_named(of, scope)}" for value, of in defaults.items() if value != usual
    ]
    return f"{text} ({'; '.join(notes)})".replace("%", "%%")


def _default(name: str, declared: Parameter) -> str:
    value = declared.default_help or _DEFAULTS.get(name, declared.default)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _grouped(values: dict[Model, Any]) -> dict[Any, list[Model]]:
    """The models that have each value."""
    return {value: [m for m in values if values[m] == value] for value in values.values()}


def _named(models: Collection[Model], scope: list[Model], conjunction: str = "and") -> str:
    """Name a family of `scope` as a whole, if all of its models are among these."""
    in_part = {model.family for model in scope if model not in models}
    names = [model.kind.name if model.family in in_part else model.family for model in models]
    return _joined(dict.fromkeys(names), conjunction)


def _joined(words: Collection[str], conjunction: str) -> str:
    *most, last = words
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def _model_name(text: str) -> str:
    aliases = {alias: model.kind.name for model in kinds() for alias in model.kind.aliases}
    name = _word(text).replace("_", "")
    return aliases.get(name, name.removesuffix("svm"))


def _word(text: str) -> str:
    return text.lower().replace("-", "_")


def _number_or_word(rule: Rule, text: str) -> Any:
    try:
        return text if text in rule.choices else rule.type(text)
    except ValueError:
        expected = _joined(["a number", *rule.choices], "or")
        raise ArgumentTypeError(f"{text!r} is not {expected}") from None


def _weights(text: str) -> Any:
    if text == "balanced":
        return text
    try:
        pairs = (item.split("=") for item in text.split(","))
        return {label.strip(): float(weight) for label, weight in pairs}
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not balanced, nor like 1=5,2=0.5") from None


# From the flags to the settings.


def model_named(name: str) -> Model:
    return next(model for model in kinds() if model.kind.name == name)


def settings_from(options: Namespace, name: str) -> Any:
    """The settings of the model with this name."""
    model = model_named(name)
    given = _given(options, model)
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
        given["structure"] = _structure_with_costs(given["costs"])
    values = _DEFAULTS | given | {"verbose": False}  # The command shows its own progress.
    settings = model(**{key: value for key, value in values.items() if key in model.parameters})
    if options.cluster and (obstacle := settings.cluster_obstacle()):
        raise InputError(f"{obstacle}. Leave out --cluster.")
    checkpoint = options.checkpoint and os.path.realpath(options.checkpoint)
    if checkpoint == os.path.realpath(options.output):
        raise InputError("--checkpoint and -o name the same file.")
    return settings


def _given(options: Namespace, model: Model) -> dict[str, Any]:
    """The values of the flags that were given. One that would have no effect is refused."""
    users = _by_flag([*kinds()])
    given = {k: value for k, value in vars(options).items() if value is not None and k in users}
    for name in given:
        if model not in users[name]:
            names = " or ".join(user.kind.name for user in users[name])
            raise InputError(f"{_spelling(name)} is for --model {names}, not {model.kind.name}.")
        if (needs := users[name][model].only_with) and given.get(needs[0]) != needs[1]:
            raise InputError(f"{_spelling(name)} is for {_spelling(needs[0])} {needs[1]}.")
    return given


def _structure_with_costs(path: str) -> Multiclass:
    import numpy as np

    from maxmargin.io.data.delimited import Layout, read_table
    from maxmargin.io.streams import open_source

    with open_source(path) as source:
        table = read_table(source, Layout(None, None, False), ())
    try:
        columns = [table.numbers(k, "Mend it.") for k in range(len(table.names))]
        return Multiclass(np.column_stack(columns))
    except TypeError as error:
        raise InputError(f"{table.name}: {error}") from error
