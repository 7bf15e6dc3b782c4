"""What a user may give as a `structure`: a `Structure` of their own, or `Multiclass`.

`structured.parameters` imports this file, so it must not import NumPy until it is needed.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from maxmargin._core.errors import SettingError
from maxmargin._core.public import PublicClass, public

if TYPE_CHECKING:
    from maxmargin._core.rows import Floats

METHODS = ("joint_feature", "loss", "inference", "loss_augmented_inference")
SLACK_METHOD = "slack_rescaled_inference"


class _PublicProtocol(PublicClass, type(Protocol)):  # type: ignore[misc]
    """The metaclass of a protocol that is `public`."""


@public()
@runtime_checkable
class Structure(Protocol, metaclass=_PublicProtocol):
    """The methods that describe a kind of output to `StructuredSVM`.

    A structure defines the joint feature map Ψ(x, y) and the loss Δ(y, ŷ), and finds the best
    output under given weights w. Inputs x and outputs y are whatever these methods take. Any object
    with the four methods will do; it need not inherit from this class.

    For `rescaling="slack"`, add a fifth method, `slack_rescaled_inference(x, y, w)`. It returns the
    output ŷ that maximises Δ(y, ŷ) · (1 + w·Ψ(x, ŷ) − w·Ψ(x, y)).

    The methods are called from one thread. They must not change their arguments.

    See Also
    --------
    check_structure : Tests an implementation.
    Multiclass : A built-in structure.

    Examples
    --------
    The simplest structure has the two outputs −1 and 1.

    >>> import numpy as np
    >>> from maxmargin import Structure, StructuredSVM
    >>> class Sign:
    ...     def joint_feature(self, x, y):
    ...         return y * x
    ...     def loss(self, y, other):
    ...         return float(y != other)
    ...     def inference(self, x, w):
    ...         return max([-1, 1], key=lambda other: other * (w @ x))
    ...     def loss_augmented_inference(self, x, y, w):
    ...         return max([-1, 1], key=lambda other: self.loss(y, other) + other * (w @ x))
    >>> isinstance(Sign(), Structure)
    True
    >>> X = np.array([[2.0, 1.0], [-1.0, -1.0], [1.0, 2.0]])
    >>> StructuredSVM(Sign()).fit(X, [1, -1, 1]).predict(X)
    [1, -1, 1]
    """

    def joint_feature(self, x: Any, y: Any, /) -> Any:
        """Describe an input together with an output: Ψ(x, y).

        Parameters
        ----------
        x : object
            An input.
        y : object
            Any of its possible outputs.

        Returns
        -------
        array-like or sparse matrix
            Finite numbers, as many for every x and y. They are flattened to a vector.
        """

    def loss(self, y: Any, other: Any, /) -> float:
        """The cost of a prediction: Δ(y, other).

        Parameters
        ----------
        y : object
            The true output.
        other : object
            The predicted output.

        Returns
        -------
        float
            0 if `other` is y. It is finite, and never negative.
        """

    def inference(self, x: Any, w: "Floats", /) -> Any:
        """Find the output with the highest score. `predict` calls this.

        Parameters
        ----------
        x : object
            An input.
        w : ndarray of shape (n_joint_features,)
            The weights. They are read-only.

        Returns
        -------
        object
            The output ŷ that maximises w·Ψ(x, ŷ).
        """

    def loss_augmented_inference(self, x: Any, y: Any, w: "Floats", /) -> Any:
        """Find the output that most violates the margin. `fit` calls this.

        The duality gap of a fit is valid only if this method finds the exact maximum.

        Parameters
        ----------
        x : object
            An input.
        y : object
            Its true output.
        w : ndarray of shape (n_joint_features,)
            The weights. They are read-only.

        Returns
        -------
        object
            The output ŷ that maximises Δ(y, ŷ) + w·Ψ(x, ŷ). It may be y itself.
        """


def require_methods(structure: Any, *extra: str) -> None:
    if isinstance(structure, type):
        raise SettingError(f"Give an instance as the structure: {structure.__name__}(...).")
    if missing := [m for m in (*METHODS, *extra) if not callable(getattr(structure, m, None))]:
        raise SettingError(
            f"The structure, a {type(structure).__name__}, lacks {', '.join(missing)}. "
            "maxmargin.Structure states what each must do."
        )


@public()
@dataclass(frozen=True)
class Multiclass(metaclass=PublicClass):
    """The structure of one class for each row, where some errors may cost more than others.

    With it, `StructuredSVM` takes a matrix and labels like any classifier, learns a vector of
    weights for each class, and predicts the class with the highest score. Inference is compiled, so
    this class has none of the methods of `Structure`.

    Parameters
    ----------
    costs : float or array-like of shape (n_classes, n_classes), default=1.0
        `costs[a][b]` is the loss of predicting class b for a row of class a, with the classes in
        increasing order. The diagonal is 0, and no cost is negative. A single number is the loss of
        every error.

    See Also
    --------
    LinearSVC : With `multi_class="crammer_singer"`, a faster solver for equal costs.

    Examples
    --------
    At x = 1, "ill" is the rarer class, but it costs five times as much to miss.

    >>> from maxmargin import Multiclass, StructuredSVM
    >>> X, y = [[1.0], [1.0], [1.0], [-1.0]], ["ill", "well", "well", "well"]
    >>> costs = [[0, 5], [1, 0]]
    >>> model = StructuredSVM(Multiclass(costs), rescaling="slack").fit(X, y)
    >>> model.predict([[1.0], [-1.0]]).tolist()
    ['ill', 'well']
    """

    costs: Any = 1.0

    def __post_init__(self) -> None:
        if type(self.costs) is float and 0 < self.costs < math.inf:
            return
        import numpy as np

        try:
            costs = np.array(self.costs, np.float64)
        except (TypeError, ValueError):
            costs = np.zeros(1)
        if costs.ndim and costs.shape != (len(costs),) * 2:
            raise SettingError("costs must be a number, or a square matrix of numbers.")
        if not (np.isfinite(costs).all() and (costs >= 0).all() and costs.any()):
            raise SettingError("costs must be finite and 0 or more, and not all 0.")
        if costs.ndim and costs.diagonal().any():
            raise SettingError("The diagonal of costs must be 0: a right answer costs nothing.")
        plain = tuple(map(tuple, costs.tolist())) if costs.ndim else float(costs)
        object.__setattr__(self, "costs", plain)
