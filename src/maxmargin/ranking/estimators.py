"""The ranking estimator."""

from typing import Any, ClassVar, Self

import scipy.sparse as sp
from sklearn.utils.validation import column_or_1d

from maxmargin._core.backend import on_any_backend
from maxmargin._core.estimator import constructor
from maxmargin._core.public import public
from maxmargin.ranking.metrics import pairwise_accuracy
from maxmargin.ranking.parameters import RankSettings
from maxmargin.svm.estimators import KernelEstimator
from maxmargin.svm.model import KernelFit


@public()
class RankSVM(KernelEstimator):
    """Scores that put the rows of each query in the order of their grades.

    It minimises ½‖w‖² + C Σ max(0, 1 − (sᵢ − sⱼ)) over the pairs of one query with yᵢ > yⱼ, and
    never lists them. With `normalize`, each query's sum is divided by its number of pairs. `tol` is
    the relative duality gap. Kernels other than the linear one are for up to 10,000 rows.
    """

    # With metadata routing, a qid that is passed is surely meant for this estimator.
    __metadata_request__fit: ClassVar = {"qid": True}
    __metadata_request__score: ClassVar = {"qid": True}

    __init__ = constructor(RankSettings, "C")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any, qid: Any = None, sample_weight: Any = None) -> Self:
        """Fit to rows with grades `y`. `qid` labels each row's query; without it they are one.

        A query's rows must have one weight, which multiplies its C.
        """
        return self._train(X, y, sample_weight, lambda: {"qid": qid})

    @on_any_backend
    def predict(self, X: Any) -> Any:
        """Each row's score. Only differences within a query have a meaning."""
        return self._predict(X)

    def score(self, X: Any, y: Any, qid: Any = None, sample_weight: Any = None) -> float:
        """The share of pairs in the right order: see `pairwise_accuracy`."""
        return pairwise_accuracy(column_or_1d(y), self.predict(X), qid, sample_weight)

    def _adopt(self, fit: KernelFit) -> None:
        super()._adopt(fit)
        if fit.model.expansion.kernel.is_linear:  # The model's one vector is w, not a row.
            del self.support_, self.support_vectors_, self.dual_coef_, self.n_support_

    @property
    def coef_(self) -> Any:
        """The weight of each feature. Only for the linear kernel."""
        coef = super().coef_
        return (coef.toarray() if sp.issparse(coef) else coef)[0]
