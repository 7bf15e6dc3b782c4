"""A fitted linear model: scores = X · coefᵀ + intercept."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from maxmargin._core.archive import Arrays, Checked, Header, encode_classes, require
from maxmargin._core.backend import to_predict
from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats, Indices, Matrix
from maxmargin._core.stopping import Status
from maxmargin.linear.parameters import LinearSettings
from maxmargin.linear.schedules import Epoch

_CHUNK = 2**20  # scores at a time, or values of X that are widened to float64


@dataclass(frozen=True, eq=False)
class LinearModel:
    coef: Any
    """Outputs × features; dense or sparse."""
    intercept: Floats
    classes: NDArray[Any] | None = None
    """None in regression. With one output, a positive score predicts the second class."""
    link: str | None = None
    """From scores to probabilities: "softmax", or "logistic" for each class against the rest."""
    precedence: Indices | None = None
    """The classes in the order of LIBLINEAR's labels, which settles ties."""
    sigmoids: Floats | None = None
    """In place of a `link`: Platt's slope and offset for each output, as two rows."""

    def about(self, centre: Floats) -> "LinearModel":
        """The same model, for rows that are measured from `centre`."""
        return replace(self, intercept=self.intercept + self.coef @ centre)

    def values(self, X: Matrix) -> Floats:
        """Rows × outputs, in float64."""
        rows = X.shape[0]
        widened = 0 if X.dtype == np.float64 else X.size // max(rows, 1)
        step = max(1, 4 * _CHUNK // (4 * widened + self.coef.shape[0]))
        out = np.empty((rows, self.coef.shape[0]))
        weights = self.coef.T
        if sp.issparse(X) and not sp.issparse(weights) and X.size < len(weights):
            # SciPy would transpose all the weights, for the sake of these few.
            used, columns = np.unique(X.indices, return_inverse=True)
            X, weights = sp.csr_array((X.data, columns, X.indptr), (rows, len(used))), weights[used]
        if sp.issparse(X) and not sp.issparse(weights):
            weights = np.ascontiguousarray(weights)
        with np.errstate(over="ignore", invalid="ignore"):
            for at in range(0, rows, step):
                part = (X if step >= rows else to_predict(X, slice(at, at + step))) @ weights
                out[at : at + step] = part.toarray() if sp.issparse(part) else part
            out += self.intercept
        if not (math.isfinite(out.min(initial=0)) and math.isfinite(out.max(initial=0))):
            raise InputError(
                "The scores overflow on these rows. Scale them like the training data."
            )
        return out

    def _by_blocks(self, function: Callable[[Floats], NDArray[Any]], X: Matrix) -> NDArray[Any]:
        """``function(self.values(X))``, without the values of all rows at once."""
        rows, step = X.shape[0], max(1, _CHUNK // self.coef.shape[0])
        if rows <= step:
            return function(self.values(X))
        # Each sparse product would otherwise transpose the weights.
        is_dense = isinstance(self.coef, np.ndarray)
        model = replace(self, coef=np.asfortranarray(self.coef)) if is_dense else self
        first = function(model.values(to_predict(X, slice(step))))
        out = np.empty((rows, *first.shape[1:]), first.dtype)
        out[:step] = first
        for at in range(step, rows, step):
            out[at : at + step] = function(model.values(to_predict(X, slice(at, at + step))))
        return out

    def predict(self, X: Matrix, n_jobs: int | None = None) -> NDArray[Any]:
        if self.classes is None:
            return self.values(X).ravel()
        return np.asarray(self.classes[self._by_blocks(self._winners, X)])

    def _winners(self, values: Floats) -> Indices:
        order = self.precedence
        if values.shape[1] > 1:
            best = (values if order is None else values[:, order]).argmax(axis=1)
            return np.asarray(best if order is None else order[best])
        return np.where(values == 0, 0 if order is None else order[1], values > 0).ravel()

    def log_probabilities(self, X: Matrix) -> Floats:
        return self._by_blocks(self._log_probabilities, X)

    def _log_probabilities(self, values: Floats) -> Floats:
        if self.sigmoids is not None:
            values = -(values * self.sigmoids[0] + self.sigmoids[1])
        if values.shape[1] == 1:
            return np.asarray(-np.logaddexp(0, values * (1, -1)))
        if self.link == "logistic" or self.sigmoids is not None:
            values = -np.logaddexp(0, -values)
        values -= values.max(axis=1, keepdims=True)
        return np.asarray(values - np.log(np.exp(values).sum(axis=1, keepdims=True)))

    def probabilities(self, X: Matrix, n_jobs: int | None = None) -> Floats:
        out = self.log_probabilities(X)
        return np.asarray(np.exp(out, out=out))


_FIELDS = ("learning_rate", "undone", "objective", "loss", "accuracy", "val_loss", "val_accuracy")


@dataclass(frozen=True, eq=False)
class LinearFit(Fit):
    model: LinearModel
    settings: LinearSettings
    history: tuple[Epoch, ...] = ()
    duals: tuple[Any, ...] = ()
    """The dual solutions, for a warm start. They are never stored."""

    section = "linear"

    @property
    def least_version(self) -> int:
        return 1 if self.model.sigmoids is None else 3

    def shortfall(self) -> str:
        settings: Any = self.settings
        if Status.MAX_EPOCHS in self.statuses:
            return (
                f"Gradient descent was still improving after max_epochs={settings.max_epochs}. "
                "Raise max_epochs, or use solver='auto' for the exact solution."
            )
        if Status.DIVERGED in self.statuses:
            return (
                "Gradient descent diverged, so the model has the best weights from before that. "
                "Lower learning_rate, or scale the features."
            )
        if self.history and Status.STALLED in self.statuses:
            return (
                "Gradient descent stopped improving, perhaps far from the optimum."
                f"{self._gap_sentence()} Change learning_rate or batch_size, or use solver='auto' "
                "for the exact solution."
            )
        return super().shortfall()

    def store(self, header: Header, arrays: Arrays) -> None:
        model = self.model
        header["link"] = model.link
        arrays["coef"] = model.coef.toarray() if sp.issparse(model.coef) else model.coef
        arrays["intercept"] = model.intercept
        if model.sigmoids is not None:
            arrays["sigmoids"] = model.sigmoids
        if model.classes is not None:
            encode_classes(model.classes, header, arrays)
        if self.history:
            table = [[record.get(name, math.nan) for name in _FIELDS] for record in self.history]
            arrays["history"] = np.array(table, np.float64)

    @classmethod
    def restore(
        cls, header: Header, arrays: Checked, settings: Any, *user_objects: Any
    ) -> tuple[LinearModel, int, dict[str, Any]]:
        intercept = arrays.floats("intercept", None).astype(np.float64)
        coef = np.asarray(arrays.floats("coef", len(intercept), header["shape"][1]), np.float64)
        classes = arrays.classes(header) if settings.kind.task is Task.CLASSIFICATION else None
        count = 1 if classes is None else len(classes)
        outputs = 1 if count == 2 and not settings.scores_both_classes else count
        require(len(intercept) == outputs, "its classes do not fit its outputs")
        require(header["link"] in (None, "logistic", "softmax"), "its link is unknown")
        problems = 1 if settings.objective(1.0, count).is_joint else outputs
        is_calibrated = getattr(settings, "probability", False)
        sigmoids = arrays.floats("sigmoids", 2, outputs) if is_calibrated else None
        model = LinearModel(coef, intercept, classes, header["link"], sigmoids=sigmoids)
        return model, problems, {"history": _history(arrays)}


def _history(arrays: Checked) -> tuple[Epoch, ...]:
    if "history" not in arrays.arrays:
        return ()
    table = arrays.floats("history", None, len(_FIELDS), finite=False)
    require(np.isfinite(table[:, :2]).all(), "its history lacks a learning rate")
    records: list[Epoch] = []
    for epoch, line in enumerate(table.tolist(), 1):
        values = dict(zip(_FIELDS, line, strict=True))
        if math.isnan(values["val_accuracy"]):
            del values["val_loss"], values["val_accuracy"]
        records.append({"epoch": epoch} | values | {"undone": bool(values["undone"])})
    return tuple(records)
