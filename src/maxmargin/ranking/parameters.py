"""The ranking SVM and its parameters."""

from collections.abc import Callable
from typing import Any

from maxmargin._core import parameters as shared
from maxmargin._core.parameters import FLAG, like, parameter
from maxmargin._core.registry import Kind, Task
from maxmargin.svm.parameters import KERNEL, KernelSettings


class RankSettings(KernelSettings):
    kind = Kind(
        "rank",
        "RankSVM",
        Task.RANKING,
        "Ranking machine",
        "ranking.train.train",
        "ranking.model.RankFit",
    )

    C: float = shared.COST
    kernel: str | Callable[[Any, Any], Any] = like(KERNEL, default="linear")
    tol: float = like(shared.TOL, default=1e-4)
    cache_size: float = shared.CACHE_SIZE
    max_iter: int = like(shared.MAX_ITER, default=1000)
    normalize: bool = parameter(False, FLAG, "count every query alike, whatever its size")
