"""Structures that users write in Python."""

import math
from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError, SettingError
from maxmargin._core.rows import Floats, Indices, frozen
from maxmargin.structured.problem import Examples, Layout, Planes

METHODS = ("joint_feature", "loss", "inference", "loss_augmented_inference")
SLACK_METHOD = "slack_rescaled_inference"


@runtime_checkable
class Structure(Protocol):
    """The outputs that an input can have. Inputs x and outputs y are whatever these methods take.

    For slack rescaling, add ``slack_rescaled_inference(x, y, w)``: the output ŷ that maximises
    loss(y, ŷ) · (1 + w·Ψ(x, ŷ) − w·Ψ(x, y)). `check_structure` tests an implementation.
    """

    def joint_feature(self, x: Any, y: Any, /) -> Any:
        """Ψ(x, y): an array or a sparse matrix, always with the same number of entries."""

    def loss(self, y: Any, other: Any, /) -> float:
        """The cost of predicting `other` in place of the true y: 0 for y, and never negative."""

    def inference(self, x: Any, w: Floats, /) -> Any:
        """The output ŷ that maximises w·Ψ(x, ŷ)."""

    def loss_augmented_inference(self, x: Any, y: Any, w: Floats, /) -> Any:
        """The output ŷ that maximises loss(y, ŷ) + w·Ψ(x, ŷ)."""


def require_methods(structure: Any, *extra: str) -> None:
    if isinstance(structure, type):
        raise SettingError(f"Give an instance as the structure: {structure.__name__}(...).")
    if missing := [m for m in (*METHODS, *extra) if not callable(getattr(structure, m, None))]:
        raise SettingError(
            f"The structure, a {type(structure).__name__}, lacks {', '.join(missing)}. "
            "maxmargin.Structure states what each must do."
        )


def features(structure: Any, x: Any, y: Any, size: int | None, i: int) -> Any:
    """Ψ(x, y) as a float64 vector, or a sparse matrix of one row."""
    value = structure.joint_feature(x, y)
    try:
        if sp.issparse(value):
            value = sp.csr_array(value.reshape(1, -1), dtype=np.float64, copy=True)
            value.check_format()
        else:
            value = np.array(value, np.float64).ravel()  # A copy, as a buffer may be reused.
    except (TypeError, ValueError) as error:
        raise InputError(f"joint_feature gave no array for example {i}: {error}") from error
    if not np.isfinite(value.data if sp.issparse(value) else value).all():
        raise InputError(f"joint_feature gave None, NaN or infinity for example {i}.")
    if value.shape[-1] != (size or value.shape[-1] or 1):
        raise InputError(
            f"joint_feature gave {value.shape[-1]} entries for example {i}, where "
            f"{size or 'at least 1'} were due. Their number must not depend on x or y."
        )
    return value


def loss_of(structure: Any, y: Any, other: Any, i: int) -> float:
    value = structure.loss(y, other)
    if np.ndim(value) or value is None or not 0 <= value < math.inf:
        raise InputError(f"loss gave {value!r} for example {i}. It must be a number, 0 or more.")
    return float(value)


class CustomOracle:
    """It calls the user's code from one thread."""

    is_exact = False

    def __init__(
        self,
        structure: Any,
        X: Sequence[Any],
        y: Sequence[Any],
        used: Indices,
        rescales_slack: bool,
    ) -> None:
        """Its examples are those at the places `used`."""
        self._structure, self._X, self._y, self._used = structure, X, y, used
        self._rescales_slack = rescales_slack
        first = int(used[0])
        size = features(structure, X[first], y[first], None, first).shape[-1]
        self.layout = Layout(0, 1, size)
        self.examples = Examples(frozen(np.empty((0, 0))), np.zeros(len(used) + 1, np.int64), 0.0)
        for i in used.tolist():
            if own := loss_of(structure, y[i], y[i], i):
                raise InputError(f"loss(y, y) is {own:g} for example {i}, and must be 0.")

    def separate(self, w: Floats, chosen: Indices) -> Planes:
        w = frozen(w.copy())  # The user's code may keep it.
        terms, losses = zip(*(self._plane(i, w) for i in self._used[chosen].tolist()), strict=True)
        found = Planes.empty(np.array([len(part) for part in terms]))
        found.terms[:], found.losses[:] = np.concatenate(terms).ravel(), losses
        found.heights[:] = found.losses - [t[:, 1] @ w[t[:, 0].astype(np.int64)] for t in terms]
        return found

    def _plane(self, i: int, w: Floats) -> tuple[Floats, float]:
        structure, x, y = self._structure, self._X[i], self._y[i]
        name = SLACK_METHOD if self._rescales_slack else "loss_augmented_inference"
        other = getattr(structure, name)(x, y, w)
        loss = loss_of(structure, y, other, i)
        psi = features(structure, x, y, len(w), i) - features(structure, x, other, len(w), i)
        if sp.issparse(psi):
            places, values = psi.indices, psi.data
        else:
            psi = psi.ravel()
            places = psi.nonzero()[0]
            values = psi[places]
        return np.column_stack([places, values * (loss if self._rescales_slack else 1)]), loss
