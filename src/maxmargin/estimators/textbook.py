"""The linear classifier as the textbooks state it."""

from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, column_or_1d

from maxmargin._core.errors import InputError
from maxmargin._core.files import PathLike
from maxmargin._core.rows import Floats
from maxmargin.estimators.lazy import lazy
from maxmargin.estimators.linear_base import LinearClassifierBase
from maxmargin.training.data import classes_of
from maxmargin.training.result import LinearFit


def _descends(estimator: Any) -> bool:
    if estimator.solver != "sgd":
        raise AttributeError("partial_fit needs solver='sgd'")
    return True


def _has_probabilities(estimator: Any) -> bool:
    if estimator.loss != "softmax":
        raise AttributeError("Probabilities need loss='softmax'")
    return True


class LinearClassifier(LinearClassifierBase):
    """Scores s = W x + b, with a row of W for each class, that minimise

        mean over the rows of Σ max(0, sₖ − s_y + delta) over the wrong classes k  +  reg · Σ W²

    or the same with `loss` "crammer_singer" or "softmax". ``solver="auto"`` is exact, and
    ``solver="sgd"`` is minibatch gradient descent. docs/linear.md explains the arguments.
    """

    __module__ = "maxmargin"
    _machine = "linearclassifier"
    solver: str

    def __init__(
        self,
        loss: str = "weston_watkins",
        reg: float = 1e-4,
        delta: float = 1.0,
        fit_intercept: bool = True,
        penalize_intercept: bool = False,
        solver: str = "auto",
        learning_rate: Any = "auto",
        batch_size: int | None = 32,
        max_epochs: int = 500,
        random_state: int | np.random.RandomState | None = None,
        *,
        early_stopping: bool = False,
        patience: int | None = 20,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-4,
        max_iter: int = 1000,
        max_time: float | None = None,
        verbose: bool | int = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        checkpoint: PathLike | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, eval_set: Any = None) -> Self:
        """Fit to the rows of X. Each epoch is scored on ``eval_set=(X_val, y_val)``."""
        if eval_set is not None and self.solver == "auto":
            raise InputError("eval_set scores the epochs of solver='sgd'; the exact one has none.")
        return self._train(X, y, sample_weight, lambda: self._held_out(eval_set))

    @available_if(_descends)
    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, eval_set: Any = None
    ) -> Self:
        """One epoch on a part of the data. The first call needs all the `classes` to come."""
        earlier = self._current() if "_fit" in self.__dict__ else None
        if earlier is None and classes is None:
            raise InputError("classes must be passed on the first call to partial_fit.")
        known = self.classes_ if classes is None else classes_of(classes)[0]
        options: dict[str, Any] = {"classes": known, "earlier": earlier}
        if earlier is not None:
            if not np.array_equal(known, self.classes_):
                raise InputError(f"classes={known} differs from the earlier {self.classes_}.")
            self._check_like_training_data(X)
            options["feature_names"] = earlier.feature_names
        return self._train(X, y, sample_weight, lambda: options | self._held_out(eval_set))

    @available_if(_has_probabilities)
    @lazy
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class."""
        return np.asarray(np.exp(self.predict_log_proba(X)))

    @available_if(_has_probabilities)
    @lazy
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`; finite even where that is 0."""
        model, X = self._ready(X)
        return model.log_probabilities(X)

    def _held_out(self, eval_set: Any) -> dict[str, Any]:
        if eval_set is None:
            return {}
        if isinstance(eval_set, list) and len(eval_set) == 1:  # as boosting libraries write it
            eval_set = eval_set[0]
        if not isinstance(eval_set, tuple | list) or len(eval_set) != 2:
            raise InputError("eval_set must be a pair, (X_val, y_val).")
        try:
            X, y = self._check_like_training_data(eval_set[0]), column_or_1d(eval_set[1])
            check_consistent_length(X, y)
        except ValueError as error:
            raise InputError(f"eval_set: {error}") from error
        return {"eval_set": (X, y)}

    def _adopt(self, fit: LinearFit) -> None:
        super()._adopt(fit)
        self.history_ = list(fit.history)
