"""Every kind of model. The command line, the files and the searches look a kind up here.

A record names its code and does not import it. So a job loads only the family that it uses, and a
lower floor can reach a higher one without depending on it.
"""

from collections.abc import Iterator
from enum import Enum
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from maxmargin._core.errors import SettingError

if TYPE_CHECKING:
    from maxmargin._core.parameters import Settings

_FAMILIES = ("svm", "linear", "structured", "ranking")


class Task(Enum):
    """What a model learns from, and what it predicts."""

    CLASSIFICATION = "a class for each row"
    REGRESSION = "a number for each row"
    NOVELTY = "which rows are outliers, without labels"
    TRANSDUCTION = "one of two classes for each row, from rows with and without labels"
    RANKING = "the order of the rows of each query"
    SEQUENCE = "a label for each position of a sequence"
    MULTILABEL = "a set of labels for each row"


class Kind(NamedTuple):
    """A kind of model. It is the `kind` of the `Settings` class that declares its parameters."""

    name: str
    """In model files, and after --model."""
    estimator: str
    """The name of its public class."""
    task: Task
    title: str
    """What a report calls it."""
    trainer: str
    """The function that trains it, as `load` takes it."""
    fit: str
    """The `Fit` class that holds its model."""
    aliases: tuple[str, ...] = ()
    """Other names that --model takes."""
    is_tunable: bool = False
    """Whether `maxmargin tune` can search for its C, and any gamma."""


_REGISTERED: dict[str, type["Settings"]] = {}


def register(settings: type["Settings"]) -> None:
    _REGISTERED[settings.kind.name] = settings


@cache
def load(path: str) -> Any:
    """The object at a dotted path within the package."""
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"maxmargin.{module}"), name)


def kinds() -> Iterator[type["Settings"]]:
    """The `Settings` class of every kind, family by family."""
    for family in _FAMILIES:
        module = import_module(f"maxmargin.{family}.parameters").__name__
        yield from (found for found in [*_REGISTERED.values()] if found.__module__ == module)


def kind_named(name: str) -> type["Settings"]:
    """The `Settings` class of the kind with this name."""
    for settings in kinds():
        if settings.kind.name == name:
            return settings
    raise SettingError(f"There is no kind of model named {name!r}.")


def settings_of(name: str, /, **values: Any) -> Any:
    return kind_named(name)(**values)


def train(settings: "Settings", *data: Any, **options: Any) -> Any:
    """Train a model of any kind: see `Settings.trainer`."""
    return settings.trainer(settings, *data, **options)
