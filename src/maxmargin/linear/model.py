"""A fitted linear model: scores = X · coefᵀ + intercept."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from maxmargin._core.archive import Arrays, Checked, Header, encode_classes, require
from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats, Indices, Matrix
from maxmargin._core.stopping import Status
from maxmargin.linear.parameters import LinearSettings
from maxmargin.linear.schedules import Epoch

_CHUNK = 2**20  # values of X that are widened to float64 at a time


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

    def about(self, centre: Floats) -> "LinearModel":
        """The same model, for rows that are measured from `centre`."""
        return replace(self, intercept=self.intercept + self.coef @ centre)

    def values(self, X: Matrix) -> Floats:
        """Rows × outputs, in float64."""
        rows = X.shape[0]
        step = rows if X.dtype == np.float64 else max(1, _CHUNK * rows // max(X.size, 1))
        out = np.empty((rows, self.coef.shape[0]))
        weights = self.coef.T
        if sp.issparse(X) and not sp.issparse(weights) and X.size < len(weights):
            # SciPy would transpose all the weights, for the sake of these few.
            used, columns = np.unique(X.indices, return_inverse=True)
            X, weights = sp.csr_array((X.data, columns, X.indptr), (rows, len(used))), weights[used]
        with np.errstate(over="ignore", invalid="ignore"):
            for at in range(0, rows, step):
                part = (X if step >= rows else X[at : at + step]) @ weights
                out[at : at + step] = part.toarray() if sp.issparse(part) else part
            out += self.intercept
        if not np.isfinite(out).all():
            raise InputError(
                "The scores overflow on these rows. Scale them like the training data."
            )
        return out

    def predict(self, X: Matrix, n_jobs: int | None = None) -> NDArray[Any]:
        values = self.values(X)
        if self.classes is None:
            return values.ravel()
        order = np.arange(len(self.classes)) if self.precedence is None else self.precedence
        if values.shape[1] > 1:
            return np.asarray(self.classes[order[values[:, order].argmax(axis=1)]])
        at_zero = 0 if self.precedence is None else order[1]
        codes = np.where(values == 0, at_zero, values > 0).ravel()
        return np.asarray(self.classes[codes])

    def log_probabilities(self, X: Matrix) -> Floats:
        values = self.values(X)
        if values.shape[1] == 1:
            return np.asarray(-np.logaddexp(0, values * (1, -1)))
        if self.link == "logistic":
            values = -np.logaddexp(0, -values)
        values -= values.max(axis=1, keepdims=True)
        return np.asarray(values - np.log(np.exp(values).sum(axis=1, keepdims=True)))

    def probabilities(self, X: Matrix, n_jobs: int | None = None) -> Floats:
        return np.asarray(np.exp(self.log_probabilities(X)))


_FIELDS = ("learning_rate", "undone", "objective", "loss", "accuracy", "val_loss", "val_accuracy")


@dataclass(frozen=True, eq=False)
class LinearFit(Fit):
    model: LinearModel
    settings: LinearSettings
    history: tuple[Epoch, ...] = ()
    duals: tuple[Any, ...] = ()
    """The dual solutions, for a warm start. They are never stored."""

    section = "linear"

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
        model = LinearModel(coef, intercept, classes, header["link"])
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
