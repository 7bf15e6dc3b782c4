"""The learning curves of gradient descent."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from maxmargin._core.errors import InputError
from maxmargin._core.public import public
from maxmargin.plot import inputs, style

_CURVES = {
    "objective": ("objective", style.GREEN),
    "loss": ("training loss", style.BLUE),
    "val_loss": ("held-out loss", style.ORANGE),
}


@public("maxmargin.plot")
def history(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the learning curves of gradient descent: the objective and the losses by epoch.

    The curves are those of the model's `history_`: the objective, the loss on the training rows,
    and the loss on the held-out rows if `fit` had an `eval_set`. The learning rate is a dotted line
    on a second vertical axis, with a cross at each epoch that the schedule undid. An axis is
    logarithmic if its values span more than a factor of 20.

    Parameters
    ----------
    model : estimator
        A fitted `LinearClassifier` with `solver="sgd"`, or a search or a pipeline that ends in one.
        The exact solvers have no epochs.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. With None, a new figure is made.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on. `ax.figure.savefig(path)` saves the picture.

    See Also
    --------
    maxmargin.schedules : The ways in which the learning rate can change.

    Examples
    --------
    >>> from maxmargin import LinearClassifier, plot
    >>> X, y = [[0.0, 0.0], [1.0, 0.0], [2.0, 2.0], [3.0, 2.0]], [0, 0, 1, 1]
    >>> model = LinearClassifier(solver="sgd", random_state=0)
    >>> for _ in range(5):
    ...     model = model.partial_fit(X, y, classes=[0, 1])
    >>> ax = plot.history(model)
    >>> [line.get_label() for line in ax.lines]
    ['objective', 'training loss']
    """
    records = getattr(inputs.estimator_in(model), "history_", None)
    if not records:
        raise InputError("This model has no epochs. They come from LinearClassifier(solver='sgd').")

    def column(name: str) -> Any:
        return np.array([record.get(name, np.nan) for record in records], np.float64)

    ax, epochs = style.axes_or_new(ax, (6.4, 3.8)), column("epoch")
    dots: Any = {"marker": "." if len(records) <= 30 else ""}
    lines = [
        ax.plot(epochs, column(name), color=colour, label=title, **dots)[0]
        for name, (title, colour) in _CURVES.items()
        if np.isfinite(column(name)).any()
    ]
    losses = np.concatenate([column(name) for name in _CURVES])
    losses = losses[np.isfinite(losses)]
    if len(losses) and 0 < 20 * losses.min() < losses.max():
        ax.set_yscale("log")
    ax.set(xlabel="epoch", ylabel="loss")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))

    twin: Any = ax.twinx()
    rates = column("learning_rate")
    steps = {"color": style.GREY, "ls": ":", "drawstyle": "steps-mid", "label": "learning rate"}
    lines += twin.plot(epochs, rates, **steps, **dots)
    if (undone := column("undone") == 1).any():
        cross = {"color": style.RED, "label": "epoch undone", "markersize": 3, "mew": 0.7}
        lines += twin.plot(epochs[undone], rates[undone], "x", **cross)
    twin.set_ylabel("learning rate")
    if 0 < 20 * rates.min() < rates.max():
        twin.set_yscale("log")
    else:
        twin.set_ylim(0, 1.05 * rates.max())
    # The twin is drawn last, so only its legend covers every line.
    twin.legend(handles=lines, fontsize="small", loc="upper right")
    return ax
