"""What a kernel machine is to learn: its labels and weights, divided into subproblems."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxmargin._core import data
from maxmargin._core.checkpoint import Checkpoint
from maxmargin._core.errors import InputError
from maxmargin._core.progress import Monitor
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats, Indices
from maxmargin.kernels.plan import KernelPlan
from maxmargin.linear.parameters import JOINT_HINGES
from maxmargin.svm.model import KernelFit
from maxmargin.svm.multiclass import pair_of
from maxmargin.svm.parameters import DualSettings


class Subset(NamedTuple):
    """The rows of one subproblem, which gives one output of the model."""

    title: str
    size: int
    rows: Callable[[], tuple[Indices, Floats]]
    """Its rows and their targets. Made on demand, as all pairs together may outweigh X."""
    constant: float | None = None
    """Its value, if a side has no rows and there is nothing to solve."""


class Subsets:
    """They are made on demand, as a thousand classes have half a million pairs."""

    def __init__(self, sizes: list[int], make: Callable[[int], Subset]) -> None:
        self.sizes, self._make = sizes, make

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, number: int) -> Subset:
        return self._make(number)

    def __iter__(self) -> Iterator[Subset]:
        return map(self._make, range(len(self)))


class TrainingSet(NamedTuple):
    subsets: Subsets
    weights: Floats
    """`row_weights` times the weight of each row's class."""
    row_weights: Floats
    classes: Any = None
    codes: Indices | None = None
    class_weights: Floats | None = None
    pairwise: bool = False
    is_joint: bool = False
    scale: float = 1.0
    """The factor on the objectives."""

    @property
    def shares_rows(self) -> bool:
        """Whether several problems are on the same rows: targets, or classes against the rest."""
        return len(self.subsets) > 1 and not self.pairwise

    @property
    def sizes(self) -> list[int]:
        """The rows of each problem."""
        if self.is_joint:
            return [int(np.count_nonzero(self.weights))]
        return self.subsets.sizes


class Job(NamedTuple):
    """What the subproblems of one fit share."""

    settings: DualSettings
    data: TrainingSet
    plan: KernelPlan
    cache_bytes: float
    monitor: Monitor
    checkpoint: Checkpoint
    earlier: KernelFit | None
    """The fit to start from."""


def training_set(
    settings: DualSettings, rows: int, y: Any, sample_weight: Any, warn: Callable[[str], None]
) -> TrainingSet:
    weights = row_weights = data.row_weights(sample_weight, rows, warn)
    if settings.kind.task is not Task.CLASSIFICATION:
        has_targets = settings.kind.task is Task.REGRESSION
        targets = np.asarray(y, np.float64) if has_targets else np.ones(rows)
        data.require_range(settings.C, weights, targets)
        return TrainingSet(_whole(weights, targets), weights, row_weights)
    classes, codes = data.classes_of(y)
    class_weights = data.class_weights(settings.class_weight, classes, codes)
    if settings.class_weight is not None and not settings.uses_nu:
        weights = data.row_weights(row_weights * class_weights[codes], rows, warn)
    elif settings.class_weight is not None and np.ptp(class_weights):
        warn("class_weight scales C, which a ν machine lacks. Use sample_weight.")
    pairwise, scale = settings.multi_class == "ovo" or len(classes) == 2, 1.0
    if settings.multi_class in JOINT_HINGES and pairwise:
        # With f = f₁ − f₀, either hinge is half the binary objective at twice the cost.
        weights, scale = 2 * weights, 0.5
    data.require_range(settings.C, weights)
    subsets = _by_class(settings, classes, codes, weights, pairwise)
    is_joint = settings.multi_class in JOINT_HINGES and not pairwise
    return TrainingSet(
        subsets, weights, row_weights, classes, codes, class_weights, pairwise, is_joint, scale
    )


def restricted(settings: DualSettings, whole: TrainingSet, kept: NDArray[np.bool_]) -> TrainingSet:
    """The same problems, with a weight of 0 on all other rows."""
    weights = whole.weights * kept
    if whole.codes is None:
        by_row = np.zeros((len(kept), len(whole.subsets)))
        for number, subset in enumerate(whole.subsets):
            rows, by_row[rows, number] = subset.rows()
        subsets = _whole(weights, by_row)
    else:
        if settings.uses_nu:  # The classes keep their balance, on which a feasible ν depends.
            before, after = (np.bincount(whole.codes, each) for each in (whole.weights, weights))
            factors = before / np.where(after, after, 1) * after.sum() / before.sum()
            weights *= factors[whole.codes]
        subsets = _by_class(settings, whole.classes, whole.codes, weights, whole.pairwise)
    return whole._replace(subsets=subsets, weights=weights, row_weights=whole.row_weights * kept)


def _whole(weights: Floats, targets: Floats) -> Subsets:
    """A problem for each column of the targets."""
    used, columns = np.flatnonzero(weights), targets.reshape(len(targets), -1).T

    def make(number: int) -> Subset:
        return Subset("The data is", len(used), lambda: (used, columns[number][used]))

    return Subsets([len(used)] * len(columns), make)


def _by_class(
    settings: DualSettings, classes: NDArray[Any], codes: Indices, weights: Floats, pairwise: bool
) -> Subsets:
    labels = classes.tolist()
    used = np.flatnonzero(weights)
    used = used[np.argsort(codes[used], kind="stable")]
    edges = np.searchsorted(codes[used], np.arange(len(classes) + 1)).tolist()
    totals = np.bincount(codes, weights, len(classes)).tolist()
    infeasible = ", so the specified nu is infeasible" * settings.uses_nu
    data.require_two_classes(classes, totals, infeasible)

    def pair(number: int) -> Subset:
        i, j = pair_of(number, len(labels))
        first, second = used[edges[i] : edges[i + 1]], used[edges[j] : edges[j + 1]]
        return subset(
            f"Classes {labels[i]!r} and {labels[j]!r}",
            len(first) + len(second),
            lambda: (np.concatenate([first, second]), _SIGNS.repeat([len(first), len(second)])),
            totals[i],
            totals[j],
        )

    def against_rest(i: int) -> Subset:
        if not totals[i]:
            return Subset("", 0, lambda: (used[:0], _SIGNS[:0]), data.ABSENT_CLASS_SCORE)
        return subset(
            f"Class {labels[i]!r} and the rest",
            len(used),
            lambda: (used, np.where(codes[used] == i, 1.0, -1.0)),
            totals[i],
            sum(totals) - totals[i],
        )

    def subset(title: str, size: int, rows: Any, positive: float, negative: float) -> Subset:
        if not (positive and negative):
            return Subset(title, 0, rows, float(np.sign(positive - negative)))
        most = 2 * min(positive, negative) / (positive + negative)
        if settings.uses_nu and settings.nu > most * (1 + 1e-12):
            raise InputError(
                f"The specified nu is infeasible. {title} are so unbalanced that nu can be at "
                f"most {most:.6g}; got nu={settings.nu:g}."
            )
        return Subset(f"{title} are", size, rows)

    if pairwise:
        counts = [edges[i + 1] - edges[i] for i in range(len(labels))]
        sizes = [a and b and a + b for i, a in enumerate(counts) for b in counts[i + 1 :]]
        subsets = Subsets(sizes, pair)
    else:
        subsets = Subsets([len(used) if total else 0 for total in totals], against_rest)
    least, most = min(filter(None, totals)), max(totals) if pairwise else sum(totals)
    if settings.uses_nu and settings.nu > 2 * least / (least + most):
        for _ in subsets:  # The first that is infeasible raises.
            pass
    return subsets


_SIGNS = np.array([1.0, -1.0])
