"""The linear models, their parameters, and the objective that those stand for."""

import math
from collections.abc import Callable
from dataclasses import fields
from typing import Any, ClassVar, NamedTuple

from maxmargin._core import parameters as shared
from maxmargin._core.errors import SettingError
from maxmargin._core.parameters import (
    COUNT,
    FLAG,
    FRACTION,
    NOT_NEGATIVE,
    POSITIVE,
    Condition,
    Rule,
    Settings,
    among,
    internal,
    like,
    one_of,
    optional,
    parameter,
    plain,
)
from maxmargin._core.registry import Kind, Task, load
from maxmargin.linear.schedules import SCHEDULES, Schedule

JOINT_HINGES = ("weston_watkins", "crammer_singer")
"""The multiclass hinges, which train the scores of all classes as one problem."""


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

    @property
    def link(self) -> str | None:
        """How scores become probabilities, if they do: see `LinearModel`."""
        return self.loss if self.loss in ("logistic", "softmax") else None


_DUAL = parameter(
    "auto",
    Rule(lambda v: among(v, "auto") or FLAG.accepts(v), "'auto', True or False"),
    "has no effect: the solver chooses",
    is_flag=False,
)
_PENALTY = parameter("l2", one_of("l2", "l1"), "the penalty on the weights")
_HAS_INTERCEPT = Condition("fit_intercept", lambda s: s.fit_intercept)
_INTERCEPT_SCALING = parameter(
    1,
    POSITIVE,
    "the value of a penalised intercept's feature",
    only_with=(Condition("penalize_intercept", lambda s: s.penalize_intercept),),
)
_PENALIZE_INTERCEPT = parameter(
    True, FLAG, "whether the penalty covers the intercept", only_with=(_HAS_INTERCEPT,)
)
_SGD = (Condition("solver", lambda s: s.solver == "sgd", "sgd"),)
_NO_PENALTY = "Setting penalty=None will ignore the C and l1_ratio parameters."


def _loss(*names: str) -> Any:
    """The first is the default."""
    return parameter(names[0], one_of(*names), "the loss")


def _kind(name: str, estimator: str, task: Task, title: str, *aliases: str) -> Kind:
    trainer, fit = "linear.train.train", "linear.model.LinearFit"
    return Kind(name, estimator, task, title, trainer, fit, aliases, is_tunable=True)


class LinearSettings(Settings):
    family = "linear models"
    scores_both_classes: ClassVar[bool] = False
    """Whether a model of two classes has a row of weights for each."""

    tol: float = like(shared.TOL, default=1e-4, rule=NOT_NEGATIVE)
    max_iter: int = like(shared.MAX_ITER, default=1000)
    max_time: float | None = shared.MAX_TIME
    fit_intercept: bool = shared.FIT_INTERCEPT
    random_state: Any = shared.RANDOM_STATE
    warm_start: bool = shared.WARM_START
    verbose: bool | int = like(shared.VERBOSE, default=0)
    n_jobs: int | None = shared.N_JOBS
    checkpoint: Any = shared.CHECKPOINT
    device: str | None = shared.DEVICE

    def check(self) -> None:
        self.objective(1.0, 2)

    def cluster_obstacle(self) -> str:
        return self._obstacle("A cluster")

    def device_obstacle(self) -> str:
        return self._obstacle("A GPU")

    def _obstacle(self, place: str) -> str:
        """Where compiled code cannot read X, only Newton's method applies."""
        return f"{place} cannot train with an L1 penalty" * bool(self.objective(1.0, 2).lasso)

    def objective(self, total_weight: float, classes: int) -> Objective:
        """What these settings minimise, on rows of this total weight with this many classes."""
        raise NotImplementedError

    def _intercept(self, penalised: bool, scaling: float) -> tuple[float, bool]:
        """The `bias` and `free_intercept` of an `Objective`."""
        if not self.fit_intercept:
            return 0.0, False
        return (float(scaling), False) if penalised else (1.0, True)


class LinearSVCSettings(LinearSettings):
    kind = _kind(
        "linearsvc",
        "LinearSVC",
        Task.CLASSIFICATION,
        "Linear support vector classifier",
        "linearsvm",
    )
    sums_hinge_loss = True
    margin = 1.0

    C: float = shared.COST
    penalty: str = like(
        _PENALTY, only_with=(Condition("multi_class", lambda s: s.multi_class == "ovr"),)
    )
    loss: str = like(_loss("hinge", "squared_hinge"), default="squared_hinge")
    dual: bool | str = _DUAL
    multi_class: str = parameter(
        "ovr", one_of("ovr", *JOINT_HINGES), "how to train more than two classes"
    )
    intercept_scaling: float = _INTERCEPT_SCALING
    penalize_intercept: bool = _PENALIZE_INTERCEPT
    class_weight: dict[Any, float] | str | None = shared.CLASS_WEIGHT
    probability: bool = like(shared.PROBABILITY, stored="if_changed")

    @property
    def trainer(self) -> Callable[..., Any]:
        return load("linear.calibration.train") if self.probability else super().trainer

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


class LinearSVRSettings(LinearSettings):
    kind = _kind("linearsvr", "LinearSVR", Task.REGRESSION, "Linear support vector regression")

    C: float = shared.COST
    epsilon: float = like(shared.EPSILON, default=0.0)
    loss: str = _loss("epsilon_insensitive", "squared_epsilon_insensitive")
    dual: bool | str = _DUAL
    intercept_scaling: float = like(_INTERCEPT_SCALING, default=1.0)
    penalize_intercept: bool = _PENALIZE_INTERCEPT

    def objective(self, total_weight: float, classes: int) -> Objective:
        intercept = self._intercept(self.penalize_intercept, self.intercept_scaling)
        return Objective(self.loss, self.C, *intercept, epsilon=self.epsilon)


class LogisticSettings(LinearSettings):
    kind = _kind(
        "logistic",
        "LogisticRegression",
        Task.CLASSIFICATION,
        "Logistic regression",
        "logisticregression",
    )

    max_iter: int = like(shared.MAX_ITER, default=100)
    C: float = like(
        shared.COST,
        rule=shared.POSITIVE_OR_INFINITE,
        only_with=(
            Condition("penalty", lambda s: s.penalty or math.isinf(s.C), message=_NO_PENALTY),
        ),
    )
    penalty: str | None = like(
        _PENALTY,
        default="deprecated",  # scikit-learn's, which leaves the choice to l1_ratio
        default_help="by --l1-ratio",
        rule=_PENALTY.rule._replace(
            accepts=lambda v: v is None or among(v, "l1", "l2", "elasticnet", "deprecated"),
            expected="None or 'l1', 'l2' or 'elasticnet'",
        ),
        only_with=(Condition("C", lambda s: math.isfinite(s.C) or s.penalty in (None, "l2")),),
    )
    l1_ratio: float | None = parameter(
        0.0,
        optional(FRACTION),
        "the L1 share of an elastic net",
        only_with=(
            Condition("penalty", lambda s: s.penalty or not s.l1_ratio, message=_NO_PENALTY),
            Condition("penalty", lambda s: s.l1_ratio in (None, s.lasso)),
            Condition("C", lambda s: math.isfinite(s.C) or not s.l1_ratio),
        ),
    )
    dual: bool = like(_DUAL, default=False)
    solver: str = parameter(
        "lbfgs",
        one_of("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"),
        "scikit-learn's solver whose objective is wanted",
        is_flag=False,
    )
    # Only LIBLINEAR's -R sets it; otherwise the solver's name decides.
    penalize_intercept = internal(like(_PENALIZE_INTERCEPT, default=None, rule=optional(FLAG)))
    intercept_scaling: float = like(_INTERCEPT_SCALING, is_flag=False, only_with=())
    class_weight: dict[Any, float] | str | None = shared.CLASS_WEIGHT

    def objective(self, total_weight: float, classes: int) -> Objective:
        is_liblinear = self.solver == "liblinear"
        loss = "logistic" if is_liblinear or classes == 2 else "softmax"
        is_penalised = is_liblinear and self.penalize_intercept is not False
        intercept = self._intercept(is_penalised, self.intercept_scaling)
        if self.penalty is None or math.isinf(self.C):
            return Objective(loss, 1.0, *intercept, 0.0)
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise SettingError("l1_ratio must be specified when penalty is elasticnet.")
        return Objective(loss, self.C, *intercept, 1 - self.lasso, self.lasso)

    @property
    def lasso(self) -> float:
        """The L1 share of the penalty, if there is one."""
        return {"l1": 1.0, "l2": 0.0}.get(self.penalty or "", float(self.l1_ratio or 0))


def _encode_rate(rate: Any) -> Any:
    for name, schedule in SCHEDULES.items():
        if isinstance(rate, schedule):
            own = [field.name for field in fields(schedule)]  # A user's subclass may have more.
            return {"schedule": name} | {key: plain(getattr(rate, key)) for key in own}
    return plain(rate)


def _decode_rate(rate: Any) -> Any:
    if not isinstance(rate, dict):
        return rate
    numbers = dict(rate)
    if (name := numbers.pop("schedule")) not in SCHEDULES:
        raise ValueError("its schedule is unknown")
    return SCHEDULES[name](**numbers)


class LinearClassifierSettings(LinearSettings):
    kind = _kind(
        "linearclassifier", "LinearClassifier", Task.CLASSIFICATION, "Linear classifier", "linear"
    )._replace(is_tunable=False)  # It has no C.
    cure, scores_both_classes = "raise reg", True

    tol: float = like(
        LinearSettings.parameters["tol"],
        only_with=(Condition("patience", lambda s: s.patience or s.solver != "sgd"),),
    )
    max_iter: int = like(
        LinearSettings.parameters["max_iter"],
        only_with=(Condition("solver", lambda s: s.solver != "sgd"),),
    )
    verbose: bool | int = shared.VERBOSE
    loss: str = _loss(*JOINT_HINGES, "softmax")
    reg: float = parameter(1e-4, NOT_NEGATIVE, "the weight of the penalty")
    delta: float = parameter(
        1.0,
        POSITIVE,
        "the margin that the hinge asks for",
        only_with=(Condition("loss", lambda s: s.loss in JOINT_HINGES),),
    )
    penalize_intercept: bool = like(
        _PENALIZE_INTERCEPT,
        default=False,
        only_with=(_HAS_INTERCEPT, Condition("reg", lambda s: s.reg)),
    )
    solver: str = parameter("auto", one_of("auto", "sgd"), "the method")
    learning_rate: Any = parameter(
        "auto",
        Rule(
            lambda v: among(v, "auto") or isinstance(v, Schedule) or POSITIVE.accepts(v),
            "'auto', a number above 0 or a schedule of maxmargin.schedules",
        ),
        "the learning rate of the first epoch",
        metavar="RATE",
        default_help="from the data",
        only_with=_SGD,
        encode=_encode_rate,
        decode=_decode_rate,
    )
    batch_size: int | None = parameter(
        32, optional(COUNT), "the rows in a minibatch; 0 is all", metavar="ROWS", only_with=_SGD
    )
    max_epochs: int = parameter(500, COUNT, "the most passes over the rows", only_with=_SGD)
    early_stopping: bool = parameter(
        False, FLAG, "stop by the loss on held-out rows", only_with=_SGD
    )
    patience: int | None = parameter(
        20, optional(COUNT), "the epochs without gain before a stop", only_with=_SGD
    )
    class_weight: dict[Any, float] | str | None = shared.CLASS_WEIGHT

    @property
    def trainer(self) -> Callable[..., Any]:
        return load("linear.train.train_sgd") if self.solver == "sgd" else super().trainer

    @property
    def margin(self) -> float | None:
        return self.delta if self.loss in JOINT_HINGES else None

    def _obstacle(self, place: str) -> str:
        return f"{place} cannot train by gradient descent" * (self.solver == "sgd")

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
