"""A regression in units of its targets' deviation, where `tol` means the same for every y.

Dividing y, ε and C by σ divides the solution by σ, and the objective by σ².
"""

from dataclasses import replace
from typing import Any

import numpy as np

from maxmargin._core.parameters import SCALED_EPSILON
from maxmargin._core.targets import deviation
from maxmargin.svm.model import KernelFit
from maxmargin.svm.parameters import DualSettings


def unit_of(settings: DualSettings, y: Any, sample_weight: Any) -> float | None:
    """σ, or None if the problem is to be solved as it is."""
    if settings.epsilon != "scale":
        return settings.deviation  # type: ignore[no-any-return]
    return None if np.ndim(y) > 1 else deviation(y, sample_weight)  # Several have one each.


def standardised(settings: DualSettings, unit: float) -> DualSettings:
    """The settings for y / `unit`."""
    if settings.epsilon == "scale":
        epsilon, tol = SCALED_EPSILON, settings.tol
    else:
        epsilon, tol = settings.epsilon / unit, settings.tol / unit
    return settings.replace(C=settings.C / unit, epsilon=epsilon, tol=tol, deviation=None)


def restored(fit: KernelFit, settings: DualSettings, unit: float) -> KernelFit:
    """A fit to y / `unit`, as the fit to y that has these settings."""
    known = unit if settings.epsilon == "scale" else None
    return replace(scaled(fit, unit), settings=settings.replace(deviation=known))


def scaled(fit: KernelFit, factor: float) -> KernelFit:
    """With its predictions multiplied by `factor`."""
    new = fit.model.expansion.scaled(factor)
    model, objectives = replace(fit.model, expansion=new), fit.objectives * factor * factor
    settings = fit.settings.replace(C=fit.settings.C * factor)  # A warm start compares the Cs.
    return replace(fit, model=model, settings=settings, objectives=objectives)
