"""The flags that set a model's parameters, and their help.

They are generated from the declarations in each family's parameters.py. This file imports neither
NumPy nor SciPy, so that --help is quick.
"""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Collection
from functools import partial
from typing import Any, TypeAlias

from maxmargin._core.parameters import Parameter, Rule, Settings, one_of
from maxmargin._core.registry import Task, kinds
from maxmargin.linear.schedules import BoldDriver, InverseTime, OnPlateau

Model: TypeAlias = type[Settings]
"""A kind of model, as the class that declares its parameters."""

DEFAULTS = {"random_state": 0}  # Unlike an estimator, a command always gives the same model.
SCHEDULES = {"inverse_time": InverseTime, "bold_driver": BoldDriver, "on_plateau": OnPlateau}
_TEXT = Rule(lambda v: isinstance(v, str), "text", str)


def _flags_of(model: Model) -> dict[str, Parameter]:
    """The flags that a model takes: its parameters, and a few that no estimator has."""
    flags = {name: declared for name, declared in model.parameters.items() if declared.is_flag}
    if "learning_rate" in flags:
        needs = flags["learning_rate"].only_with
        rule, help = one_of("constant", *SCHEDULES), "how the learning rate changes"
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


def by_flag(models: Collection[Model]) -> dict[str, dict[Model, Parameter]]:
    """For each flag, the models that take it, and how each declares it."""
    found: dict[str, dict[Model, Parameter]] = {}
    for model in models:
        for name, declared in _flags_of(model).items():
            found.setdefault(name, {})[model] = declared
    return found


def spelling(name: str) -> str:
    return f"-{name}" if len(name) == 1 else "--" + name.replace("_", "-")


def as_flag(name: str, value: Any) -> str:
    """A flag with its value."""
    if isinstance(value, bool):
        return spelling(name if value else f"no_{name}")
    return (
        f"{spelling(name)} {value:g}" if isinstance(value, float) else f"{spelling(name)} {value}"
    )


def add_model_flags(command: ArgumentParser, default: str, searched: Collection[str]) -> None:
    """Add --model, and a flag for each parameter that is not `searched` for. A flag that is not
    given has the value None."""
    models = [model for model in kinds() if model.kind.is_tunable or not searched]
    names = [model.kind.name for model in models]
    help = f"one of the models listed below (default: {default})"
    command.add_argument("--model", choices=names, type=_model_name, metavar="NAME", help=help)
    shared = command.add_argument_group("models of several families")
    groups = {}
    for family in dict.fromkeys(model.family for model in models):
        members = ", ".join(model.kind.name for model in models if model.family == family)
        groups[family] = command.add_argument_group(family, f"--model {members}")
    for name, users in by_flag(models).items():
        if name not in (*searched, "n_jobs"):  # Every command has its own flag for the threads.
            family, *others = {model.family for model in users}
            group, help = shared if others else groups[family], _help(name, users, models)
            group.add_argument(spelling(name), help=help, **_reading([*users.values()]))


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


def _help(name: str, users: dict[Model, Parameter], models: list[Model]) -> str:
    """What a flag sets; then the models that take it, with their choices and defaults."""
    first = next(iter(users.values()))
    choices_differ = any(each.rule.choices != first.rule.choices for each in users.values())
    variants: dict[str, list[Model]] = {}
    for model, declared in users.items():
        words = ["a number"] * (declared.rule.type is not str) + [*declared.rule.choices]
        choices = f"{' or '.join(words)}, " if choices_differ and declared.rule.choices else ""
        variants.setdefault(f"{choices}by default {_default(name, declared)}", []).append(model)
    notes = [f"{_named(group, models)}: {values}" for values, group in variants.items()]
    notes += [f"with {as_flag(needs.other, needs.word)}" for needs in first.only_with if needs.word]
    return f"{first.help} ({'; '.join(notes)})".replace("%", "%%")


def _default(name: str, declared: Parameter) -> str:
    value = declared.default_help or DEFAULTS.get(name, declared.default)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _named(group: list[Model], models: list[Model]) -> str:
    """A family is named as a whole if all of its `models` are in the group."""
    in_part = {model.family for model in models if model not in group}
    names = [model.kind.name if model.family in in_part else model.family for model in group]
    return ", ".join(dict.fromkeys(names))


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
        *most, last = "a number", *rule.choices
        raise ArgumentTypeError(f"{text!r} is not {', '.join(most)} or {last}") from None


def _weights(text: str) -> Any:
    if text == "balanced":
        return text
    try:
        pairs = (item.rsplit("=", 1) for item in text.split(","))
        return {label.strip(): float(weight) for label, weight in pairs}
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not balanced, nor like 1=5,2=0.5") from None
