"""The settings of a kernel machine, and what each may be."""

import math
import os
import time
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from maxmargin._core.errors import SettingError
from maxmargin._core.rules import (
    FLAG,
    NOT_NEGATIVE,
    POSITIVE,
    Rule,
    among,
    one_of,
    optional,
    real,
    require,
    whole,
)
from maxmargin.kernels.functions import NAMES
from maxmargin.solvers.stopping import Limits

MACHINES = ("svc", "nusvc", "svr", "nusvr", "oneclass")
CLASSIFIERS = MACHINES[:2]
REGRESSORS = MACHINES[2:4]
# The kernel machines share one record of settings, and each uses a part of it.
USERS: dict[str, tuple[str, ...]] = {
    "C": ("svc", "svr", "nusvr", "rank", "tsvc"),
    "nu": ("nusvc", "nusvr", "oneclass"),
    "epsilon": ("svr",),
    "class_weight": ("svc", "tsvc"),
    "cache_size": (*MACHINES, "tsvc"),
    "checkpoint": MACHINES,
    "multi_class": CLASSIFIERS,
    "probability": CLASSIFIERS,
}
JOINT_HINGES = ("weston_watkins", "crammer_singer")


@dataclass(frozen=True)
class Settings:
    """The names and meanings are those of the estimators' arguments."""

    _own_rules: ClassVar[dict[str, Rule]] = {}
    machine: str = "svc"
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.1
    kernel: Any = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    tol: float = 1e-3
    shrinking: bool = True
    cache_size: float = 200
    max_iter: int = -1
    max_time: float | None = None
    class_weight: Any = None
    multi_class: str = "ovo"
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    probability: bool = False
    random_state: Any = None
    warm_start: bool = False
    verbose: int = False
    n_jobs: int | None = None
    checkpoint: Any = None
    fit_intercept: bool = True
    """Only SVMlight's -b 0 clears it, for a binary SVC or an SVR."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require(name, value, self._own_rules.get(name) or RULES[name])
        if self.multi_class in JOINT_HINGES and (self.machine != "svc" or math.isinf(self.C)):
            raise SettingError(f"multi_class={self.multi_class!r} is for SVC, with a finite C.")


@dataclass(frozen=True)
class RankSettings(Settings):
    _own_rules: ClassVar = {"machine": one_of("rank"), "C": POSITIVE, "normalize": FLAG}
    machine: str = "rank"
    kernel: Any = "linear"
    tol: float = 1e-4
    max_iter: int = 1000
    normalize: bool = False


@dataclass(frozen=True)
class TransductiveSettings(Settings):
    _own_rules: ClassVar = {
        "machine": one_of("tsvc"),
        "C": POSITIVE,
        "C_unlabeled": optional(POSITIVE),
        "positive_fraction": optional((lambda v: real(v) and 0 <= v <= 1, "a number in [0, 1]")),
    }
    machine: str = "tsvc"
    kernel: Any = "linear"
    C_unlabeled: float | None = None
    positive_fraction: float | None = None


def check(name: str, value: Any) -> None:
    require(name, value, RULES[name])


def limits_of(settings: Any) -> Limits:
    """Of a fit that starts now."""
    return Limits(
        float(settings.tol),
        int(settings.max_iter) if settings.max_iter >= 0 else Limits.max_steps,
        time.monotonic() + (settings.max_time or math.inf),
        bool(getattr(settings, "shrinking", True)),
    )


def seed_of(settings: Any) -> int:
    state = settings.random_state
    if state is None:  # As in scikit-learn, NumPy's global seed then decides.
        return int(np.random.randint(2**31))  # noqa: NPY002
    return int(state.randint(2**31) if isinstance(state, np.random.RandomState) else state)


def _is_weighting(value: Any) -> bool:
    if isinstance(value, dict):
        return all(real(weight) and 0 <= weight < math.inf for weight in value.values())
    return value is None or among(value, "balanced")


RULES: dict[str, Rule] = {
    "machine": one_of(*MACHINES),
    "C": (lambda v: real(v) and v > 0, "a number above 0"),
    "nu": (lambda v: real(v) and 0 < v <= 1, "a number in (0, 1]"),
    "epsilon": NOT_NEGATIVE,
    "kernel": (lambda v: callable(v) or among(v, *NAMES), f"a function or {one_of(*NAMES)[1]}"),
    "degree": (lambda v: whole(v) and 0 <= v < 2**31, "a whole number, 0 or more"),
    "gamma": (
        lambda v: among(v, "scale", "auto") or (real(v) and 0 <= v < math.inf),
        "'scale', 'auto' or a finite number, 0 or more",
    ),
    "coef0": (lambda v: real(v) and math.isfinite(v), "a finite number"),
    "tol": POSITIVE,
    "shrinking": FLAG,
    "fit_intercept": FLAG,
    "cache_size": POSITIVE,
    "max_iter": (lambda v: whole(v) and v >= -1, "a whole number, or -1 for no limit"),
    "max_time": (lambda v: v is None or (real(v) and v > 0), "None or seconds above 0"),
    "class_weight": (_is_weighting, "None, 'balanced' or a dict of finite weights, 0 or more"),
    "multi_class": one_of("ovo", "ovr", *JOINT_HINGES),
    "decision_function_shape": one_of("ovo", "ovr"),
    "break_ties": FLAG,
    "probability": FLAG,
    "random_state": (
        lambda v: (
            v is None or isinstance(v, np.random.RandomState) or (whole(v) and 0 <= v < 2**32)
        ),
        "None, a whole number in [0, 2**32) or a RandomState",
    ),
    "warm_start": FLAG,
    "checkpoint": optional((lambda v: isinstance(v, str | os.PathLike) and v != "", "a path")),
    "verbose": (lambda v: isinstance(v, np.bool_) or (whole(v) and v >= 0), "True or False"),
    "n_jobs": (
        lambda v: v is None or (whole(v) and v != 0),
        "None or a whole number other than 0",
    ),
}
