"""The tube of a regression."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from maxmargin._core.backend import computed_together
from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.public import public
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats, Indices
from maxmargin.analysis.bounds import support_among
from maxmargin.analysis.margins import ON_MARGIN
from maxmargin.analysis.public import labels_of
from maxmargin.plot import inputs, style
from maxmargin.plot.plane import reaching
from maxmargin.svm.model import KernelFit, approximation_of


@public("maxmargin.plot")
@computed_together
def tube(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a regression's function, within the tube of ±ε in which errors cost nothing.

    With one feature, the labels and the fitted function are drawn against that feature. With more,
    the labels are drawn against the predictions, so that the function is the diagonal.

    The support vectors are circled if the rows are those that trained the model, in their original
    order. A `LinearSVR` stores no rows to compare with, so it checks only their number. A `NuSVR`
    chooses its own ε, so its tube too is drawn only on the training rows. No tube is drawn if ε is
    0, or if the model is from an old tool's file, which does not record it.

    Parameters
    ----------
    model : estimator
        A fitted `SVR`, `NuSVR`, `LinearSVR` or `SVRCV`, or a search or a pipeline that ends in one.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The rows to draw, as `model.predict` takes them. Of more than 4,000 rows only a sample is
        drawn.
    y : array-like of shape (n_samples,)
        The labels of the rows. The name of a series names the vertical axis.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. With None, a new figure is made.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on. `ax.figure.savefig(path)` saves the picture.

    See Also
    --------
    boundary : The corresponding picture of a classifier.

    Examples
    --------
    >>> import numpy as np
    >>> from maxmargin import SVR, plot
    >>> X = np.linspace(0, 6, 30).reshape(-1, 1)
    >>> y = np.sin(X).ravel()
    >>> model = SVR(epsilon=0.2).fit(X, y)
    >>> ax = plot.tube(model, X, y)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['rows', 'support vector', 'prediction', 'tube, ±0.2']
    """
    estimator = inputs.estimator_in(model)
    if estimator._settings_class.kind.task is not Task.REGRESSION:
        raise InputError(
            f"plot.tube is for SVR, NuSVR and LinearSVR; got {type(estimator).__name__}."
        )
    fit, (fitted, rows) = inputs.fit_of(estimator), reaching(model, X)
    if fit:
        fit.require_one_target("plot.tube")
    predictions = fitted.predict(rows, estimator.n_jobs)
    targets = inputs.numbers_of(labels_of(y, len(predictions)), "y")
    support = support_among(fit, rows)
    epsilon = half_width(fit, targets - predictions, support)
    if epsilon and not isinstance(fit, KernelFit) and len(targets) == fit.shape[0]:
        # A linear model keeps no support vectors. They are the rows that are not inside the tube.
        support = np.flatnonzero(np.abs(targets - predictions) > (1 - ON_MARGIN) * epsilon)
    if _has_one_feature(X):
        across, name = inputs.numbers_of(X).ravel(), inputs.names_of(X, "feature")[0]
        xs = np.linspace(across.min(), across.max(), 400)
        fitted, nodes = reaching(model, inputs.like(X, xs[:, np.newaxis]))
        curve = fitted.predict(nodes, estimator.n_jobs)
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
    if fit.settings.parameters["epsilon"].is_argument:
        return float(getattr(fit.settings, "tube", fit.settings.epsilon))
    if approximation_of(fit):
        return None
    # No support vector is inside the tube, and the free ones are on its edge.
    return None if support is None or not len(support) else float(np.abs(residuals[support]).min())
