"""The kernel machines and their parameters."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

from maxmargin._core import parameters as shared
from maxmargin._core.errors import SettingError
from maxmargin._core.parameters import (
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
    real,
    whole,
)
from maxmargin._core.registry import Kind, Task
from maxmargin.kernels.functions import KERNELS, Kernel, kernel_class
from maxmargin.linear.parameters import JOINT_HINGES

EXACT_ROWS = 20_000
"""Up to this many rows, approximation="auto" is exact."""

_COST = like(shared.COST, rule=shared.POSITIVE_OR_INFINITE)
_NU = parameter(
    0.5,
    Rule(lambda v: real(v) and 0 < v <= 1, "a number in (0, 1]"),
    "the most that may violate the margin, as a share of the rows",
)
KERNEL = parameter(
    "rbf",
    Rule(
        lambda v: callable(v) or among(v, *KERNELS),
        f"a function or {one_of(*KERNELS).expected}",
        str,
        tuple(name for name, kernel in KERNELS.items() if not kernel.is_given),
    ),
    "the kernel function",
)
_SHRINKING = parameter(
    True, FLAG, "leave settled rows out while solving", is_flag=False, changes_optimum=False
)
_MULTI_CLASS = parameter(
    "ovo", one_of("ovo", "ovr", *JOINT_HINGES), "how to train more than two classes"
)
_BY_PAIRS = Condition("multi_class", lambda settings: settings.multi_class == "ovo")
_SHAPE = parameter(
    "ovr",
    one_of("ovo", "ovr"),
    "whether decision values are of pairs or of classes",
    is_flag=False,
    only_with=(_BY_PAIRS,),
    changes_optimum=False,
)
_BREAK_TIES = parameter(
    False,
    FLAG,
    "settle tied votes by the decision values",
    is_flag=False,
    only_with=(_BY_PAIRS,),
    changes_optimum=False,
)
_FIT_INTERCEPT = like(shared.FIT_INTERCEPT, stored="if_changed")
_QUANTILE = parameter(
    None,
    optional(Rule(lambda v: real(v) and 0 < v < 1, "a number between 0 and 1")),
    "the share of the targets that should lie under the prediction",
    metavar="SHARE",
    stored="if_changed",
)


class KernelSettings(Settings):
    """What every model with a kernel has. Model files hold all of these for each kind; a kind
    declares again those of the `internal` ones that its users may set."""

    family = "kernel models"
    margin = 1.0

    C = internal(_COST)
    nu = internal(_NU)
    epsilon = internal(shared.EPSILON)
    kernel: str | Callable[[Any, Any], Any] = KERNEL
    degree: int = parameter(
        3,
        Rule(lambda v: whole(v) and 0 <= v < 2**31, "a whole number, 0 or more", int),
        "the degree of the poly kernel",
    )
    gamma: float | str = parameter(
        "scale",
        Rule(
            lambda v: among(v, "scale", "auto") or NOT_NEGATIVE.accepts(v),
            "'scale', 'auto' or a finite number, 0 or more",
            float,
            ("scale", "auto"),
        ),
        "the kernel's coefficient: a number, scale or auto",
    )
    coef0: float = parameter(
        0.0,
        Rule(lambda v: real(v) and math.isfinite(v), "a finite number"),
        "the constant term of the poly and sigmoid kernels",
    )
    tol: float = shared.TOL
    shrinking = internal(_SHRINKING)
    cache_size = internal(shared.CACHE_SIZE)
    max_iter: int = shared.MAX_ITER
    max_time: float | None = shared.MAX_TIME
    class_weight = internal(shared.CLASS_WEIGHT)
    multi_class = internal(_MULTI_CLASS)
    decision_function_shape = internal(_SHAPE)
    break_ties = internal(_BREAK_TIES)
    probability = internal(shared.PROBABILITY)
    random_state = like(shared.RANDOM_STATE, is_argument=False)
    warm_start = internal(shared.WARM_START)
    verbose: bool | int = shared.VERBOSE
    n_jobs: int | None = shared.N_JOBS
    checkpoint = internal(shared.CHECKPOINT)
    fit_intercept = internal(_FIT_INTERCEPT)

    @property
    def kernel_class(self) -> type[Kernel]:
        return kernel_class(self.kernel)

    def check(self) -> None:
        is_finite_svc = isinstance(self, SVCSettings) and math.isfinite(self.C)
        if self.multi_class in JOINT_HINGES and not is_finite_svc:
            raise SettingError(f"multi_class={self.multi_class!r} is for SVC, with a finite C.")


class DualSettings(KernelSettings):
    """Of the machines that are cases of the dual in `svm.problem`."""

    formulation: ClassVar[str]
    """The function of `svm.formulations` that solves one of its subproblems."""
    uses_nu: ClassVar[bool] = False
    """If not, it minimises ½‖w‖² + C Σ loss, and a row of cost 0 is as good as left out."""
    is_ball: ClassVar[bool] = False
    """Whether its decision values are less K(x, x): see `BallExpansion`."""

    shrinking: bool = _SHRINKING
    cache_size: float = shared.CACHE_SIZE
    approximation: str | None = parameter(
        None,
        optional(one_of("auto", "cells", "nystroem")),
        "for many rows: fit a close model in far less time",
        default_help="exact",
        stored="if_changed",
    )
    warm_start: bool = like(
        shared.WARM_START,
        only_with=(Condition("approximation", lambda own: own.approximation != "nystroem"),),
    )
    checkpoint: Any = shared.CHECKPOINT
    device: str | None = shared.DEVICE
    quantile = internal(_QUANTILE)
    # A fit with epsilon="scale" records it. `maxmargin train --scale` sets it, having multiplied
    # the default `tol` by it. See `svm.standardised`.
    deviation = internal(
        parameter(
            None,
            optional(POSITIVE),
            "the unit of the targets in which a regression is solved",
            changes_optimum=False,
            stored="if_changed",
        )
    )

    def check(self) -> None:
        super().check()
        if self.approximation and self.kernel_class.is_given:
            raise SettingError(
                f"approximation={self.approximation!r} needs a kernel by name: not 'precomputed', "
                "and not a function."
            )
        if math.isinf(self.C) and (self.quantile or not self.fit_intercept):
            name = "quantile" if self.quantile else "fit_intercept=False"
            raise SettingError(f"{name} needs a finite C.")
        if self.quantile and not self.fit_intercept:
            raise SettingError("quantile needs an intercept, which sets the share of rows below.")

    def approximates(self, rows: int) -> bool:
        """Whether a fit on so many rows of positive weight is other than the exact one."""
        if self.approximation == "auto":
            return rows > EXACT_ROWS and not self.kernel_class.is_linear
        return self.approximation is not None

    @property
    def tube(self) -> float | None:
        """ε, or None if the loss is not the ε-insensitive one."""
        if self.epsilon == "scale":
            return shared.SCALED_EPSILON * float(self.deviation or 1)
        return self.epsilon if self.parameters["epsilon"].is_argument else None

    @property
    def tilt(self) -> float:
        """The `quantile`, which is ½ for errors that cost the same on both sides."""
        return float(self.quantile or 0.5)

    def cluster_obstacle(self) -> str:
        return "A cluster needs a kernel by name" * self.kernel_class.is_given

    def device_obstacle(self) -> str:
        if self.approximation:
            return f"A GPU cannot train with approximation={self.approximation!r}"
        given = "a precomputed kernel" if self.kernel_class.is_precomputed else "a kernel function"
        return f"A GPU cannot train with {given}" * self.kernel_class.is_given


def _kind(name: str, estimator: str, task: Task, title: str, **options: Any) -> Kind:
    return Kind(name, estimator, task, title, "svm.train.train", "svm.model.KernelFit", **options)


class _ClassifierSettings(DualSettings):
    class_weight: dict[Any, float] | str | None = shared.CLASS_WEIGHT
    multi_class: str = _MULTI_CLASS
    decision_function_shape: str = _SHAPE
    break_ties: bool = _BREAK_TIES
    probability: bool = shared.PROBABILITY
    random_state: Any = shared.RANDOM_STATE


class SVCSettings(_ClassifierSettings):
    kind = _kind("svc", "SVC", Task.CLASSIFICATION, "Support vector classifier", is_tunable=True)
    formulation = "c_svc"
    sums_hinge_loss = True

    C: float = _COST
    fit_intercept: bool = _FIT_INTERCEPT


class NuSVCSettings(_ClassifierSettings):
    kind = _kind("nusvc", "NuSVC", Task.CLASSIFICATION, "ν support vector classifier")
    formulation, uses_nu, cure = "nu_svc", True, "raise nu"

    nu: float = _NU
    # It has no effect here, and is an argument only because scikit-learn has it.
    class_weight: dict[Any, float] | str | None = like(shared.CLASS_WEIGHT, is_flag=False)


class SVRSettings(DualSettings):
    kind = _kind("svr", "SVR", Task.REGRESSION, "Support vector regression", is_tunable=True)
    formulation = "epsilon_svr"

    C: float = _COST
    epsilon: float | str = like(
        shared.EPSILON,
        rule=Rule(
            lambda v: among(v, "scale") or NOT_NEGATIVE.accepts(v),
            "'scale' or a finite number, 0 or more",
            float,
            ("scale",),
        ),
    )
    fit_intercept: bool = _FIT_INTERCEPT
    quantile: float | None = _QUANTILE


class NuSVRSettings(DualSettings):
    kind = _kind("nusvr", "NuSVR", Task.REGRESSION, "ν support vector regression")
    formulation, uses_nu = "nu_svr", True

    C: float = _COST
    nu: float = _NU


class OneClassSettings(DualSettings):
    kind = _kind("oneclass", "OneClassSVM", Task.NOVELTY, "One-class support vector machine")
    formulation, uses_nu, cure = "one_class", True, "raise nu"

    nu: float = _NU
    probability: bool = shared.PROBABILITY


class SVDDSettings(OneClassSettings):
    kind = _kind("svdd", "SVDD", Task.NOVELTY, "Support vector data description")
    formulation, is_ball = "data_description", True

    approximation = internal(DualSettings.parameters["approximation"])

    def check(self) -> None:
        super().check()
        if self.kernel_class.is_precomputed:
            raise SettingError(
                "SVDD cannot take kernel='precomputed', which lacks K(x, x) of a new row. Give a "
                "function. If K(x, x) is constant, OneClassSVM finds the same region."
            )


class TransductiveSettings(KernelSettings):
    kind = Kind(
        "tsvc",
        "TransductiveSVC",
        Task.TRANSDUCTION,
        "Transductive classifier",
        "svm.transduction.train",
        "svm.model.TransductiveFit",
        aliases=("transductive", "transductivesvc", "tsvm"),
    )

    C: float = shared.COST
    kernel: str = like(KERNEL, default="linear")
    cache_size: float = shared.CACHE_SIZE
    class_weight: dict[Any, float] | str | None = shared.CLASS_WEIGHT
    C_unlabeled: float | None = parameter(
        None, optional(POSITIVE), "the cost of an error on an unlabelled row", default_help="C"
    )
    positive_fraction: float | None = parameter(
        None,
        optional(FRACTION),
        "the share of the unlabelled rows that are positive",
        metavar="SHARE",
        default_help="as among the labelled",
    )
