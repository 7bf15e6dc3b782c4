"""scikit-learn's scorers, as a search calls them."""

import inspect
import re
import threading
import zlib
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from maxmargin._core.errors import InputError, SettingError
from maxmargin._core.rows import Floats, Indices, take
from maxmargin.search.scores import usual_score
from maxmargin.svm.estimators import SVC, SVR
from maxmargin.svm.model import KernelFit

_TURN = threading.RLock()  # The user's scorer need not be thread-safe.


def scorer_of(scoring: Any) -> Any:
    if not (callable(scoring) or (isinstance(scoring, str) and scoring in get_scorer_names())):
        raise SettingError(
            "scoring must be one scorer, or the name of one of scikit-learn's, such as 'f1_macro' "
            f"or 'neg_mean_absolute_error'. Got {scoring!r} instead."
        )
    return get_scorer(scoring)


def score_of(scoring: Any, machine: str, is_weighted: bool) -> tuple[Any, bool]:
    """A function for `Study`, and whether it may ask for probabilities."""
    if scoring in (None, "accuracy" if machine == "svc" else "r2"):
        return usual_score, False
    scorer = scorer_of(scoring)
    methods = getattr(scorer, "_response_method", "predict_proba")
    return _Score(scorer, is_weighted and _takes_weights(scorer)), "proba" in np.ravel(methods)[0]


def _takes_weights(scorer: Any) -> bool:
    if hasattr(scorer, "_accept_sample_weight"):  # What GridSearchCV asks.
        return bool(scorer._accept_sample_weight())
    # An older scikit-learn's scorer cannot say. It wraps a metric, or an estimator's score.
    function = getattr(scorer, "_score_func", scorer)
    function = getattr(getattr(scorer, "_estimator", None), "score", function)
    return "sample_weight" in inspect.signature(function).parameters


def _fingerprint(function: Any) -> str:
    """What tells one lambda from another in a checkpoint, as they all have one name."""
    if getattr(function, "__name__", "") != "<lambda>":
        return ""
    code = function.__code__
    text = re.sub(r" at 0x\w+", "", repr((code.co_code, code.co_consts, code.co_names)))
    return f"{zlib.crc32(text.encode()):08x}"


class _Score:
    """Gives a scorer each fold's model as an estimator."""

    def __init__(self, scorer: Any, is_weighted: bool) -> None:
        self._scorer, self._is_weighted = scorer, is_weighted
        self.__name__ = getattr(scorer, "__name__", None) or re.sub(r" at 0x\w+", "", repr(scorer))
        self.fingerprint = _fingerprint(getattr(scorer, "_score_func", scorer))

    def __call__(self, fit: KernelFit, X: Any, y: Any, weights: Floats, rows: Indices) -> float:
        model = (SVC if fit.settings.kind.name == "svc" else SVR)._of(fit)
        extra = {"sample_weight": weights[rows]} if self._is_weighted else {}
        try:
            with _TURN:
                value = self._scorer(model, take(X, rows), y[rows], **extra)
        except (ValueError, AttributeError) as error:
            raise InputError(f"The scorer failed on a fold: {error}") from error
        if np.ndim(value) or isinstance(value, dict):
            raise InputError(f"scoring must give one number; got {value!r}.")
        return float(value)
