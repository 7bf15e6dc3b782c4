"""The targets of a regression: their deviation, and whether a tube is too wide for them."""

from typing import Any

import numpy as np

from maxmargin._core.data import require_range, row_weights
from maxmargin._core.parameters import SCALED_EPSILON, Settings, Spelling, as_argument
from maxmargin._core.rows import Floats

_SAMPLE = 20_000  # targets


def _weighted(y: Any, sample_weight: Any) -> tuple[Floats, Floats]:
    """The targets that have weight, and their weights over the largest."""
    weights = row_weights(sample_weight, len(y), lambda message: None)
    used = weights > 0
    return np.asarray(y, np.float64)[used], weights[used] / weights.max()


def deviation(y: Any, sample_weight: Any) -> float:
    """The weighted standard deviation, or 1 if the targets are all the same."""
    targets, weights = _weighted(y, sample_weight)
    require_range(1.0, weights, targets)
    if not (span := float(np.ptp(targets))):
        return 1.0
    errors = (targets - np.average(targets, weights=weights)) / span  # Squares must not underflow.
    return span * float(np.sqrt(np.average(errors**2, weights=weights))) or 1.0


def deviation_changes(y: Any, weights: Floats) -> Floats:
    """The share by which leaving out each row changes `deviation`."""
    scores = (y - np.average(y, weights=weights)) / deviation(y, weights)
    shares = weights / weights.sum()
    rest = np.maximum(1 - shares, 1e-16)
    return np.asarray(np.sqrt(np.maximum(1 - shares * scores**2 / rest, 0) / rest) - 1)


def tube_warning(
    settings: Settings, y: Any, sample_weight: Any, spell: Spelling = as_argument
) -> str:
    """Empty unless the tube about some constant holds most of the targets.

    It must hold most of their distinct values too: no ε is to blame for a y that is mostly 0.
    """
    declared, epsilon = settings.parameters.get("epsilon"), vars(settings).get("epsilon")
    if not (declared and declared.is_argument and epsilon):
        return ""
    if np.ndim(y) > 1:
        each = (tube_warning(settings, own, sample_weight, spell) for own in np.transpose(y))
        return next((f"Column {k} of y: {own}" for k, own in enumerate(each) if own), "")
    width = SCALED_EPSILON * deviation(y, sample_weight) if epsilon == "scale" else epsilon
    if sample_weight is None and len(y) <= _SAMPLE:  # A quick look settles the usual case.
        ordered, half = np.sort(np.asarray(y, np.float64)), len(y) // 2
        if (ordered[: len(y) - half] + 2 * width < ordered[half:]).all():
            return ""
    targets, weights = _weighted(y, sample_weight)
    if len(targets) > _SAMPLE:
        rows = np.random.default_rng(0).integers(len(targets), size=_SAMPLE)
        targets, weights = targets[rows], weights[rows]
    values, places = np.unique(targets, return_inverse=True)
    below = np.append(0, np.bincount(places, weights).cumsum())
    ends = values.searchsorted(values + 2 * width, "right")
    holds_most = ends - np.arange(len(values)) > max(len(values) / 2, 1)
    share = float(((below[ends] - below[:-1]) * holds_most).max() / below[-1])
    if share <= 0.5:
        return ""
    if epsilon == "scale":
        cure = "A few extreme targets inflate the deviation. Give epsilon as a smaller number."
    elif "scale" in declared.rule.choices:
        cure = f"Lower it, or give {spell('epsilon', 'scale')}."
    else:
        cure = "Lower it."
    return (
        f"{spell('epsilon', epsilon)} is too wide for these targets: {share:.0%} of them lie "
        f"within {width:.3g} of one constant, and errors that small cost nothing. {cure}"
    )
