"""`SVCCV` and `SVRCV`: the grid search as scikit-learn estimators."""

import time
import warnings
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from maxmargin._core.backend import RemoteRows, computed_together
from maxmargin._core.errors import InputError
from maxmargin._core.estimator import (
    PublicEstimator,
    Warner,
    arguments_of,
    constructor_of,
    warn_of_settings,
)
from maxmargin._core.parameters import Settings, require
from maxmargin._core.progress import progress
from maxmargin._core.public import public
from maxmargin._core.rows import normal_matrix
from maxmargin.search.grid import Grid, gammas_warning, grid_of
from maxmargin.search.parameters import NOT_OF_A_SEARCH, SEARCH_PARAMETERS
from maxmargin.search.path import FIT_TIME, SCORE, SCORE_TIME, Fold, Search
from maxmargin.search.scorers import sklearn_scorer
from maxmargin.search.train import SearchResult, grid_search
from maxmargin.svm.estimators import SVC, SVR, has_probabilities

_FROM_BEST_ESTIMATOR = (
    "objective_",
    "duality_gap_",
    "converged_",
    "approximation_",
    "n_features_in_",
    "feature_names_in_",
    "n_iter_",
    "classes_",
)


def search_constructor(settings: type[Settings]) -> Callable[..., None]:
    """The ``__init__`` of the search that tunes a model with these settings."""
    passed_on = {k: v for k, v in arguments_of(settings).items() if k not in NOT_OF_A_SEARCH}
    name = f"{settings.kind.estimator}CV"
    return constructor_of(name, SEARCH_PARAMETERS | passed_on, "Cs", "gammas")


class _SearchMixin:
    """It goes before scikit-learn's mixins, which have a `score` of their own."""

    _estimator_class: ClassVar[Any]
    # With metadata routing, groups reach the splitter unasked, as they do in GridSearchCV.
    __metadata_request__fit: ClassVar = {"groups": True}
    Cs: Any
    gammas: Any
    cv: Any
    scoring: Any
    refit: bool
    kernel: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score every point of the grid, and with `refit` fit the best to all rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows; a data frame or a Dask collection will do. With a precomputed kernel,
            their kernel matrix.
        y : array-like of shape (n_samples,)
            Each row's class, or in regression its target.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight. It counts in training, and in the scores too if the scorer takes
            weights.
        groups : array-like of shape (n_samples,), default=None
            Each row's group, for a splitter such as ``GroupKFold``.

        Returns
        -------
        self
            The fitted search.
        """
        require("refit", self.refit, SEARCH_PARAMETERS["refit"].rule)
        model = self._model()
        settings = model._settings()
        # Once for the search and the refit, so that a Dask collection is computed once.
        X, y, sample_weight, groups = model._training_data(settings, X, y, sample_weight, groups)
        with progress(type(self).__name__, shown=bool(settings.verbose)) as report:
            listener, rows = Warner(report), X if callable(self.kernel) else normal_matrix(X)
            grid = grid_of(settings, rows, y, self.Cs, self.gammas, sample_weight)
            folds = self._folds(rows, y, groups)
            search = Search.of(settings, rows, y, sample_weight, self.scoring, listener.warn)
            self._warn_of_arguments(settings, search)
            result = grid_search(search, grid, folds, listener)
        listener.conclude(stacklevel=3)
        fitted = _attributes(grid, result)
        if self.refit:
            start, names = time.perf_counter(), getattr(model, "feature_names_in_", None)
            best = self._model(**result.refit_changes)
            best._train(X, y, search.weights, lambda: {"feature_names": names}, is_refit=True)
            fitted |= {"best_estimator_": best, "refit_time_": time.perf_counter() - start}
            fitted |= {k: vars(best)[k] for k in _FROM_BEST_ESTIMATOR if k in vars(best)}
        self.__dict__ = {k: v for k, v in vars(self).items() if not k.endswith("_")} | fitted
        if message := grid.edge_warning(result.best_point):
            warnings.warn(message, stacklevel=2)
        return self

    def predict(self, X: Any) -> Any:
        """The prediction of `best_estimator_` for each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows. With a precomputed kernel, their kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Classes, or in regression numbers.
        """
        return self._best.predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The score of `best_estimator_` on these rows, by `scoring`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows. With a precomputed kernel, their kernel values against the training rows.
        y : array-like of shape (n_samples,)
            Their true classes or targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight in the score.

        Returns
        -------
        float
            Higher is better. Without `scoring` it is the accuracy, or in regression R².
        """
        extra = {} if sample_weight is None else {"sample_weight": sample_weight}
        if self.scoring is None:
            return float(self._best.score(X, y, **extra))
        return float(computed_together(sklearn_scorer(self.scoring))(self._best, X, y, **extra))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags = self._estimator_class(kernel=self.kernel).__sklearn_tags__().input_tags
        return tags

    def _warn_of_arguments(self, settings: Any, search: Search) -> None:
        warn_of_settings(settings, search.y, search.weights)
        if message := gammas_warning(settings, self.gammas):
            warnings.warn(message, stacklevel=3)
        if settings.probability and not (self.refit or search.scorer.needs_probabilities):
            message = "probability=True has no effect with refit=False and this scoring."
            warnings.warn(message, stacklevel=3)

    def _model(self, **changes: Any) -> Any:
        """The estimator to tune, with the arguments that the search passes on."""
        values = {k: v for k, v in vars(self).items() if k in self._estimator_class._argument_names}
        return self._estimator_class(**values | changes)

    def _folds(self, X: Any, y: Any, groups: Any) -> list[Fold]:
        splitter = check_cv(self.cv, y, classifier=is_classifier(self))
        X = np.empty((len(y), 0)) if isinstance(X, RemoteRows) else X
        folds = [_fold(split, len(y)) for split in splitter.split(X, y, groups)]
        if not folds:
            raise InputError("cv gave no folds. If it is an iterator, it may have been used up.")
        return folds

    @property
    def _best(self) -> Any:
        check_is_fitted(self, "best_params_")
        if "best_estimator_" not in vars(self):
            raise AttributeError("The search has no model, as it was fitted with refit=False.")
        return vars(self)["best_estimator_"]


def _fold(split: Any, rows: int) -> Fold:
    """Masks and negative indices become plain ones."""
    try:
        fold = Fold(*(np.arange(rows)[np.asarray(part)] for part in split))
    except (IndexError, TypeError) as error:
        raise InputError(
            f"cv must give pairs of indices of training and test rows: {error}"
        ) from error
    if not (fold.train.size and fold.test.size):
        raise InputError("cv gave a fold without training rows, or without test rows.")
    return fold


def _attributes(grid: Grid, result: SearchResult) -> dict[str, Any]:
    return {
        "Cs_": grid.Cs,
        "gammas_": grid.gammas,
        "n_splits_": result.table.shape[1],
        "cv_results_": _cv_results(grid.points, result),
        "best_index_": result.best_index,
        "best_params_": result.best_point,
        "best_score_": result.best_score,
    }


def _cv_results(points: list[dict[str, Any]], result: SearchResult) -> dict[str, Any]:
    """As GridSearchCV lays them out."""
    table, means = result.table, result.mean_scores
    results: dict[str, Any] = {"params": points}
    for name in ("C", "gamma"):
        values = [point[name] for point in points]
        is_text = any(isinstance(value, str) for value in values)
        results[f"param_{name}"] = np.ma.array(values, object if is_text else None, mask=False)
    for fold, scores in enumerate(table[..., SCORE].T):
        results[f"split{fold}_test_score"] = scores.copy()
    for name, column in ("test_score", SCORE), ("fit_time", FIT_TIME), ("score_time", SCORE_TIME):
        results[f"mean_{name}"] = table[..., column].mean(axis=1)
        results[f"std_{name}"] = table[..., column].std(axis=1)
    ranks = rankdata(np.where(np.isnan(means), np.inf, -means), "min")
    results["rank_test_score"] = ranks.astype(np.int32)
    return results


@public()
class SVCCV(_SearchMixin, ClassifierMixin, PublicEstimator):
    """`SVC`, with C and γ chosen by cross-validation.

    It gives the scores of ``GridSearchCV(SVC())`` on the same folds, in less time. For each γ, all
    folds and all values of C share one kernel matrix. Each fold follows the regularization path:
    it tries C in increasing order, and starts each fit from the last solution.

    It warns if the best C or γ is the least or the greatest of three or more, as a wider range may
    then do better.

    Parameters
    ----------
    Cs : int or array-like of float, default=None
        The values of C to try, in any order; or how many to spread evenly on a log scale. None is
        8 values. They run from 2⁻³ to 2¹¹. With the linear or a precomputed kernel, that range is
        divided by the variance of the rows in feature space.
    gammas : int or array-like, default=None
        The values of γ to try, which may include ``"scale"`` and ``"auto"``; or how many to spread
        evenly on a log scale. None is 8 values. For the RBF, Laplacian and chi-squared kernels,
        they run from a kernel that is nearly linear to one that sees only the nearest rows. For
        the polynomial and sigmoid kernels, they run from 1/64 of ``"scale"`` to twice that. A
        kernel without γ gives a warning. ``"scale"`` is computed once, from all rows.
    cv : int, splitter or iterable, default=5
        The number of stratified folds, which are not shuffled; any of scikit-learn's splitters; or
        pairs of training and test indices.
    scoring : str or callable, default=None
        The score to maximise: the name of one of scikit-learn's scorers, or a function
        ``scoring(model, X, y)``. None is accuracy. A function gets each fold's model as an `SVC`,
        and is called from one thread at a time.
    refit : bool, default=True
        Fit the best point to all rows, as `best_estimator_`. Without that, the search cannot
        predict.
    kernel : str or callable, default="rbf"
        ``"linear"``, ``"poly"``, ``"rbf"``, ``"sigmoid"``, ``"laplacian"``, ``"chi2"``,
        ``"precomputed"`` or a function, as in `SVC`.
    degree : int, default=3
        The power of the polynomial kernel. Other kernels ignore it.
    coef0 : float, default=0.0
        The constant term of the polynomial and sigmoid kernels.
    tol : float, default=0.001
        The solver stops when the KKT conditions are violated by at most this much. Only the final
        fit goes on to close the duality gap too.
    class_weight : dict or "balanced", default=None
        A factor on C for each class, as ``{class: factor}``. ``"balanced"`` makes the factors
        inversely proportional to the classes' numbers of rows in each fold's training part.
    multi_class : {"ovo", "ovr"}, default="ovo"
        How to train more than two classes: a binary SVM for each pair of classes, or for each class
        against the rest.
    probability : bool, default=False
        Also fit probabilities, which `predict_proba` and scores such as ``"neg_log_loss"`` need.
        The folds fit them only if the scorer may ask for them.
    random_state : int or RandomState, default=None
        The seed of the inner folds for `probability`, and of an `approximation`. It does not affect
        `cv`.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Under ``multi_class="ovo"``, whether `decision_function` has a column for each class or for
        each pair of classes.
    break_ties : bool, default=False
        Settle a tied vote by the decision values. Otherwise the first of the tied classes wins.
    approximation : {None, "auto", "cells", "nystroem"}, default=None
        For many rows: fit close models in far less time, as in the estimator that it tunes. The
        scores are those of these models. ``"auto"`` chooses anew for each fit.
    cache_size : float, default=200
        Megabytes for cached kernel values, over all threads together. The search may use as much
        again for solutions that are waiting to be scored.
    max_iter : int, default=-1
        The most SMO steps for each subproblem of each fit; -1 is no limit. Reaching it gives a
        `ConvergenceWarning`.
    max_time : float, default=None
        Seconds after which the search stops, with a `ConvergenceWarning`. It works outward from
        the middle γ, and the points that it does not reach score NaN. The final fit has no limit.
    verbose : bool, default=False
        Show progress on standard error.
    n_jobs : int, default=None
        The number of threads; -1 is all cores. None is as many as BLAS may use now, so joblib,
        threadpoolctl and ``OMP_NUM_THREADS`` are obeyed.
    checkpoint : str or path, default=None
        A file in which to keep the scores so far. A search of the same data, folds and parameters
        resumes from it.

    Attributes
    ----------
    Cs_ : list of float
        The values of C that were tried.
    gammas_ : list of float or str
        The values of γ that were tried.
    cv_results_ : dict
        The scores and times, with the keys of ``GridSearchCV.cv_results_``. Each value has an entry
        for each point of the grid, with γ varying faster than C.
    best_params_ : dict
        ``"C"`` and ``"gamma"`` of the point with the highest mean score; of the first, in a tie.
    best_score_ : float
        That point's mean score over the folds.
    best_index_ : int
        Its place in `cv_results_`.
    n_splits_ : int
        The number of folds.
    best_estimator_ : SVC
        The model of the best point, fitted to all rows. It and the attributes below need `refit`.
    refit_time_ : float
        The seconds that its fit took.
    classes_ : ndarray of shape (n_classes,)
        The class labels, in increasing order.
    objective_ : float or ndarray of shape (n_subproblems,)
        The primal objective of `best_estimator_`.
    duality_gap_ : float or ndarray of shape (n_subproblems,)
        Its relative duality gap: `objective_` is within this fraction of the optimum.
    approximation_ : str or None
        The method that it used, or None for an exact fit.
    converged_ : bool
        Whether its solver met `tol`.
    n_iter_ : ndarray of shape (n_subproblems,)
        Its solver's steps.
    n_features_in_ : int
        The number of features in the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a data frame with text column names.

    See Also
    --------
    SVC : The classifier that it tunes.
    SVRCV : The same search for regression.

    References
    ----------
    D. DeCoste and K. Wagstaff (2000). Alpha seeding for support vector machines.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from maxmargin import SVCCV
    >>> X, y = load_iris(return_X_y=True)
    >>> search = SVCCV(Cs=[0.01, 10], gammas=[0.1, 100]).fit(X, y)
    >>> search.best_params_
    {'C': 10, 'gamma': 0.1}
    >>> round(search.best_score_, 2)
    0.98
    >>> search.predict([[5.0, 3.4, 1.5, 0.2]]).tolist()
    [0]
    """

    _estimator_class = SVC
    __init__ = search_constructor(SVC._settings_class)

    def decision_function(self, X: Any) -> Any:
        """The decision values of `best_estimator_` for each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows. With a precomputed kernel, their kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_columns)
            For two classes, f(x), which is positive for ``classes_[1]``. For more, a column for
            each class; or, with ``decision_function_shape="ovo"``, for each pair.
        """
        return self._best.decision_function(X)

    @available_if(has_probabilities)
    def predict_proba(self, X: Any) -> Any:
        """The probability of each class, by `best_estimator_`. It needs ``probability=True``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows. With a precomputed kernel, their kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`. Each row sums to 1.
        """
        return self._best.predict_proba(X)

    @available_if(has_probabilities)
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows. With a precomputed kernel, their kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`.
        """
        return self._best.predict_log_proba(X)


@public()
class SVRCV(_SearchMixin, RegressorMixin, PublicEstimator):
    """`SVR`, with C and γ chosen by cross-validation.

    It gives the scores of ``GridSearchCV(SVR())`` on the same folds, in less time. For each γ, all
    folds and all values of C share one kernel matrix. Each fold follows the regularization path:
    it tries C in increasing order, and starts each fit from the last solution.

    It warns if the best C or γ is the least or the greatest of three or more, as a wider range may
    then do better.

    Parameters
    ----------
    Cs : int or array-like of float, default=None
        The values of C to try, in any order; or how many to spread evenly on a log scale. None is
        8 values. They run from 2⁻⁴ to 2¹⁰ times the standard deviation of y. With the linear or a
        precomputed kernel, that range is divided by the variance of the rows in feature space.
    gammas : int or array-like, default=None
        The values of γ to try, which may include ``"scale"`` and ``"auto"``; or how many to spread
        evenly on a log scale. None is 8 values. For the RBF, Laplacian and chi-squared kernels,
        they run from a kernel that is nearly linear to one that sees only the nearest rows. For
        the polynomial and sigmoid kernels, they run from 1/64 of ``"scale"`` to twice that. A
        kernel without γ gives a warning. ``"scale"`` is computed once, from all rows.
    cv : int, splitter or iterable, default=5
        The number of folds, which are not shuffled; any of scikit-learn's splitters; or pairs of
        training and test indices.
    scoring : str or callable, default=None
        The score to maximise: the name of one of scikit-learn's scorers, or a function
        ``scoring(model, X, y)``. None is R². A function gets each fold's model as an `SVR`,
        and is called from one thread at a time.
    refit : bool, default=True
        Fit the best point to all rows, as `best_estimator_`. Without that, the search cannot
        predict.
    epsilon : float or "scale", default=0.1
        The half-width ε of the tube, in the units of y. Smaller errors cost nothing. The search
        does not tune it, and warns if it is so wide that it holds most of the targets. ``"scale"``
        is a tenth of the standard deviation of y, computed once from all rows, and puts `tol` in
        units of that deviation. Unless `Cs` lists values, the result is then the same in any unit
        of y.
    kernel : str or callable, default="rbf"
        ``"linear"``, ``"poly"``, ``"rbf"``, ``"sigmoid"``, ``"laplacian"``, ``"chi2"``,
        ``"precomputed"`` or a function, as in `SVR`.
    degree : int, default=3
        The power of the polynomial kernel. Other kernels ignore it.
    coef0 : float, default=0.0
        The constant term of the polynomial and sigmoid kernels.
    tol : float, default=0.001
        The solver stops when the KKT conditions are violated by at most this much. Only the final
        fit goes on to close the duality gap too.
    approximation : {None, "auto", "cells", "nystroem"}, default=None
        For many rows: fit close models in far less time, as in the estimator that it tunes. The
        scores are those of these models. ``"auto"`` chooses anew for each fit.
    cache_size : float, default=200
        Megabytes for cached kernel values, over all threads together. The search may use as much
        again for solutions that are waiting to be scored.
    max_iter : int, default=-1
        The most SMO steps for each subproblem of each fit; -1 is no limit. Reaching it gives a
        `ConvergenceWarning`.
    max_time : float, default=None
        Seconds after which the search stops, with a `ConvergenceWarning`. It works outward from
        the middle γ, and the points that it does not reach score NaN. The final fit has no limit.
    verbose : bool, default=False
        Show progress on standard error.
    n_jobs : int, default=None
        The number of threads; -1 is all cores. None is as many as BLAS may use now, so joblib,
        threadpoolctl and ``OMP_NUM_THREADS`` are obeyed.
    checkpoint : str or path, default=None
        A file in which to keep the scores so far. A search of the same data, folds and parameters
        resumes from it.

    Attributes
    ----------
    Cs_ : list of float
        The values of C that were tried.
    gammas_ : list of float or str
        The values of γ that were tried.
    cv_results_ : dict
        The scores and times, with the keys of ``GridSearchCV.cv_results_``. Each value has an entry
        for each point of the grid, with γ varying faster than C.
    best_params_ : dict
        ``"C"`` and ``"gamma"`` of the point with the highest mean score; of the first, in a tie.
    best_score_ : float
        That point's mean score over the folds.
    best_index_ : int
        Its place in `cv_results_`.
    n_splits_ : int
        The number of folds.
    best_estimator_ : SVR
        The model of the best point, fitted to all rows. It and the attributes below need `refit`.
    refit_time_ : float
        The seconds that its fit took.
    objective_ : float
        The primal objective of `best_estimator_`.
    duality_gap_ : float
        Its relative duality gap: `objective_` is within this fraction of the optimum.
    approximation_ : str or None
        The method that it used, or None for an exact fit.
    converged_ : bool
        Whether its solver met `tol`.
    n_iter_ : int
        Its solver's steps.
    n_features_in_ : int
        The number of features in the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a data frame with text column names.

    See Also
    --------
    SVR : The regressor that it tunes.
    SVCCV : The same search for classification.

    References
    ----------
    D. DeCoste and K. Wagstaff (2000). Alpha seeding for support vector machines.

    Examples
    --------
    >>> import numpy as np
    >>> from maxmargin import SVRCV
    >>> X = np.random.RandomState(0).uniform(-3, 3, (60, 1))
    >>> y = np.sin(X[:, 0])
    >>> search = SVRCV(Cs=[0.01, 10], gammas=[0.5, 500], epsilon=0.01).fit(X, y)
    >>> search.best_params_
    {'C': 10, 'gamma': 0.5}
    >>> search.predict([[np.pi / 2]]).round(1).tolist()
    [1.0]
    """

    _estimator_class = SVR
    __init__ = search_constructor(SVR._settings_class)
