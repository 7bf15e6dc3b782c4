"""Choosing C and γ by cross-validation."""

import time
import warnings
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from maxmargin._core.backend import RemoteRows, computed
from maxmargin._core.data import row_weights
from maxmargin._core.errors import InputError
from maxmargin._core.estimator import Warner
from maxmargin._core.files import PathLike
from maxmargin._core.parameters import FLAG, require
from maxmargin._core.progress import Listener, progress
from maxmargin._core.public import PublicClass, public
from maxmargin._core.rows import Floats, normal_matrix
from maxmargin.search.grid import edge_warning, grid_of
from maxmargin.search.path import FIT_TIME, SCORE, SCORE_TIME, Fold, Study
from maxmargin.search.scorers import score_of, scorer_of
from maxmargin.search.train import cross_validate
from maxmargin.svm.estimators import SVC, SVR, has_probabilities

_MIRRORED = (
    "objective_",
    "duality_gap_",
    "converged_",
    "n_features_in_",
    "feature_names_in_",
    "n_iter_",
    "classes_",
)


class _Search(BaseEstimator, metaclass=PublicClass):
    _kind: ClassVar[Any]
    # With metadata routing, groups reach the splitter unasked, as they do in GridSearchCV.
    __metadata_request__fit: ClassVar = {"groups": True}
    Cs: Any
    gammas: Any
    cv: Any
    scoring: Any
    refit: bool
    kernel: Any

    def _keep(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _plain(self, **changes: Any) -> Any:
        values = {k: vars(self)[k] for k in self._kind._argument_names if k in vars(self)}
        return self._kind(**values | changes)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = self._kind(kernel=self.kernel).__sklearn_tags__().input_tags
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score every point of the grid, and fit the best to all rows. Weights count in the scores
        too. `groups` are for the splitter."""
        require("refit", self.refit, FLAG)
        plain = self._plain()
        settings = plain._settings()
        # Once for the search and the refit, so that a Dask collection is computed once.
        X, y, sample_weight = plain._training_data(settings, X, y, sample_weight)
        with progress(type(self).__name__, shown=bool(settings.verbose)) as report:
            listener = Warner(report)
            found = self._search(settings, X, y, sample_weight, groups, listener)
        listener.conclude(stacklevel=3)
        if self.refit:
            start, names = time.perf_counter(), getattr(plain, "feature_names_in_", None)
            best = self._plain(**found["best_params_"], max_time=None, checkpoint=None)
            best._train(X, y, sample_weight, lambda: {"feature_names": names})
            found |= {"best_estimator_": best, "refit_time_": time.perf_counter() - start}
            found |= {name: vars(best)[name] for name in _MIRRORED if name in vars(best)}
        self.__dict__ = {k: v for k, v in vars(self).items() if not k.endswith("_")} | found
        if message := edge_warning(self.Cs_, self.gammas_, self.best_params_):
            warnings.warn(message, stacklevel=2)
        return self

    def _search(
        self, settings: Any, X: Any, y: Any, sample_weight: Any, groups: Any, listener: Listener
    ) -> dict[str, Any]:
        X = X if callable(self.kernel) else normal_matrix(X)
        weights = row_weights(sample_weight, len(y), listener.warn)
        Cs, gammas = grid_of(settings, X, y, self.Cs, self.gammas)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self))
        rows = np.empty((len(y), 0)) if isinstance(X, RemoteRows) else X
        folds = [_fold(split, len(y)) for split in splitter.split(rows, y, computed(groups))]
        if not folds:
            raise InputError("cv gave no folds. If it is an iterator, it may have been used up.")
        score, needs_probabilities = score_of(
            self.scoring, settings.kind.name, sample_weight is not None
        )
        settings = settings.replace(probability=settings.probability and needs_probabilities)
        table = cross_validate(
            Study(settings, X, y, weights, np.array(Cs, float), score), gammas, folds, listener
        )
        results = _results([{"C": C, "gamma": g} for C in Cs for g in gammas], table)
        best = int(results["rank_test_score"].argmin())
        return {
            "Cs_": Cs,
            "gammas_": gammas,
            "n_splits_": len(folds),
            "cv_results_": results,
            "best_index_": best,
            "best_params_": results["params"][best],
            "best_score_": float(results["mean_test_score"][best]),
        }

    @property
    def _best(self) -> Any:
        check_is_fitted(self, "best_params_")
        if "best_estimator_" not in vars(self):
            raise AttributeError("The search has no model, as it was fitted with refit=False.")
        return self.best_estimator_

    def predict(self, X: Any) -> Any:
        """As `best_estimator_` does."""
        return self._best.predict(X)


class _ByScoring:
    """It goes before scikit-learn's mixins, which have a `score` of their own."""

    scoring: Any
    _best: Any

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Of `best_estimator_`, by `scoring`."""
        extra = {} if sample_weight is None else {"sample_weight": sample_weight}
        if self.scoring is None:
            return float(self._best.score(X, y, **extra))
        return float(scorer_of(self.scoring)(self._best, X, y, **extra))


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


def _results(params: list[dict[str, Any]], table: Floats) -> dict[str, Any]:
    """As GridSearchCV lays them out."""
    table = table.reshape(len(params), *table.shape[2:])
    results: dict[str, Any] = {"params": params}
    for name in ("C", "gamma"):
        values = [point[name] for point in params]
        is_text = any(isinstance(value, str) for value in values)
        results[f"param_{name}"] = np.ma.array(values, object if is_text else None, mask=False)
    for fold, scores in enumerate(table[..., SCORE].T):
        results[f"split{fold}_test_score"] = scores.copy()
    for name, column in ("test_score", SCORE), ("fit_time", FIT_TIME), ("score_time", SCORE_TIME):
        results[f"mean_{name}"] = table[..., column].mean(axis=1)
        results[f"std_{name}"] = table[..., column].std(axis=1)
    means = results["mean_test_score"]
    ranks = rankdata(np.where(np.isnan(means), np.inf, -means), "min")
    results["rank_test_score"] = ranks.astype(np.int32)
    return results


@public()
class SVCCV(_ByScoring, ClassifierMixin, _Search):
    """`SVC`, with C and γ chosen by cross-validation.

    It gives what ``GridSearchCV(SVC())`` gives, but its fits share their work. `Cs` and `gammas`
    are lists, or counts of values to spread over a range that suits the data. docs/tuning.md
    explains the rest.
    """

    _kind = SVC

    def __init__(
        self,
        Cs: Any = None,
        gammas: Any = None,
        *,
        cv: Any = 5,
        scoring: str | Callable[..., float] | None = None,
        refit: bool = True,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        class_weight: dict[Any, float] | str | None = None,
        multi_class: str = "ovo",
        probability: bool = False,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        tol: float = 1e-3,
        cache_size: float = 200,
        max_iter: int = -1,
        max_time: float | None = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        checkpoint: PathLike | None = None,
    ) -> None:
        self._keep(locals())

    def decision_function(self, X: Any) -> Any:
        """As `best_estimator_` does."""
        return self._best.decision_function(X)

    @available_if(has_probabilities)
    def predict_proba(self, X: Any) -> Any:
        """As `best_estimator_` does."""
        return self._best.predict_proba(X)

    @available_if(has_probabilities)
    def predict_log_proba(self, X: Any) -> Any:
        """As `best_estimator_` does."""
        return self._best.predict_log_proba(X)


@public()
class SVRCV(_ByScoring, RegressorMixin, _Search):
    """`SVR`, with C and γ chosen by cross-validation, as in `SVCCV`."""

    _kind = SVR

    def __init__(
        self,
        Cs: Any = None,
        gammas: Any = None,
        *,
        cv: Any = 5,
        scoring: str | Callable[..., float] | None = None,
        refit: bool = True,
        epsilon: float = 0.1,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        cache_size: float = 200,
        max_iter: int = -1,
        max_time: float | None = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        checkpoint: PathLike | None = None,
    ) -> None:
        self._keep(locals())
