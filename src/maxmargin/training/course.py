"""What a kernel machine is to learn: its labels and weights, as a list of binary problems."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin.training import data, outputs
from maxmargin.training.outputs import Output
from maxmargin.training.settings import CLASSIFIERS, JOINT_HINGES, REGRESSORS, Settings


class Course(NamedTuple):
    outputs: list[Output]
    weights: Floats
    """With those of the classes."""
    row_weights: Floats
    classes: Any = None
    codes: Indices | None = None
    class_weights: Floats | None = None
    pairwise: bool = False
    is_joint: bool = False
    scale: float = 1.0
    """Of the objectives."""


def course_of(
    settings: Settings, rows: int, y: Any, sample_weight: Any, warn: Callable[[str], None]
) -> Course:
    weights = row_weights = data.row_weights(sample_weight, rows, warn)
    if settings.machine not in CLASSIFIERS:
        targets = np.asarray(y, np.float64) if settings.machine in REGRESSORS else np.ones(rows)
        data.require_range(settings.C, weights, targets)
        return Course(outputs.single(targets, weights), weights, row_weights)
    classes, codes = data.classes_of(y)
    class_weights = data.class_weights(settings.class_weight, classes, codes)
    if settings.machine == "svc":
        weights = data.row_weights(row_weights * class_weights[codes], rows, warn)
    elif np.ptp(class_weights):
        warn("class_weight scales C, which a ν machine lacks. Use sample_weight.")
    pairwise, scale = settings.multi_class == "ovo" or len(classes) == 2, 1.0
    if settings.multi_class in JOINT_HINGES and pairwise:
        # With f = f₁ − f₀, either hinge is half the binary objective at twice the cost.
        weights, scale = 2 * weights, 0.5
    data.require_range(settings.C, weights)
    problems = outputs.by_class(settings, classes, codes, weights, pairwise)
    is_joint = settings.multi_class in JOINT_HINGES and not pairwise
    return Course(
        problems, weights, row_weights, classes, codes, class_weights, pairwise, is_joint, scale
    )
