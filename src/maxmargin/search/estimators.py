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

from maxmargin._core.backend import RemoteRows, computed, computed_together, devices, is_on_device
from maxmargin._core.errors import InputError, SettingError
from maxmargin._core.estimator import (
    PublicEstimator,
    Warner,
    arguments_of,
    constructor_of,
    warn_of_settings,
)
from maxmargin._core.parameters import EPSILON, Settings, require, whole
from maxmargin._core.progress import progress
from maxmargin._core.public import public
from maxmargin._core.rows import Floats, normal_matrix
from maxmargin.search.grid import Grid, gammas_warning, grid_of
from maxmargin.search.parameters import EPSILONS, NOT_OF_A_SEARCH, SEARCH_PARAMETERS
from maxmargin.search.path import FIT_TIME, SCORE, SCORE_TIME, UNCONVERGED, Fold, Search
from maxmargin.search.scorers import (
    DEFAULT_SCORING,
    named_scorings,
    pinball_scorer,
    readable,
    sklearn_scorer,
)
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
    own = SEARCH_PARAMETERS | ({"epsilons": EPSILONS} if "epsilon" in passed_on else {})
    return constructor_of(f"{settings.kind.estimator}CV", own | passed_on, "Cs", "gammas")


class _SearchMixin:
    """It goes before scikit-learn's mixins, which have a `score` of their own."""

    _estimator_class: ClassVar[Any]
    # With metadata routing, groups reach the splitter unasked, as they do in GridSearchCV.
    __metadata_request__fit: ClassVar = {"groups": True}
    Cs: Any
    gammas: Any
    cv: Any
    scoring: Any
    refit: Any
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
        scorings, epsilons = self._scorings(), getattr(self, "epsilons", None)
        model = self._model(**{} if epsilons is None else {"epsilon": 0.0})
        settings = model._settings()
        # Once for the search and the refit, so that a Dask collection is computed once.
        X, y, sample_weight, groups = model._training_data(settings, X, y, sample_weight, groups)
        with progress(type(self).__name__, shown=bool(settings.verbose)) as report:
            listener, rows = Warner(report), X if callable(self.kernel) else normal_matrix(X)
            grid = grid_of(settings, rows, y, self.Cs, self.gammas, sample_weight, epsilons)
            folds = self._folds(rows, y, groups)
            scoring = scorings or self.scoring
            search = Search.of(settings, rows, y, sample_weight, scoring, listener.warn)
            self._warn_of_arguments(settings, search)
            result = grid_search(search, grid, folds, listener)
        listener.conclude(stacklevel=3)
        fitted = _attributes(grid, result, list(scorings or ["score"]))
        if callable(self.refit):
            result = _as_chosen(self.refit(fitted["cv_results_"]), grid, result)
        if has_best := bool(self.refit or not scorings):
            fitted |= {"best_index_": result.best_index, "best_params_": result.best_point}
            fitted |= {} if callable(self.refit) else {"best_score_": result.best_score}
        fitted["multimetric_"] = bool(scorings)
        if self.refit:
            start, names = time.perf_counter(), getattr(model, "feature_names_in_", None)
            best = self._model(**result.refit_changes)
            best._train(X, y, search.weights, lambda: {"feature_names": names}, is_refit=True)
            fitted |= {"best_estimator_": best, "refit_time_": time.perf_counter() - start}
            fitted |= {k: vars(best)[k] for k in _FROM_BEST_ESTIMATOR if k in vars(best)}
        self.__dict__ = {k: v for k, v in vars(self).items() if not k.endswith("_")} | fitted
        if has_best and (message := grid.edge_warning(result.best_point)):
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
            Higher is better. Without `scoring` it is the accuracy, or in regression R². Of several
            scorers, it is the one that `refit` names, or else the first.
        """
        extra = {} if sample_weight is None else {"sample_weight": sample_weight}
        best, scoring = self._best, self.scoring
        if scorings := self._scorings():
            scoring = next(iter(scorings.values()))
        if scoring is None and not getattr(self, "quantile", None):
            return float(best.score(X, y, **extra))
        scorer = self._scorer(scoring)
        if is_on_device(X) and not callable(self.kernel):
            y, *weights = computed(y, *extra.values())
            X = readable(scorer, devices().rows_for(best, X))
            return float(scorer(best, X, y, **dict(zip(extra, weights, strict=True))))
        return float(computed_together(scorer)(best, X, y, **extra))

    @property
    def scorer_(self) -> Any:
        """The scorer of `scoring`, or a dict of several."""
        check_is_fitted(self, "cv_results_")  # Made anew, so that a stored search holds no code.
        if several := named_scorings(self.scoring):
            return {name: self._scorer(own) for name, own in several.items()}
        return self._scorer(self.scoring)

    def _scorer(self, scoring: Any) -> Any:
        if scoring is None and (quantile := getattr(self, "quantile", None)):
            return pinball_scorer(quantile)
        task = self._estimator_class._settings_class.kind.task
        return sklearn_scorer(DEFAULT_SCORING[task] if scoring is None else scoring)

    def _scorings(self) -> dict[str, Any] | None:
        """If there are several: each by its name, and first the one that `refit` names."""
        refit, several = self.refit, named_scorings(self.scoring)
        require("refit", refit, SEARCH_PARAMETERS["refit"].rule)
        if several is None:
            if isinstance(refit, str) and refit != self.scoring:
                raise SettingError(
                    f"The 'refit' parameter must be True or False, or a function, as scoring has "
                    f"one scorer. Got {refit!r} instead."
                )
            return None
        if refit and not callable(refit) and refit not in several:
            raise SettingError(
                f"With several scorers, refit must name the one that chooses the best point: one "
                f"of {list(several)}. Or it may be False, or a function. Got {refit!r} instead."
            )
        return {refit: several[refit]} | several if isinstance(refit, str) and refit else several

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags = self._estimator_class(kernel=self.kernel).__sklearn_tags__().input_tags
        return tags

    def _warn_of_arguments(self, settings: Any, search: Search) -> None:
        warn_of_settings(settings, search.y, search.weights)
        if message := gammas_warning(settings, self.gammas):
            warnings.warn(message, stacklevel=3)
        if getattr(self, "epsilons", None) is not None and vars(self)["epsilon"] != EPSILON.default:
            warnings.warn("epsilon has no effect with epsilons.", stacklevel=3)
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
        check_is_fitted(self, "cv_results_")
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


def _as_chosen(index: Any, grid: Grid, result: SearchResult) -> SearchResult:
    """With the best point that the function `refit` returned."""
    if not (whole(index) and 0 <= index < len(grid.points)):
        raise InputError(f"refit must return an index under {len(grid.points)}; got {index!r}.")
    return result._replace(best_index=int(index), best_point=grid.points[index])


def _attributes(grid: Grid, result: SearchResult, scorers: list[str]) -> dict[str, Any]:
    return {
        "Cs_": grid.Cs,
        "gammas_": grid.gammas,
        **({"epsilons_": grid.epsilons} if grid.epsilons else {}),
        "n_splits_": result.table.shape[1],
        "cv_results_": _cv_results(grid.points, result.table, scorers),
    }


def _cv_results(points: list[dict[str, Any]], table: Floats, scorers: list[str]) -> dict[str, Any]:
    """As GridSearchCV lays them out."""
    results: dict[str, Any] = {"params": points}
    for name in points[0]:
        values = [point[name] for point in points]
        is_text = any(isinstance(value, str) for value in values)
        results[f"param_{name}"] = np.ma.array(values, object if is_text else None, mask=False)
    columns = {"fit_time": FIT_TIME, "score_time": SCORE_TIME}
    columns |= {f"test_{name}": UNCONVERGED + k if k else SCORE for k, name in enumerate(scorers)}
    for name, column in columns.items():
        results[f"mean_{name}"] = means = table[..., column].mean(axis=1)
        results[f"std_{name}"] = table[..., column].std(axis=1)
        if name.startswith("test_"):
            ranks = rankdata(np.where(np.isnan(means), np.inf, -means), "min")
            results[f"rank_{name}"] = ranks.astype(np.int32)
            for fold, scores in enumerate(table[..., column].T):
                results[f"split{fold}_{name}"] = scores.copy()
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
        8 values. They run from 2⁻³ to 2¹¹. For a kernel without γ, that range is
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
    scoring : str, callable, list or dict, default=None
        The score to maximise: the name of one of scikit-learn's scorers, or a function
        ``scoring(model, X, y)``. None is accuracy. A function gets each fold's model as an `SVC`,
        and is called from one thread at a time. For several scores from the same fits, give a list
        of names, or a dict from names to scorers.
    refit : bool, str or callable, default=True
        Fit the best point to all rows, as `best_estimator_`. Without that, the search cannot
        predict. Of several scorers, name the one that chooses that point. A function gets
        `cv_results_`, and returns the point's index.
    kernel : str or callable, default="rbf"
        The name of a kernel, or a function, as in `SVC`.
    degree : int, default=3
        The power of the polynomial kernel. Other kernels ignore it.
    coef0 : float, default=0.0
        The constant term of the polynomial and sigmoid kernels.
    tol : float, default=0.001
        The solver stops when the KKT conditions are violated by at most this much. Only the final
        fit goes on to close the duality gap too.
    fit_intercept : bool, default=True
        Whether the decision function has a constant. False is much slower.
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
    device : {None, "cpu", "cuda"}, default=None
        Where to train and predict. None works where X lies, so an array of CuPy or PyTorch stays on
        its GPU. ``"cuda"`` moves X to the GPU, and ``"cpu"`` to the host.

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
        That point's mean score over the folds. It is absent if `refit` is a function.
    best_index_ : int
        Its place in `cv_results_`.
    scorer_ : callable or dict
        The scorer of `scoring`, or each of several by its name.
    multimetric_ : bool
        Whether there are several. Their keys in `cv_results_` then end in their names, and the
        best point needs `refit`.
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
        8 values. They run from 2⁻⁴ to 2¹⁰ times the standard deviation of y. For a kernel
        without γ, that range is divided by the variance of the rows in feature space.
    gammas : int or array-like, default=None
        The values of γ to try, which may include ``"scale"`` and ``"auto"``; or how many to spread
        evenly on a log scale. None is 8 values. For the RBF, Laplacian and chi-squared kernels,
        they run from a kernel that is nearly linear to one that sees only the nearest rows. For
        the polynomial and sigmoid kernels, they run from 1/64 of ``"scale"`` to twice that. A
        kernel without γ gives a warning. ``"scale"`` is computed once, from all rows.
    epsilons : int or array-like of float, default=None
        The values of ε to try; or how many to spread evenly on a log scale, from 1/128 to 1/2 of
        the standard deviation of y. None keeps `epsilon`.
    cv : int, splitter or iterable, default=5
        The number of folds, which are not shuffled; any of scikit-learn's splitters; or pairs of
        training and test indices.
    scoring : str, callable, list or dict, default=None
        The score to maximise: the name of one of scikit-learn's scorers, or a function
        ``scoring(model, X, y)``. None is R². A function gets each fold's model as an `SVR`,
        and is called from one thread at a time. For several scores from the same fits, give a list
        of names, or a dict from names to scorers.
    refit : bool, str or callable, default=True
        Fit the best point to all rows, as `best_estimator_`. Without that, the search cannot
        predict. Of several scorers, name the one that chooses that point. A function gets
        `cv_results_`, and returns the point's index.
    epsilon : float or "scale", default=0.1
        The half-width ε of the tube, in the units of y. Smaller errors cost nothing. The search
        warns if it is so wide that it holds most of the targets. ``"scale"``
        is a tenth of the standard deviation of y, computed once from all rows, and puts `tol` in
        units of that deviation. Unless `Cs` lists values, the result is then the same in any unit
        of y.
    quantile : float, default=None
        Fit this quantile of y, as in `SVR`. The default `scoring` is then D² of the pinball loss,
        as R² would favour the mean.
    fit_intercept : bool, default=True
        Whether the decision function has a constant. False is much slower.
    kernel : str or callable, default="rbf"
        The name of a kernel, or a function, as in `SVR`.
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
    device : {None, "cpu", "cuda"}, default=None
        Where to train and predict. None works where X lies, so an array of CuPy or PyTorch stays on
        its GPU. ``"cuda"`` moves X to the GPU, and ``"cpu"`` to the host.

    Attributes
    ----------
    Cs_ : list of float
        The values of C that were tried.
    gammas_ : list of float or str
        The values of γ that were tried.
    epsilons_ : list of float
        The values of ε that were tried. Only with `epsilons`.
    cv_results_ : dict
        The scores and times, with the keys of ``GridSearchCV.cv_results_``. Each value has an entry
        for each point of the grid, with γ varying fastest, then ε.
    best_params_ : dict
        The parameters of the point with the highest mean score; of the first, in a tie.
    best_score_ : float
        That point's mean score over the folds. It is absent if `refit` is a function.
    best_index_ : int
        Its place in `cv_results_`.
    scorer_ : callable or dict
        The scorer of `scoring`, or each of several by its name.
    multimetric_ : bool
        Whether there are several. Their keys in `cv_results_` then end in their names, and the
        best point needs `refit`.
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
