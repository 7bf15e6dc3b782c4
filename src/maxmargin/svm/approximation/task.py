"""What the approximations share: the data of a fit, its limits, and samples of its rows."""

from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.backend import ClusterRows
from maxmargin._core.checkpoint import NO_CHECKPOINT, Checkpoint
from maxmargin._core.progress import Listener, Monitor
from maxmargin._core.rows import Floats, Indices, Matrix, normal_matrix
from maxmargin._core.stopping import Limits
from maxmargin._core.threads import thread_count
from maxmargin.kernels.functions import Kernel
from maxmargin.kernels.gamma import kernel_scale_advice
from maxmargin.svm.parameters import DualSettings
from maxmargin.svm.training_set import TrainingSet, training_set


class LargeJob(NamedTuple):
    settings: DualSettings
    kernel: Kernel
    X: Any
    """Of any layout and type of number, and perhaps larger than memory. Read it by `rows`."""
    targets: Any
    """Each row's target, or the place of its class."""
    data: TrainingSet
    used: Indices
    """The rows to train on, in increasing order."""
    limits: Limits
    listener: Listener
    checkpoint: Checkpoint
    seed: int

    def rows(self, index: Indices) -> Matrix:
        return normal_matrix(self.X[index])

    @property
    def threads(self) -> int:
        remote = isinstance(self.X, ClusterRows)
        return self.X.threads if remote else thread_count(self.settings.n_jobs)

    @property
    def seconds_left(self) -> float:
        return self.limits.seconds_left

    @property
    def classes(self) -> int:
        return 0 if self.data.codes is None else len(self.data.classes)

    def rng(self) -> np.random.Generator:
        """Each step of a fit starts afresh, so that it does not depend on the steps before it."""
        return np.random.default_rng(self.seed)

    def monitor(self, sizes: list[int]) -> Monitor:
        def advice() -> str:
            some = self.rows(self.used[:: 1 + len(self.used) // 2000])
            return kernel_scale_advice(self.kernel, some, self.listener.feature_name)

        return Monitor(self.listener, sizes, advice)

    def weights_of(self, sample: Indices, counts: Floats) -> Floats:
        """Of a sample of the used rows. Each class keeps its weight, and so ν stays feasible."""
        weights = self.data.row_weights[sample] * counts
        if not self.classes:
            return np.asarray(weights)
        codes, totals = self.targets[sample], np.bincount(self.targets, self.data.row_weights)
        return np.asarray(weights * totals[codes] / np.bincount(codes, weights)[codes])

    def on_sample(self, sample: Indices, weights: Floats, settings: DualSettings) -> "LargeJob":
        """The job in which only these rows have weight."""
        everyone = np.zeros(len(self.targets))
        everyone[sample] = weights
        y = self.data.classes[self.targets] if self.classes else self.targets
        data = training_set(settings, len(everyone), y, everyone, lambda _: None)
        return self._replace(settings=settings, data=data, used=sample, checkpoint=NO_CHECKPOINT)

    def sample(self, rows: Indices, size: int) -> tuple[Indices, Floats]:
        """About `size` of these rows, in their order and with some of each class; and for each,
        the number of rows that it stands for."""
        if len(rows) <= size:
            return rows, np.ones(len(rows))
        rng = self.rng()
        chosen = rng.choice(len(rows), size, replace=False)
        if not self.classes:
            return rows[np.sort(chosen)], np.full(size, len(rows) / size)
        codes, least = self.targets[rows], max(size // (16 * self.classes), 1)
        totals = np.bincount(codes, minlength=self.classes)
        is_rare = np.bincount(codes[chosen], minlength=self.classes) < np.minimum(least, totals)
        parts = [chosen[~is_rare[codes[chosen]]]]
        parts += [rng.permutation(np.flatnonzero(codes == k))[:least] for k in is_rare.nonzero()[0]]
        chosen = np.sort(np.concatenate(parts))
        codes = codes[chosen]
        return rows[chosen], totals[codes] / np.bincount(codes)[codes]


def lower_quantile(values: Floats, weights: Floats, share: float) -> float:
    """The greatest of the values that has at most this share of the weight below it."""
    order = np.argsort(values)
    sums = weights[order].cumsum()
    return float(values[order[min(sums.searchsorted(share * sums[-1], "right"), len(sums) - 1)]])
