"""Scoring a fit on the held-out rows of a fold.

The default scores are computed here, so that `maxmargin tune` imports scikit-learn only when it is
asked for one of its scorers.
"""

import contextlib
import dis
import inspect
import re
import threading
import uuid
import zlib
from typing import Any

import numpy as np

import maxmargin
from maxmargin._core.backend import DeviceRows
from maxmargin._core.errors import InputError, SettingError
from maxmargin._core.parameters import among, plain
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats
from maxmargin.svm.model import KernelFit
from maxmargin.svm.parameters import DualSettings
from maxmargin.svm.standardised import restored

DEFAULT_SCORING = {Task.CLASSIFICATION: "accuracy", Task.REGRESSION: "r2"}
_LOCK = threading.RLock()  # The user's scorer need not be thread-safe.


class Scorer:
    """Accuracy, or R², as scikit-learn defines them."""

    name, fingerprint, definition = "usual_score", "", ""
    """What a checkpoint records of it."""
    needs_probabilities = False
    count = 1
    """Of its scores. Several come as a list."""

    def __call__(self, fit: KernelFit, X: Any, y: Any, weights: Floats) -> Any:
        predictions = fit.model.predict(X, 1)
        is_regression = fit.settings.kind.task is Task.REGRESSION
        if not weights.any() or (is_regression and len(y) < 2):
            return np.nan
        if not is_regression:
            return float(np.average(predictions == y, weights=weights))
        error = weights @ np.square(y - predictions)
        spread = weights @ np.square(y - np.average(y, weights=weights))
        return float(1 - error / spread if spread else not error)


class SklearnScorer(Scorer):
    """One of scikit-learn's, or the user's function. It gets each fold's model as an estimator."""

    def __init__(self, scoring: Any, estimator: str, is_weighted: bool) -> None:
        self._estimator_class = getattr(maxmargin, estimator)
        self._scorer = scorer = sklearn_scorer(scoring)
        self.name = getattr(scorer, "__name__", None) or _without_addresses(scorer)
        # These attributes are private to scikit-learn. Each is read once, here or in
        # `_takes_weights`, and may be missing: then probabilities are fitted just in case.
        metric = getattr(scorer, "_score_func", scorer)
        methods = getattr(scorer, "_response_method", "predict_proba")
        self.fingerprint, self.definition = _fingerprint(metric), _definition(metric)
        self.needs_probabilities = "proba" in np.ravel(methods)[0]
        self._is_weighted = is_weighted and _takes_weights(scorer, metric)

    def __call__(self, fit: KernelFit, X: Any, y: Any, weights: Floats) -> float:
        model = self._estimator_class._of(fit)
        extra = {"sample_weight": weights} if self._is_weighted else {}
        try:
            with _LOCK:
                value = self._scorer(model, readable(self._scorer, X), y, **extra)
        except (ValueError, AttributeError) as error:
            raise InputError(f"The scorer failed on a fold: {error}") from error
        if np.ndim(value) or isinstance(value, dict):
            raise InputError(
                f"A scorer must give one number; got {value!r}. For several scores, give scoring "
                "as a dict of scorers."
            )
        return float(value)


class SeveralScorers(Scorer):
    def __init__(self, scorers: list[Scorer]) -> None:
        self._scorers, self.count = scorers, len(scorers)
        self.name, self.fingerprint, self.definition = (
            ", ".join(getattr(each, part) for each in scorers)
            for part in ("name", "fingerprint", "definition")
        )
        self.needs_probabilities = any(each.needs_probabilities for each in scorers)

    def __call__(self, fit: KernelFit, X: Any, y: Any, weights: Floats) -> Any:
        return [scorer(fit, X, y, weights) for scorer in self._scorers]


class StandardisedScorer(Scorer):
    """For a search on y / `unit`. The scorer that it wraps gets models and targets in y's units."""

    def __init__(self, scorer: Scorer, settings: DualSettings, unit: float) -> None:
        self._scorer, self._settings, self._unit = scorer, settings, unit
        self.name, self.fingerprint = scorer.name, f"{scorer.fingerprint} in units of {unit!r}"
        self.count = scorer.count

    def __call__(self, fit: KernelFit, X: Any, y: Any, weights: Floats) -> Any:
        point = {"C": fit.settings.C * self._unit, "gamma": fit.settings.gamma, "n_jobs": 1}
        if self._settings.epsilon != "scale":
            point["epsilon"] = fit.settings.epsilon * self._unit
        fit = restored(fit, self._settings.replace(**point), self._unit)
        return self._scorer(fit, X, y * self._unit, weights)


def named_scorings(scoring: Any) -> dict[str, Any] | None:
    """Each of several scorers by its name; or None if `scoring` is a single one."""
    if not isinstance(scoring, dict | list | tuple | set):
        return None
    is_named = bool(scoring) and all(isinstance(name, str) for name in scoring)
    if not is_named or len(set(scoring)) < len(scoring):
        raise SettingError(
            "For several scores, scoring must be a list of different names, or a dict from names "
            f"to scorers. Got {scoring!r} instead."
        )
    names = sorted(scoring) if isinstance(scoring, set) else scoring
    return dict(scoring) if isinstance(scoring, dict) else {name: name for name in names}


def pinball_scorer(quantile: float) -> Any:
    """What R² is to the mean."""
    from sklearn.metrics import d2_pinball_score, make_scorer

    return make_scorer(d2_pinball_score, alpha=quantile)


def scorer_of(scoring: Any, settings: Any, is_weighted: bool) -> Scorer:
    kind, quantile = settings.kind, getattr(settings, "quantile", None)

    def single(own: Any) -> Scorer:
        own = pinball_scorer(quantile) if own is None and quantile else own
        is_usual = own is None or among(own, DEFAULT_SCORING[kind.task])
        return Scorer() if is_usual else SklearnScorer(own, kind.estimator, is_weighted)

    several = named_scorings(scoring)
    return SeveralScorers([*map(single, several.values())]) if several else single(scoring)


def sklearn_scorer(scoring: Any) -> Any:
    from sklearn.metrics import get_scorer, get_scorer_names

    if not (callable(scoring) or (isinstance(scoring, str) and scoring in get_scorer_names())):
        raise SettingError(
            "scoring must be a scorer, or the name of one of scikit-learn's, such as 'f1_macro' "
            f"or 'neg_mean_absolute_error'. Got {scoring!r} instead."
        )
    return get_scorer(scoring)


def readable(scorer: Any, X: Any) -> Any:
    """scikit-learn's scorers only pass X on to the model. The user's function may read it."""
    is_hidden = isinstance(X, DeviceRows) and not hasattr(scorer, "get_metadata_routing")
    return X[np.arange(X.shape[0])] if is_hidden else X


def _takes_weights(scorer: Any, metric: Any) -> bool:
    if accepts := getattr(scorer, "_accept_sample_weight", None):  # What GridSearchCV asks.
        return bool(accepts())
    # An older scikit-learn's scorer cannot say. It wraps a metric, or an estimator's score.
    function = getattr(getattr(scorer, "_estimator", None), "score", metric)
    if hasattr(function, "get_metadata_routing"):  # It is still the scorer: ask the public way.
        method = getattr(function.get_metadata_routing(), "score", None)
        return method is None or "sample_weight" in method.requests
    return "sample_weight" in inspect.signature(function).parameters


def _fingerprint(metric: Any) -> str:
    """What tells one lambda from another in a checkpoint, as they all have one name."""
    if repr(metric).startswith("make_scorer(<lambda>"):
        return uuid.uuid4().hex  # Its code is out of reach, so no checkpoint may match it.
    if getattr(metric, "__name__", "") != "<lambda>":
        return ""
    code = metric.__code__
    text = _without_addresses((code.co_code, code.co_consts, code.co_names))
    return f"{zlib.crc32(text.encode()):08x}"


def _definition(metric: Any) -> str:
    """What tells two of the user's functions apart if they have one name: the code, and the numbers
    and words that are bound in it. A variable that the function itself changes is not one."""
    if not inspect.isfunction(metric) or (metric.__module__ or "").startswith("sklearn."):
        return ""
    code = metric.__code__
    changed = {step.argval for step in dis.get_instructions(code) if step.opname == "STORE_DEREF"}
    bound = [*(metric.__defaults__ or ()), *(metric.__kwdefaults__ or {}).values()]
    for name, cell in zip(code.co_freevars, metric.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The variable has no value yet.
            bound += [] if name in changed else [cell.cell_contents]
    constants = [plain(v) for v in (*code.co_consts, *bound) if not isinstance(v, bool)]
    return f"{zlib.crc32(repr((code.co_code, code.co_names, constants)).encode()):08x}"


def _without_addresses(value: Any) -> str:
    """Its `repr`, the same in every process."""
    return re.sub(r" at 0x\w+", "", repr(value))
