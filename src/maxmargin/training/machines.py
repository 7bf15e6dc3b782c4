"""Every machine by name: its settings, and the training that they call for."""

from dataclasses import fields
from functools import cache
from importlib import import_module
from typing import Any

from maxmargin.training.linear_settings import LINEAR_MACHINES, TextbookSettings
from maxmargin.training.result import Outcome
from maxmargin.training.settings import MACHINES, RankSettings, Settings, TransductiveSettings
from maxmargin.training.structured_settings import STRUCTURED_MACHINES, StructuredSettings

_SETTINGS: dict[str, Any] = {
    **LINEAR_MACHINES,
    **STRUCTURED_MACHINES,
    "rank": RankSettings,
    "tsvc": TransductiveSettings,
}


@cache
def setting_names(machine: str) -> frozenset[str]:
    return frozenset(field.name for field in fields(_SETTINGS.get(machine, Settings))) - {"machine"}


def settings_of(machine: str, **values: Any) -> Any:
    return _SETTINGS[machine](**values) if machine in _SETTINGS else Settings(machine, **values)


def train(settings: Any, *data: Any, **options: Any) -> Outcome:
    """The arguments are those of `kernel.train`, and any that the machine's own `train` adds."""
    # Only the one that is needed is imported: a small job is mostly imports.
    module = import_module(f"maxmargin.training.{_trainer(settings)}")
    outcome: Outcome = module.train(settings, *data, **options)
    return outcome


def _trainer(settings: Any) -> str:
    if isinstance(settings, RankSettings):
        return "ranking"
    if isinstance(settings, TransductiveSettings):
        return "transduction"
    if isinstance(settings, StructuredSettings):
        return "structured"
    if isinstance(settings, Settings):
        return "kernel"
    is_descent = isinstance(settings, TextbookSettings) and settings.solver == "sgd"
    return "epochs" if is_descent else "linear"


def cluster_obstacle(settings: Any) -> str:
    """Why a cluster cannot train this machine, or ""."""
    if settings.machine not in (*MACHINES, *LINEAR_MACHINES):
        return f"A cluster cannot train a {settings.machine} model"
    if isinstance(settings, Settings):
        is_given = callable(settings.kernel) or settings.kernel == "precomputed"
        return "A cluster needs a kernel by name" * is_given
    if getattr(settings, "solver", "") == "sgd":
        return "A cluster cannot train by gradient descent"
    return "A cluster cannot train with an L1 penalty" * bool(settings.objective(1.0, 2).lasso)
