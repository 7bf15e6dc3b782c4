"""The settings of each linear model, and the objective that they stand for.

The names and meanings are those of the estimators' arguments.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from maxmargin._core import rules
from maxmargin._core.errors import SettingError
from maxmargin._core.rules import FLAG, POSITIVE, Rule, among, one_of, optional
from maxmargin.schedules import _Schedule
from maxmargin.training.settings import JOINT_HINGES, RULES


class Objective(NamedTuple):
    """scale · (C Σ weight · loss + ridge ‖w‖² / 2 + lasso ‖w‖₁), for a model of unit · w."""

    loss: str
    """For more than two classes: one score for each, against the rest, unless it is joint."""
    C: float
    bias: float
    """The constant feature: 0 for no intercept."""
    free_intercept: bool
    ridge: float = 1.0
    lasso: float = 0.0
    scale: float = 1.0
    unit: float = 1.0
    epsilon: float = 0.0

    @property
    def is_joint(self) -> bool:
        return self.loss in (*JOINT_HINGES, "softmax")


_RULES: dict[str, Rule] = RULES | {
    "C": POSITIVE,
    "tol": rules.NOT_NEGATIVE,
    "penalize_intercept": FLAG,
    "intercept_scaling": POSITIVE,
    "dual": (lambda v: among(v, "auto") or FLAG[0](v), "'auto', True or False"),
}


@dataclass(frozen=True)
class LinearSettings:
    machine: ClassVar[str]
    _rules: ClassVar[dict[str, Rule]]
    tol: float = 1e-4
    max_iter: int = 1000
    max_time: float | None = None
    fit_intercept: bool = True
    random_state: Any = None
    warm_start: bool = False
    verbose: int = False
    n_jobs: int | None = None
    checkpoint: Any = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            rules.require(name, value, self._rules[name])
        self.objective(1.0, 2)

    def objective(self, total_weight: float, classes: int) -> Objective:
        raise NotImplementedError

    def doubts(self) -> str:
        """A warning about settings that have no effect, or ""."""
        return ""

    def _intercept(self, penalised: bool, scaling: float) -> tuple[float, bool]:
        if not self.fit_intercept:
            return 0.0, False
        return (float(scaling), False) if penalised else (1.0, True)


@dataclass(frozen=True)
class LinearSVCSettings(LinearSettings):
    machine = "linearsvc"
    _rules = _RULES | {
        "penalty": one_of("l2", "l1"),
        "loss": one_of("hinge", "squared_hinge"),
        "multi_class": one_of("ovr", *JOINT_HINGES),
    }
    C: float = 1.0
    penalty: str = "l2"
    loss: str = "squared_hinge"
    dual: bool | str = "auto"
    multi_class: str = "ovr"
    intercept_scaling: float = 1
    penalize_intercept: bool = True
    class_weight: Any = None

    def objective(self, total_weight: float, classes: int) -> Objective:
        intercept = self._intercept(self.penalize_intercept, self.intercept_scaling)
        if self.multi_class != "ovr":
            return Objective(self.multi_class, self.C, *intercept)
        if self.penalty == "l1" and self.loss == "hinge":
            raise SettingError(
                "Unsupported set of arguments: The combination of penalty='l1' and loss='hinge' is "
                f"not supported, Parameters: penalty='l1', loss='hinge', dual={self.dual!r}. "
                "Use loss='squared_hinge'."
            )
        lasso = float(self.penalty == "l1")
        return Objective(self.loss, self.C, *intercept, 1 - lasso, lasso)

    def doubts(self) -> str:
        is_ignored = self.multi_class != "ovr" and self.penalty == "l1"
        return f"penalty='l1' has no effect with multi_class={self.multi_class!r}." * is_ignored


@dataclass(frozen=True)
class LinearSVRSettings(LinearSettings):
    machine = "linearsvr"
    _rules = _RULES | {"loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive")}
    C: float = 1.0
    epsilon: float = 0.0
    loss: str = "epsilon_insensitive"
    dual: bool | str = "auto"
    intercept_scaling: float = 1.0
    penalize_intercept: bool = True

    def objective(self, total_weight: float, classes: int) -> Objective:
        intercept = self._intercept(self.penalize_intercept, self.intercept_scaling)
        return Objective(self.loss, self.C, *intercept, epsilon=self.epsilon)


@dataclass(frozen=True)
class LogisticSettings(LinearSettings):
    machine = "logistic"
    _rules = _RULES | {
        "C": RULES["C"],
        "penalty": optional(
            (one_of("l1", "l2", "elasticnet", "deprecated")[0], "'l1', 'l2' or 'elasticnet'")
        ),
        "l1_ratio": optional((lambda v: rules.real(v) and 0 <= v <= 1, "a number in [0, 1]")),
        "penalize_intercept": optional(FLAG),
        "solver": one_of("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"),
    }
    max_iter: int = 100
    C: float = 1.0
    penalty: str | None = "deprecated"
    l1_ratio: float | None = 0.0
    dual: bool | str = False
    solver: str = "lbfgs"
    penalize_intercept: bool | None = None
    """Only LIBLINEAR's -R sets it; otherwise the solver's name decides."""
    intercept_scaling: float = 1
    class_weight: Any = None

    def objective(self, total_weight: float, classes: int) -> Objective:
        is_liblinear = self.solver == "liblinear"
        loss = "logistic" if is_liblinear or classes == 2 else "softmax"
        intercept = self._intercept(
            is_liblinear and self.penalize_intercept is not False, self.intercept_scaling
        )
        if self.penalty is None or math.isinf(self.C):
            return Objective(loss, 1.0, *intercept, 0.0)
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise SettingError("l1_ratio must be specified when penalty is elasticnet.")
        lasso = {"l1": 1.0, "l2": 0.0}.get(self.penalty, float(self.l1_ratio or 0))
        return Objective(loss, self.C, *intercept, 1 - lasso, lasso)

    def doubts(self) -> str:
        if self.penalty is None and (self.C not in (1, math.inf) or self.l1_ratio):
            return "Setting penalty=None will ignore the C and l1_ratio parameters."
        if self.penalty in ("l1", "l2") and self.l1_ratio not in (None, 0, self.penalty == "l1"):
            return f"l1_ratio has no effect with penalty={self.penalty!r}. Give only l1_ratio."
        return ""


@dataclass(frozen=True)
class TextbookSettings(LinearSettings):
    machine = "linearclassifier"
    _rules = _RULES | {
        "loss": one_of(*JOINT_HINGES, "softmax"),
        "reg": rules.NOT_NEGATIVE,
        "delta": POSITIVE,
        "solver": one_of("auto", "sgd"),
        "learning_rate": (
            lambda v: among(v, "auto") or isinstance(v, _Schedule) or POSITIVE[0](v),
            "'auto', a number above 0 or a schedule of maxmargin.schedules",
        ),
        "batch_size": optional(rules.COUNT),
        "max_epochs": rules.COUNT,
        "early_stopping": FLAG,
        "patience": optional(rules.COUNT),
    }
    loss: str = "weston_watkins"
    reg: float = 1e-4
    delta: float = 1.0
    penalize_intercept: bool = False
    solver: str = "auto"
    learning_rate: Any = "auto"
    batch_size: int | None = 32
    max_epochs: int = 500
    early_stopping: bool = False
    patience: int | None = 20
    class_weight: Any = None

    def objective(self, total_weight: float, classes: int) -> Objective:
        intercept = self._intercept(self.penalize_intercept, 1.0)
        if self.reg:  # A margin of delta is one of 1, with the weights in units of delta.
            unit = 1.0 if self.loss == "softmax" else float(self.delta)
            C, scale = 1 / (2 * self.reg * total_weight * unit), 2 * self.reg * unit**2
            return Objective(self.loss, C, *intercept, scale=scale, unit=unit)
        if self.loss != "softmax" and self.solver != "sgd":
            raise SettingError(
                "With reg=0 a hinge loss has no single best model. Use reg > 0 or solver='sgd'."
            )
        return Objective(self.loss, 1 / total_weight, *intercept, 0.0)


LINEAR_MACHINES: dict[str, type[LinearSettings]] = {
    kind.machine: kind
    for kind in (LinearSVCSettings, LinearSVRSettings, LogisticSettings, TextbookSettings)
}
