"""The settings of the structured models. Names and meanings are those of the estimators."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from maxmargin._core import rules
from maxmargin._core.errors import SettingError
from maxmargin._core.rules import FLAG, POSITIVE, Rule, one_of
from maxmargin.structures.custom import SLACK_METHOD, require_methods
from maxmargin.structures.multiclass import Multiclass
from maxmargin.training.settings import RULES

_RULES: dict[str, Rule] = RULES | {
    "C": POSITIVE,
    "solver": one_of("auto", "frank_wolfe", "cutting_plane"),
    "rescaling": one_of("margin", "slack"),
    "structure": (lambda v: True, "a structure"),
    "transitions": FLAG,
    "interactions": one_of("auto", "full", "tree", "none"),
}


@dataclass(frozen=True)
class StructuredSettings:
    machine: ClassVar[str]
    C: float = 1.0
    solver: str = "auto"
    fit_intercept: bool = True
    tol: float = 1e-3
    max_iter: int = 2000
    max_time: float | None = None
    cache_size: float = 1000
    verbose: int = False
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            rules.require(name, value, _RULES[name])


@dataclass(frozen=True)
class StructureSettings(StructuredSettings):
    machine = "structured"
    fit_intercept: bool = False
    structure: Any = field(default_factory=Multiclass)
    rescaling: str = "margin"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.is_custom:
            require_methods(self.structure, *[SLACK_METHOD] * (self.rescaling == "slack"))
            if self.fit_intercept:
                raise SettingError("fit_intercept is for Multiclass. Add it to joint_feature.")

    @property
    def is_custom(self) -> bool:
        return not isinstance(self.structure, Multiclass)


@dataclass(frozen=True)
class SequenceSettings(StructuredSettings):
    machine = "sequence"
    transitions: bool = True


@dataclass(frozen=True)
class MultilabelSettings(StructuredSettings):
    machine = "multilabel"
    interactions: str = "auto"
    rescaling: str = "margin"


STRUCTURED_MACHINES: dict[str, type[StructuredSettings]] = {
    kind.machine: kind for kind in (StructureSettings, SequenceSettings, MultilabelSettings)
}
