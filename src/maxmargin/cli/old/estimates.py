"""The estimates that svm_learn prints, by SVMlight's own definitions."""

import sys
from typing import Any

import numpy as np

from maxmargin._core.progress import progress
from maxmargin._core.rows import Floats
from maxmargin.analysis import held_out
from maxmargin.analysis.bounds import precision_and_recall
from maxmargin.cli.messages import Narrator


def vc_dimension(norm: float, squares: Floats, alphas: Floats) -> str:
    """`squares` are the rows' squared distances from the origin, which stand in for the radius."""
    bound = norm**2 * squares[alphas != 0].max(initial=0) + 1
    return f"Estimated VCdim of classifier: VCdim<={bound:.5f}"


def xi_alpha(y: Any, values: Floats, alphas: Floats, squares: Floats, rho: float) -> list[str]:
    is_wrong = rho * np.abs(alphas) * squares.max() + np.maximum(1 - y * values, 0) >= 1
    precision, recall = precision_and_recall(is_wrong, y > 0)
    start, end = "XiAlpha-estimate of the", f"(rho={rho:.2f},depth=0)"
    return [
        f"{start} error: error<={is_wrong.mean():.2%} {end}",
        f"{start} recall: recall=>{recall:.2%} {end}",
        f"{start} precision: precision=>{precision:.2%} {end}",
    ]


def leave_one_out(settings: Any, X: Any, y: Any, weights: Floats) -> list[str]:
    with progress("Leaving rows out", shown=sys.stderr.isatty()) as report:
        is_wrong = held_out.predictions(settings, X, y, weights, listener=Narrator(report)) != y
    precision, recall = precision_and_recall(is_wrong, y > 0)
    figures = {"error": is_wrong.mean(), "recall": recall, "precision": precision}
    return [f"Leave-one-out estimate of the {name}: {name}={v:.2%}" for name, v in figures.items()]
