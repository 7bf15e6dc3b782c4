"""The score of a model that predicts the same for every row, which a useful model must beat."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.data import classes_of
from maxmargin._core.registry import Task, settings_of
from maxmargin._core.rows import Floats
from maxmargin._core.stopping import Status
from maxmargin.linear.model import LinearFit, LinearModel
from maxmargin.search.path import Fold
from maxmargin.search.scorers import pinball_scorer, scorer_of


class Constant(NamedTuple):
    value: Any
    """What it predicts."""
    scores: Floats
    """On each fold."""


def best_constant(
    task: Task, y: Any, weights: Floats, scoring: Any, folds: Sequence[Fold], quantile: float | None
) -> Constant:
    """Of the commonest and the rarest class, or of the mean and the `quantile` or median."""
    settings = settings_of("linearsvr" if task is Task.REGRESSION else "logistic")
    scoring = pinball_scorer(quantile) if quantile and not scoring else scoring
    scorer = scorer_of(scoring, settings, bool(np.ptp(weights)))
    found = []
    for value, model in _models(task, y, weights, quantile or 0.5):
        nothing, ended = np.zeros(1), (Status.CONVERGED,)
        fit: Any = LinearFit(
            model, settings, (len(y), 1), nothing, nothing, np.zeros(1, int), ended
        )
        # A class that it never predicts has no precision.
        with warnings.catch_warnings(action="ignore"):
            scores = [scorer(fit, np.zeros((len(t), 1)), y[t], weights[t]) for _, t in folds]
        found.append(Constant(value, np.array(scores)))
    return max(found, key=lambda constant: round(constant.scores.mean(), 12))


def _models(task: Task, y: Any, weights: Floats, share: float) -> Iterator[tuple[Any, LinearModel]]:
    """Each is a linear model with only an intercept, which any scorer can take."""
    if task is Task.REGRESSION:
        for value in float(np.average(y, weights=weights)), float(np.quantile(y, share)):
            yield value, LinearModel(np.zeros((1, 1)), np.array([value]))
        return
    classes, codes = classes_of(y)
    totals = np.bincount(codes, weights)
    for k in totals.argmax(), totals.argmin():
        logits = np.log(np.maximum(totals / totals.max(), 1e-300))
        logits[k] = 1e-9  # It just wins, and so the probabilities stay near the shares.
        intercept = np.diff(logits) if len(classes) == 2 else logits
        link = "logistic" if len(classes) == 2 else "softmax"
        coef = np.zeros((len(intercept), 1))
        yield classes[k].item(), LinearModel(coef, intercept, classes, link)
