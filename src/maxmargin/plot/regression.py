"""The tube of a regression."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.rows import Floats, Indices
from maxmargin.analysis.bounds import support_among
from maxmargin.analysis.margins import ON_MARGIN
from maxmargin.analysis.public import labels_of
from maxmargin.plot import inputs, style
from maxmargin.plot.plane import reaching

REGRESSORS = ("svr", "nusvr", "linearsvr")


def tube(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """A regression's function of one feature, within the tube where errors cost nothing.

    With more features, the labels are drawn against the predictions. If the rows are the ones that
    trained the model, its support vectors are circled.
    """
    estimator = inputs.estimator_in(model)
    if estimator._settings_class.kind.name not in REGRESSORS:
        raise InputError(
            f"plot.tube is for SVR, NuSVR and LinearSVR; got {type(estimator).__name__}."
        )
    fit, (record, rows) = inputs.fit_of(estimator), reaching(model, X)
    predictions = record.predict(rows, estimator.n_jobs)
    targets = inputs.numbers_of(labels_of(y, len(predictions)), "y")
    support = support_among(fit, rows)
    epsilon = half_width(fit, targets - predictions, support)
    if (
        estimator._settings_class.kind.name == "linearsvr"
        and epsilon
        and len(targets) == fit.shape[0]
    ):
        support = np.flatnonzero(np.abs(targets - predictions) > (1 - ON_MARGIN) * epsilon)
    if _has_one_feature(X):
        across, name = inputs.numbers_of(X).ravel(), inputs.names_of(X, "feature")[0]
        xs = np.linspace(across.min(), across.max(), 400)
        record, nodes = reaching(model, inputs.like(X, xs[:, np.newaxis]))
        curve = record.predict(nodes, estimator.n_jobs)
    else:
        across, name = predictions, "prediction"
        xs = curve = np.array([across.min(), across.max()])

    ax = style.axes_or_new(ax)
    shown = style.thinned(np.zeros(len(targets), np.int64))
    points, area = np.column_stack([across, targets]), style.dot_area(len(shown))
    key: style.Key = [(style.dots(ax, points[shown], area, c=style.BLUE), "rows")]
    if support is not None and len(support := np.intersect1d(support, shown)):
        key.append(style.rings(ax, points[support], area))
    key.append((ax.plot(xs, curve, color=style.RED, zorder=3, gid="prediction")[0], "prediction"))
    if epsilon:
        look: Any = {"color": style.ORANGE, "alpha": 0.3, "lw": 0, "gid": "tube"}
        band = ax.fill_between(xs, curve - epsilon, curve + epsilon, **look)
        key.append((band, f"tube, ±{epsilon:.3g}"))
    own_name = getattr(y, "name", None)
    style.label_axes(ax, [name, "label" if own_name in (None, "") else own_name])
    style.legend(ax, key, style.sample_note(len(shown), len(targets)))
    return ax


def _has_one_feature(X: Any) -> bool:
    try:
        return bool(np.shape(X)[1:] == (1,))
    except ValueError:  # A kernel function's samples may be ragged.
        return False


def half_width(fit: Fit | None, residuals: Floats, support: Indices | None) -> float | None:
    """ε, if it is known. An old tool's file lacks it, and a ν machine's fit chooses its own."""
    if fit is None or fit.is_foreign:
        return None
    if fit.settings.kind.name != "nusvr":
        return float(fit.settings.epsilon)
    # No support vector is inside the tube, and the free ones are on its edge.
    return None if support is None or not len(support) else float(np.abs(residuals[support]).min())
