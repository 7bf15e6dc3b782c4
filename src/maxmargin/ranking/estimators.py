"""The ranking estimator."""

from typing import Any, ClassVar, Self

import scipy.sparse as sp
from sklearn.utils.validation import column_or_1d

from maxmargin._core.backend import on_any_backend, predicted
from maxmargin._core.estimator import constructor
from maxmargin._core.public import public
from maxmargin.ranking.metrics import pairwise_accuracy
from maxmargin.ranking.parameters import RankSettings
from maxmargin.svm.estimators import KernelEstimator
from maxmargin.svm.model import KernelFit


@public()
class RankSVM(KernelEstimator):
    """The ranking SVM: scores that put the rows of each query in the order of their grades.

    It fits f(x) = w·φ(x) by minimising

        ½‖w‖² + C Σ max(0, 1 − (f(xᵢ) − f(xⱼ)))

    over the pairs of rows in one query where row i has the higher grade, as SVMrank does. It never
    lists the pairs, so with the linear kernel a pass over n rows takes O(n log n) time.

    To cross-validate, split with `GroupKFold`, and enable scikit-learn's metadata routing so that
    `score` receives `qid`. Otherwise each test fold is scored as one query.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a pair's hinge loss. The pairs far outnumber the rows, so a good C is often
        small. Sparse data with many features is fast only if it is.
    kernel : str or callable, default="linear"
        One of the kernels of `SVC`: `"linear"`, `"poly"`, `"rbf"`, `"laplacian"`, `"chi2"`,
        `"precomputed"` or a function. It must be positive semi-definite, so `"sigmoid"` is refused.
        With any but the linear kernel a step takes O(n²) time, which suits up to some tens of
        thousands of rows.
    degree : int, default=3
        The power of the polynomial kernel. Other kernels ignore it.
    gamma : float or {"scale", "auto"}, default="scale"
        The kernel's γ. `"auto"` is 1 / n_features, and `"scale"` divides that by the variance of X.
    coef0 : float, default=0.0
        The constant term of the polynomial kernel. With a degree above 1, it must not be negative.
    normalize : bool, default=False
        Divide each query's loss by its number of pairs, so that large and small queries count
        alike.
    tol : float, default=0.0001
        The relative duality gap at which to stop.
    cache_size : float, default=200
        Megabytes of memory for kernel values and for the solver's factors of them. The linear
        kernel does not use it.
    max_iter : int, default=1000
        The most Newton steps; -1 is no limit. A fit that reaches it gives a `ConvergenceWarning`.
    max_time : float, default=None
        Seconds after which to stop, keep the best model so far, and give a `ConvergenceWarning`.
    verbose : bool, default=False
        Show progress and the current duality gap on standard error.
    n_jobs : int, default=None
        The number of threads; -1 is all cores. None is as many as BLAS may use now, so joblib,
        threadpoolctl and `OMP_NUM_THREADS` are obeyed.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The weights w. Only with the linear kernel.
    support_ : ndarray of shape (n_SV,)
        The row numbers of the support vectors in the training data. Not with the linear kernel.
    support_vectors_ : ndarray or sparse matrix of shape (n_SV, n_features)
        The support vectors; empty if the kernel is precomputed or a function. Not with the linear
        kernel.
    n_support_ : ndarray of shape (1,)
        The number of support vectors. Not with the linear kernel.
    dual_coef_ : ndarray or sparse matrix of shape (1, n_SV)
        The coefficient of each support vector in f. Not with the linear kernel.
    intercept_ : ndarray of shape (1,)
        Always 0, as a constant changes no order.
    objective_ : float
        The primal objective of the model.
    duality_gap_ : float
        (primal − dual) / primal: `objective_` is within this fraction of the optimum.
    converged_ : bool
        Whether the solver met `tol`. If not, `fit` gave a `ConvergenceWarning`.
    n_iter_ : int
        The Newton steps.
    fit_status_ : int
        0 if it converged, and otherwise 1.
    shape_fit_ : tuple of int
        The shape of the training data.
    n_features_in_ : int
        The number of features in the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a data frame with text column names.

    See Also
    --------
    pairwise_accuracy : The measure that `score` returns.
    ndcg : A measure that stresses the top of each ranking.

    References
    ----------
    T. Joachims (2002). Optimizing search engines using clickthrough data.

    T. Joachims (2006). Training linear SVMs in linear time.

    O. Chapelle and S. S. Keerthi (2010). Efficient algorithms for ranking with SVMs.

    Examples
    --------
    >>> from maxmargin import RankSVM
    >>> X = [[3.0, 1.0], [2.0, 1.0], [1.0, 1.0], [9.0, 0.0], [8.0, 0.0]]
    >>> grades, qid = [2, 1, 0, 1, 0], ["a", "a", "a", "b", "b"]
    >>> model = RankSVM().fit(X, grades, qid)
    >>> model.score(X, grades, qid)
    1.0
    >>> (-model.predict([[5.0, 1.0], [7.0, 1.0], [6.0, 1.0]])).argsort().tolist()  # best first
    [1, 2, 0]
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
        """Learn the scores from graded rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows. With a precomputed kernel, their kernel values against the training rows.
        y : array-like of shape (n_samples,)
            Each row's grade: any number, and higher is better. Only the order within a query
            matters.
        qid : array-like of shape (n_samples,), default=None
            Each row's query, as numbers or text, in any order. With None, all rows are one query.
        sample_weight : array-like of shape (n_samples,), default=None
            A factor on the C of the row's query. All rows of a query must have the same.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._train(X, y, sample_weight, qid=qid)

    @on_any_backend
    def predict(self, X: Any) -> Any:
        """Score each row. To rank a query's rows, sort them by falling score.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows. With a precomputed kernel, their kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The scores. Only differences within a query have a meaning.
        """
        return self._predict(X)

    def score(self, X: Any, y: Any, qid: Any = None, sample_weight: Any = None) -> float:
        """The fraction of pairs in the right order: see `pairwise_accuracy`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows. With a precomputed kernel, their kernel values against the training rows.
        y : array-like of shape (n_samples,)
            Each row's grade: any number, and higher is better. Only the order within a query
            matters.
        qid : array-like of shape (n_samples,), default=None
            Each row's query, as numbers or text, in any order. With None, all rows are one query.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each pair in the row's query. All rows of a query must have the same.

        Returns
        -------
        float
            From 0 to 1. Random scores get about 0.5.
        """
        scores, y, qid, sample_weight = predicted(self, X, y, qid, sample_weight)
        return pairwise_accuracy(column_or_1d(y), scores, qid, sample_weight)

    def _adopt(self, fit: KernelFit) -> None:
        super()._adopt(fit)
        if fit.model.expansion.kernel.is_linear:  # The model's one vector is w, not a row.
            del self.support_, self.support_vectors_, self.dual_coef_, self.n_support_

    @property
    def coef_(self) -> Any:
        """The weight of each feature. Only for the linear kernel."""
        coef = super().coef_
        return (coef.toarray() if sp.issparse(coef) else coef)[0]
