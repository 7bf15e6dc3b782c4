"""The structural SVMs and their parameters."""

from typing import Any

from maxmargin._core import parameters as shared
from maxmargin._core.errors import SettingError
from maxmargin._core.parameters import FLAG, Rule, Settings, like, one_of, parameter
from maxmargin._core.registry import Kind, Task, load

_RESCALING = parameter("margin", one_of("margin", "slack"), "how the loss enters the hinge")
_MULTICLASS = "structured.structures.multiclass.Multiclass"  # Its module imports NumPy.


def _kind(name: str, estimator: str, task: Task, *aliases: str) -> Kind:
    return Kind(
        name, estimator, task, "structured.train.train", "structured.model.StructuredFit", aliases
    )


class StructuredSettings(Settings):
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


class StructureSettings(StructuredSettings):
    kind = _kind("structured", "StructuredSVM", Task.CLASSIFICATION, "multiclass")

    fit_intercept: bool = like(shared.FIT_INTERCEPT, default=False)
    structure: Any = parameter(
        None,
        Rule(lambda v: True, "a structure"),
        "the outputs, their loss and their inference",
        is_flag=False,
        encode=lambda v: {"costs": v.costs} if isinstance(v, load(_MULTICLASS)) else None,
        decode=lambda v: load(_MULTICLASS)(**v) if isinstance(v, dict) else v,
    )
    rescaling: str = _RESCALING

    def __init__(self, **values: Any) -> None:
        super().__init__(**{"structure": load(_MULTICLASS)()} | values)

    def check(self) -> None:
        if self.is_custom:
            from maxmargin.structured.structures.custom import SLACK_METHOD, require_methods

            require_methods(self.structure, *[SLACK_METHOD] * (self.rescaling == "slack"))
            if self.fit_intercept:
                raise SettingError("fit_intercept is for Multiclass. Add it to joint_feature.")

    @property
    def is_custom(self) -> bool:
        return not isinstance(self.structure, load(_MULTICLASS))


class SequenceSettings(StructuredSettings):
    kind = _kind("sequence", "SequenceSVM", Task.SEQUENCE)

    transitions: bool = parameter(True, FLAG, "learn a weight for each pair of neighbouring labels")


class MultilabelSettings(StructuredSettings):
    kind = _kind("multilabel", "MultilabelSVM", Task.MULTILABEL)

    interactions: str = parameter(
        "auto", one_of("auto", "full", "tree", "none"), "which pairs of labels get a weight"
    )
    rescaling: str = _RESCALING
