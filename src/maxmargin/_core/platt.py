"""Platt's sigmoid (Platt, 1999), which turns a decision value into a probability."""

import math

import numpy as np

from maxmargin._core.jit import jit
from maxmargin._core.rows import Floats

FOLDS = 5
"""It is fitted to values that were cross-validated in so many."""


def sigmoid(values: Floats, slope: Floats | float, offset: Floats | float) -> Floats:
    """Platt's 1 / (1 + exp(slope · value + offset))."""
    out = np.array(values, np.float64, order="C")
    out *= slope
    out += offset
    np.logaddexp(0, out, out=out)
    return np.asarray(np.exp(np.negative(out, out=out), out=out))


def fit_sigmoid(values: Floats, signs: Floats, weights: Floats) -> tuple[float, float]:
    """The slope and offset of greatest likelihood, by Newton's method with backtracking
    (Lin, Lin and Weng, 2007).

    The targets are Platt's: a little short of 0 and 1, so the slope is always finite.
    """
    return _fit_sigmoid(*np.array([values, signs, weights], np.float64))


@jit
def _fit_sigmoid(values: Floats, signs: Floats, weights: Floats) -> tuple[float, float]:
    unit, scale, positives = 0.0, 1.0, 0.0
    for r in range(len(values)):
        unit += weights[r] / len(values)
        positives += weights[r] * (signs[r] > 0)
        scale = max(scale, abs(values[r]))
    positives /= unit
    negatives = max(len(values) - positives, 0.0)
    high, low = (positives + 1) / (positives + 2), 1 / (negatives + 2)

    slope, offset, best = 0.0, math.log((negatives + 1) / (positives + 1)), math.inf
    rise = shift = forecast = 0.0  # the step on trial, and what the gradient says of its loss
    for _ in range(1000):
        loss = g0 = g1 = h01 = 0.0
        h00 = h11 = 1e-12
        for r in range(len(values)):
            x, weight, target = values[r] / scale, weights[r] / unit, high if signs[r] > 0 else low
            z = (slope + rise) * x + offset + shift
            e = math.exp(-abs(z))
            loss += weight * (math.log1p(e) + max(z, 0.0) - (1 - target) * z)
            residual = weight * (target - (e if z > 0 else 1) / (1 + e))
            curvature = weight * e / (1 + e) ** 2
            g0, g1 = g0 + residual * x, g1 + residual
            h00, h01, h11 = h00 + curvature * x * x, h01 + curvature * x, h11 + curvature
        if loss > best + 1e-4 * forecast and max(abs(rise), abs(shift)) > 1e-12:
            rise, shift, forecast = rise / 2, shift / 2, forecast / 2
            continue
        slope, offset, best = slope + rise, offset + shift, loss
        determinant = h00 * h11 - h01 * h01
        rise, shift = (h01 * g1 - h11 * g0) / determinant, (h01 * g0 - h00 * g1) / determinant
        forecast = g0 * rise + g1 * shift
        if not 1e-9 * len(values) <= -forecast < math.inf:
            break
    return slope / scale, offset
