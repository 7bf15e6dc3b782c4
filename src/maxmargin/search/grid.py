"""The grid of C, γ and ε, and ranges that suit the data where the user names no values."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.parameters import Spelling, as_argument, plain, require, whole
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats
from maxmargin._core.targets import deviation
from maxmargin._core.threads import ThreadPool
from maxmargin.kernels.gamma import kernel_of
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.plan import KernelPlan
from maxmargin.search.parameters import EPSILONS, SEARCH_PARAMETERS
from maxmargin.svm.parameters import KernelSettings

_POINTS = 8  # on an axis, by default
_SAMPLE = 400  # rows


class Grid(NamedTuple):
    Cs: list[Any]
    gammas: list[Any]
    epsilons: list[Any] | None = None
    """None if ε is not searched for."""

    @property
    def paths(self) -> list[dict[str, Any]]:
        """The points without their C. Each has a regularization path."""
        tubes = [{"epsilon": value} for value in self.epsilons or ()] or [{}]
        return [tube | {"gamma": gamma} for tube in tubes for gamma in self.gammas]

    @property
    def points(self) -> list[dict[str, Any]]:
        """In the order of GridSearchCV."""
        return [{"C": C} | path for C in self.Cs for path in self.paths]

    def edge_warning(self, best: dict[str, Any]) -> str:
        """Empty unless a best value is the least or the greatest of at least three."""
        notes = []
        for name, values in (
            ("C", self.Cs),
            ("gamma", self.gammas),
            ("epsilon", self.epsilons or []),
        ):
            numbers = sorted({value for value in values if not isinstance(value, str)})
            if len(numbers) > 2 and best[name] and best[name] in (numbers[0], numbers[-1]):
                end = "least" if best[name] == numbers[0] else "greatest"
                notes.append(f"{name}={best[name]:g} is the {end} tried")
        if not notes:
            return ""
        note = ", and ".join(notes)
        return f"The best point lies on the edge of the grid: {note}. A wider one may do better."


def grid_of(
    settings: KernelSettings,
    X: Any,
    y: Any,
    Cs: Any,
    gammas: Any,
    sample_weight: Any = None,
    epsilons: Any = None,
) -> Grid:
    """Each of `Cs`, `gammas` and `epsilons` is a list of values, their number, or None."""
    if np.ndim(y) > 1:
        raise InputError(f"A search is for one target, and y has {np.shape(y)[1]}. Tune each.")
    Cs, gammas = _checked("Cs", Cs), _checked("gammas", gammas)
    if epsilons is not None and whole(epsilons := _checked("epsilons", epsilons)):
        unit = deviation(y, sample_weight)
        epsilons = _log_spaced(unit / 128, unit / 2, epsilons)
    if whole(gammas):
        has_gamma = "gamma" in settings.kernel_class.parameters
        gammas = _log_spaced(*_gamma_range(settings, X), gammas) if has_gamma else ["scale"]
    if whole(Cs) and settings.epsilon == "scale":  # Rounding must not depend on the unit of y.
        unit = deviation(y, sample_weight)
        Cs = [unit * C for C in _log_spaced(*_cost_range(settings, X, 1.0), Cs)]
    elif whole(Cs):
        unit = float(np.std(y)) if settings.kind.task is Task.REGRESSION else 1.0
        Cs = _log_spaced(*_cost_range(settings, X, unit or 1.0), Cs)
    return Grid(Cs, gammas, epsilons)


def gammas_warning(settings: KernelSettings, gammas: Any, spell: Spelling = as_argument) -> str:
    """Empty unless `gammas` was given for a kernel that has no γ."""
    if gammas is None or "gamma" in settings.kernel_class.parameters:
        return ""
    kernel = "a kernel function" if callable(settings.kernel) else spell("kernel", settings.kernel)
    return f"gammas has no effect with {kernel}."


def _checked(name: str, given: Any) -> Any:
    """A count, or a list."""
    require(name, given, SEARCH_PARAMETERS.get(name, EPSILONS).rule)
    if given is None:
        return _POINTS
    return given if whole(given) else [plain(value) for value in given]


def _log_spaced(low: float, high: float, count: int) -> list[float]:
    values = np.geomspace(low, high, count) if count > 1 else [np.sqrt(low * high)]
    return [float(f"{value:.3g}") for value in values]


def _cost_range(settings: KernelSettings, X: Any, unit: float) -> tuple[float, float]:
    """C is in the `unit` of the targets, over that of the kernel's values."""
    low, high = (2**-4, 2**10) if settings.kind.task is Task.REGRESSION else (2**-3, 2**11)
    if "gamma" not in settings.kernel_class.parameters and not callable(settings.kernel):
        K = _sample_matrix(settings, X)
        unit /= float(K.diagonal().mean() - K.mean()) or 1.0  # the variance in feature space
    return unit * low, unit * high


def _gamma_range(settings: KernelSettings, X: Any) -> tuple[float, float]:
    """From a kernel that is nearly linear, to one that sees only the nearest rows."""
    scale = kernel_of(settings.replace(gamma="scale"), X).gamma
    if not settings.kernel_class.is_radial:
        return scale / 64, scale * 2
    # K = exp(−γ · distance), so its values at a tiny γ give the kernel's own distances.
    tiny = 1e-4 * (scale if settings.kernel_class.is_euclidean else np.sqrt(scale / X.shape[1]))
    distances = -np.log(np.maximum(_sample_matrix(settings.replace(gamma=tiny), X), 1e-300))
    distances = distances[distances > 1e-11] / tiny
    near, median = np.quantile(distances, [0.01, 0.5]) if len(distances) else (1 / scale,) * 2
    return 1 / (64 * median), min(4 / near, 1024 / median)


def _sample_matrix(settings: KernelSettings, X: Any) -> Floats:
    """The kernel matrix of a random sample of the rows."""
    rows = np.random.default_rng(0).permutation(X.shape[0])[:_SAMPLE]
    kernel = kernel_of(settings, X)
    sample = X[np.ix_(rows, rows)] if kernel.is_given else X[rows]
    kernel.check_domain(sample)
    plan, every_row = KernelPlan(kernel, sample, centred=True), np.arange(len(rows))
    return Gram(plan, every_row, ThreadPool(1), 0).exact_block(every_row)


def linear_grid(settings: Any, X: Any, y: Any, Cs: Any) -> Grid:
    """For a linear model, which has no γ. Its C is in the unit of the targets, over the total
    variance of the rows."""
    if isinstance(Cs := _checked("Cs", Cs), list):
        return Grid(Cs, [])
    sample = X[np.arange(0, X.shape[0], 1 + X.shape[0] // _SAMPLE)].astype(np.float64)
    if sp.issparse(sample):  # Only the columns in use, as there may be billions.
        columns = np.unique(sample.indices, return_inverse=True)[1]
        means = np.bincount(columns, sample.data) / sample.shape[0]
        variance = np.square(sample.data).sum() / sample.shape[0] - means @ means
    else:
        variance = sample.var(axis=0).sum()
    unit = float(np.std(y) or 1) if settings.kind.task is Task.REGRESSION else 1.0
    unit /= variance if variance > 0 else 1.0
    if settings.objective(1.0, 2).link:  # The logistic loss has about an eighth of the curvature.
        unit *= 8
    return Grid(_log_spaced(unit * 2**-7, unit * 2**7, Cs), [])
