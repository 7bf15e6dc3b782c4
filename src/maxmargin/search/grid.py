"""The values of C and γ to try, where the user names none."""

from typing import Any

import numpy as np

from maxmargin._core.errors import SettingError
from maxmargin._core.parameters import whole
from maxmargin._core.rows import Floats
from maxmargin._core.threads import ThreadPool
from maxmargin.kernels.gamma import kernel_of
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.plan import KernelPlan
from maxmargin.svm.parameters import KernelSettings

_POINTS = 8
_SAMPLE = 400  # rows


def grid_of(
    settings: KernelSettings, X: Any, y: Any, Cs: Any, gammas: Any
) -> tuple[list[Any], list[Any]]:
    """Each is a list of values, their number, or None."""
    Cs, gammas = _checked("Cs", Cs), _checked("gammas", gammas, "scale", "auto")
    has_gamma = "gamma" in settings.kernel_class.parameters
    if not isinstance(gammas, list):
        gammas = _spaced(*_gamma_range(settings, X), gammas or _POINTS) if has_gamma else ["scale"]
    if not isinstance(Cs, list):
        # C is in units of the labels over the kernel's values.
        unit = float(np.std(y)) or 1.0 if settings.kind.name == "svr" else 1.0
        low, high = (2**-4, 2**10) if settings.kind.name == "svr" else (2**-3, 2**11)
        if not has_gamma and not callable(settings.kernel):
            K = _sample(settings, X)
            unit /= float(K.diagonal().mean() - K.mean()) or 1.0
        Cs = _spaced(unit * low, unit * high, Cs or _POINTS)
    return Cs, gammas


def _checked(name: str, given: Any, *words: str) -> Any:
    if given is None or (whole(given) and given > 0):
        return given
    listed = given if np.ndim(given) == 1 else []
    values = [v.item() if isinstance(v, np.generic) else v for v in listed]
    if not values or not all(
        v in words if isinstance(v, str) else isinstance(v, int | float) and 0 < v < np.inf
        for v in values
    ):
        raise SettingError(
            f"The {name!r} parameter must be None, a count, or a list of finite numbers above 0. "
            f"Got {given!r} instead."
        )
    return values


def _spaced(low: float, high: float, count: int) -> list[float]:
    values = np.geomspace(low, high, count) if count > 1 else [np.sqrt(low * high)]
    return [float(f"{value:.3g}") for value in values]


def _gamma_range(settings: KernelSettings, X: Any) -> tuple[float, float]:
    """From a kernel that is nearly linear, to one that sees only the nearest rows."""
    scale = kernel_of(settings.replace(gamma="scale"), X).gamma
    if not settings.kernel_class.is_radial:
        return scale / 64, scale * 2
    probe = 1e-4 * (scale if settings.kernel_class.is_euclidean else np.sqrt(scale / X.shape[1]))
    distances = -np.log(np.maximum(_sample(settings.replace(gamma=probe), X), 1e-300))
    distances = distances[distances > 1e-11] / probe
    near, usual = np.quantile(distances, [0.01, 0.5]) if len(distances) else (1 / scale,) * 2
    return 1 / (64 * usual), min(4 / near, 1024 / usual)


def _sample(settings: KernelSettings, X: Any) -> Floats:
    rows, kernel = (
        np.random.default_rng(0).permutation(X.shape[0])[:_SAMPLE],
        kernel_of(settings, X),
    )
    part = X[np.ix_(rows, rows)] if kernel.is_given else X[rows]
    kernel.check_domain(part)
    everyone = np.arange(len(rows))
    return Gram(KernelPlan(kernel, part, centred=True), everyone, ThreadPool(1), 0).exact_block(
        everyone
    )


def edge_warning(Cs: list[Any], gammas: list[Any], best: dict[str, Any]) -> str:
    """Empty unless a best value is the least or the greatest of at least three."""
    notes = []
    for name, values in ("C", Cs), ("gamma", gammas):
        numbers = sorted({value for value in values if not isinstance(value, str)})
        if len(numbers) > 2 and best[name] in (numbers[0], numbers[-1]):
            end = "least" if best[name] == numbers[0] else "greatest"
            notes.append(f"{name}={best[name]:g} is the {end} tried")
    note = ", and ".join(notes)
    return (
        note and f"The best point lies on the edge of the grid: {note}. A wider one may do better."
    )
