"""The settings of a kernel machine, and what each may be."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

import numpy as np

from maxmargin._core.errors import SettingError
from maxmargin.kernels.functions import NAMES

MACHINES = ("svc", "nusvc", "svr", "nusvr", "oneclass")
CLASSIFIERS = MACHINES[:2]
REGRESSORS = MACHINES[2:4]


@dataclass(frozen=True)
class Settings:
    """The names and meanings are those of the estimators' arguments."""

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

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check(name, value)


SETTING_NAMES = frozenset(field.name for field in fields(Settings)) - {"machine"}


def check(name: str, value: Any) -> None:
    accepts, expected = _RULES[name]
    if not accepts(value):
        raise SettingError(f"The {name!r} parameter must be {expected}. Got {value!r} instead.")


Rule = tuple[Callable[[Any], bool], str]


def _real(value: Any) -> bool:
    return isinstance(value, (float, int, Real))  # The built-in types come first, being quicker.


def _whole(value: Any) -> bool:
    return isinstance(value, (int, Integral))


def _among(value: Any, *options: str) -> bool:
    return isinstance(value, str) and value in options


def _one_of(*options: str) -> Rule:
    return (lambda v: _among(v, *options)), "one of " + ", ".join(map(repr, options))


def _is_weighting(value: Any) -> bool:
    if isinstance(value, dict):
        return all(_real(weight) and 0 <= weight < math.inf for weight in value.values())
    return value is None or _among(value, "balanced")


_FLAG: Rule = (lambda v: isinstance(v, bool | np.bool_), "True or False")
_POSITIVE: Rule = (lambda v: _real(v) and 0 < v < math.inf, "a finite number above 0")
_RULES: dict[str, Rule] = {
    "machine": _one_of(*MACHINES),
    "C": (lambda v: _real(v) and v > 0, "a number above 0"),
    "nu": (lambda v: _real(v) and 0 < v <= 1, "a number in (0, 1]"),
    "epsilon": (lambda v: _real(v) and 0 <= v < math.inf, "a finite number, 0 or more"),
    "kernel": (lambda v: callable(v) or _among(v, *NAMES), f"a function or {_one_of(*NAMES)[1]}"),
    "degree": (lambda v: _whole(v) and 0 <= v < 2**31, "a whole number, 0 or more"),
    "gamma": (
        lambda v: _among(v, "scale", "auto") or (_real(v) and 0 <= v < math.inf),
        "'scale', 'auto' or a finite number, 0 or more",
    ),
    "coef0": (lambda v: _real(v) and math.isfinite(v), "a finite number"),
    "tol": _POSITIVE,
    "shrinking": _FLAG,
    "cache_size": _POSITIVE,
    "max_iter": (lambda v: _whole(v) and v >= -1, "a whole number, or -1 for no limit"),
    "max_time": (lambda v: v is None or (_real(v) and v > 0), "None or seconds above 0"),
    "class_weight": (_is_weighting, "None, 'balanced' or a dict of finite weights, 0 or more"),
    "multi_class": _one_of("ovo", "ovr"),
    "decision_function_shape": _one_of("ovo", "ovr"),
    "break_ties": _FLAG,
    "probability": _FLAG,
    "random_state": (
        lambda v: (
            v is None or isinstance(v, np.random.RandomState) or (_whole(v) and 0 <= v < 2**32)
        ),
        "None, a whole number in [0, 2**32) or a RandomState",
    ),
    "warm_start": _FLAG,
    "verbose": (lambda v: isinstance(v, np.bool_) or (_whole(v) and v >= 0), "True or False"),
    "n_jobs": (
        lambda v: v is None or (_whole(v) and v != 0),
        "None or a whole number other than 0",
    ),
}
