"""The kernel classifiers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from maxmargin._core.errors import InputError
from maxmargin._core.files import PathLike
from maxmargin._core.rows import Floats
from maxmargin.estimators.kernel import KernelEstimator
from maxmargin.estimators.lazy import lazy
from maxmargin.models.machines import Classifier
from maxmargin.models.voting import by_other_class, vote_scores
from maxmargin.training.result import Fit

_UNSET = "deprecated"  # scikit-learn's default, which arrives with its estimators' get_params()


def has_probabilities(estimator: Any) -> bool:
    if not estimator.probability or estimator.probability == _UNSET:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class _Classifier(ClassifierMixin, KernelEstimator):
    decision_function_shape: str
    break_ties: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X. A weight of 2 counts a row twice."""
        return self._train(X, y, sample_weight)

    @lazy
    def decision_function(self, X: Any) -> Floats:
        """For two classes, a value for each row, positive for ``classes_[1]``.

        For more, a column for each class; or for each pair, with ``decision_function_shape="ovo"``.
        """
        values = self._values(X)
        if len(self.classes_) == 2:
            return -values.ravel()
        by_class = self._model.pairwise and self.decision_function_shape == "ovr"
        return vote_scores(values) if by_class else values

    @lazy
    def predict(self, X: Any) -> Any:
        """The class of each row."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'")
        model, X = self._ready(X)
        if model.break_ties != self.break_ties:  # It may be set after the fit.
            model = replace(model, break_ties=self.break_ties)
        return model.predict(X, self.n_jobs)

    @available_if(has_probabilities)
    @lazy
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class. Near a boundary, the likeliest may not be `predict`'s."""
        model, X = self._ready(X)
        if model.sigmoids is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return np.asarray(model.probabilities(X, self.n_jobs))

    @available_if(has_probabilities)
    @lazy
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))

    @property
    def _model(self) -> Classifier:
        assert isinstance(self._fit.model, Classifier)
        return self._fit.model

    @property
    def _sign(self) -> int:
        return -1 if len(self._model.classes) == 2 else 1

    def _arguments(self) -> dict[str, Any]:
        arguments = super()._arguments()
        if isinstance(arguments["probability"], str) and arguments["probability"] == _UNSET:
            arguments["probability"] = False
        return arguments

    def _show(self, fit: Fit) -> Floats:
        model, expansion = self._model, fit.model.expansion
        self.classes_ = model.classes
        self.class_weight_ = fit.class_weights
        self.intercept_ = self._sign * expansion.intercept + 0.0
        self.n_support_ = model.support_counts.astype(np.int32)
        self.n_iter_ = fit.steps.copy()
        sigmoids = np.empty((2, 0)) if model.sigmoids is None else model.sigmoids
        self.probA_: Floats = sigmoids[0].copy()
        self.probB_: Floats = sigmoids[1].copy()
        matrix = expansion.coefficients
        if not model.pairwise:
            return np.asarray(matrix.toarray().T)
        own = np.arange(len(model.classes)).repeat(model.support_counts)
        return np.ascontiguousarray(
            self._sign * by_other_class(matrix, own, len(model.classes)).T + 0.0
        )


class SVC(_Classifier):
    """Classification with a soft margin, or with ``C=np.inf`` a hard one.

    Its interface is that of ``sklearn.svm.SVC``; docs/api.md lists the additions.
    """

    __module__ = "maxmargin"
    _machine = "svc"

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        probability: bool = False,
        class_weight: dict[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        multi_class: str = "ovo",
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        checkpoint: PathLike | None = None,
    ) -> None:
        self._keep(locals())


class NuSVC(_Classifier):
    """Classification in which at most a share `nu` of the rows violate the margin.

    Its interface is that of ``sklearn.svm.NuSVC``; docs/api.md lists the additions.
    """

    __module__ = "maxmargin"
    _machine = "nusvc"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        probability: bool = False,
        class_weight: dict[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        multi_class: str = "ovo",
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        checkpoint: PathLike | None = None,
    ) -> None:
        self._keep(locals())
