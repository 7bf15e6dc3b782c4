"""The structural SVMs and their parameters."""

from typing import Any

from maxmargin._core import parameters as shared
from maxmargin._core.errors import SettingError
from maxmargin._core.parameters import FLAG, Rule, Settings, like, one_of, parameter
from maxmargin._core.registry import Kind, Task
from maxmargin.structured.structures.interface import SLACK_METHOD, Multiclass, require_methods

_RESCALING = parameter("margin", one_of("margin", "slack"), "how the loss enters the hinge")


def _kind(name: str, estimator: str, task: Task, title: str, fit: str, *aliases: str) -> Kind:
    trainer = f"structured.train.train_{name}"
    return Kind(name, estimator, task, title, trainer, f"structured.model.{fit}", aliases)


class CommonSettings(Settings):
    """What every structural SVM has."""

    family = "structured models"

    C: float = shared.COST
    solver: str = parameter("auto", one_of("auto", "frank_wolfe", "cutting_plane"), "the method")
    fit_intercept: bool = shared.FIT_INTERCEPT
    tol: float = shared.TOL
    max_iter: int = like(shared.MAX_ITER, default=2000)
    max_time: float | None = shared.MAX_TIME
    cache_size: float = like(shared.CACHE_SIZE, default=1000)
    verbose: bool | int = shared.VERBOSE
    n_jobs: int | None = shared.N_JOBS

    @property
    def is_custom(self) -> bool:
        """Whether the structure is the user's own code."""
        return False


class StructuredSettings(CommonSettings):
    kind = _kind(
        "structured",
        "StructuredSVM",
        Task.CLASSIFICATION,
        "Structured multiclass machine",
        "StructuredFit",
        "multiclass",
    )

    fit_intercept: bool = like(shared.FIT_INTERCEPT, default=False)
    # The default is the command line's. The estimator has none.
    structure: Any = parameter(
        Multiclass(),
        Rule(lambda v: True, "a structure"),  # `check` says more exactly what is wrong.
        "the outputs, their loss and their inference",
        is_flag=False,
        encode=lambda v: {"costs": v.costs} if isinstance(v, Multiclass) else None,
        decode=lambda v: Multiclass(**v) if isinstance(v, dict) else v,
    )
    rescaling: str = _RESCALING

    def check(self) -> None:
        if self.is_custom:
            require_methods(self.structure, *[SLACK_METHOD] * (self.rescaling == "slack"))
            if self.fit_intercept:
                raise SettingError("fit_intercept is for Multiclass. Add it to joint_feature.")

    @property
    def is_custom(self) -> bool:
        return not isinstance(self.structure, Multiclass)


class SequenceSettings(CommonSettings):
    kind = _kind("sequence", "SequenceSVM", Task.SEQUENCE, "Sequence tagger", "SequenceFit")

    transitions: bool = parameter(True, FLAG, "learn a weight for each pair of neighbouring labels")


class MultilabelSettings(CommonSettings):
    kind = _kind(
        "multilabel", "MultilabelSVM", Task.MULTILABEL, "Multilabel classifier", "MultilabelFit"
    )

    interactions: str = parameter(
        "auto", one_of("auto", "full", "tree", "none"), "which pairs of labels get a weight"
    )
    rescaling: str = _RESCALING
