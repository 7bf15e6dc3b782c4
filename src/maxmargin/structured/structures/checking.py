"""Checks of what a user's structure returns: in every fit, and at length in `check_structure`."""

import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.public import public
from maxmargin._core.rows import Floats, frozen
from maxmargin.structured.structures.interface import SLACK_METHOD, require_methods

_EXAMPLES = 10
_SCALES = (0.0, *np.logspace(-2, 1.5, 12))  # of w·Ψ, in units of the loss
_MOST_OUTPUTS = 100_000


@public()
def check_structure(
    structure: Any,
    X: Iterable[Any],
    y: Iterable[Any],
    outputs: Callable[[Any], Iterable[Any]] | None = None,
) -> None:
    """Test the methods of a `Structure` against each other, before training with it.

    Faulty inference does not stop a fit; it only gives a poor model. This function tries the first
    ten examples under random weights of many sizes. Each kind of inference must do at least as well
    as the true output, and as every output that any kind of inference returned. It also checks that
    the joint features are finite, of one size and repeatable, and that the loss is never negative
    and is 0 for the true output. It returns nothing if it finds no fault.

    Parameters
    ----------
    structure : Structure
        An instance of your class. If it has `slack_rescaled_inference`, that is tested too.
    X : iterable
        Inputs, as your methods take them.
    y : iterable
        The true output of each input.
    outputs : callable, default=None
        `outputs(x)` lists the possible outputs of the input x. Inference must then do as well as
        each of the first 100,000. This makes the test much stronger, so choose small inputs.

    Raises
    ------
    ValueError
        At the first fault. The message names the method and the example.

    See Also
    --------
    Structure : What each method must do.

    Examples
    --------
    The loss-augmented inference of this structure forgets the loss.

    >>> import numpy as np
    >>> from maxmargin import check_structure
    >>> class Sign:
    ...     def joint_feature(self, x, y):
    ...         return y * x
    ...     def loss(self, y, other):
    ...         return float(y != other)
    ...     def inference(self, x, w):
    ...         return 1 if w @ x >= 0 else -1
    ...     def loss_augmented_inference(self, x, y, w):
    ...         return self.inference(x, w)
    >>> try:
    ...     check_structure(Sign(), [np.array([1.0, 2.0])], [1], outputs=lambda x: [-1, 1])
    ... except ValueError as error:
    ...     print(error)
    loss_augmented_inference does not find the maximum. On example 0 it gave 1, ...
    """
    require_methods(structure)
    random, size = np.random.default_rng(0), None
    examples = list(itertools.islice(zip(X, y, strict=True), _EXAMPLES))
    if not examples:
        raise InputError("check_structure needs at least one example.")
    for i, (x, truth) in enumerate(examples):
        listed = list(itertools.islice(outputs(x), _MOST_OUTPUTS)) if outputs else []
        own = features(structure, x, truth, size, i)
        size, length = own.shape[-1], float(np.sqrt((own * own).sum())) or 1.0
        require_zero_loss(structure, truth, i)
        weights = np.array([scale / length * random.normal(size=size) for scale in _SCALES])
        _check_inference(structure, x, truth, listed, frozen(weights), i)
        if abs(features(structure, x, truth, size, i) - own).max() > 0:
            raise InputError(
                f"joint_feature has changed for example {i}: it is random, or a method of the "
                "structure changes x or y."
            )


def _check_inference(
    structure: Any, x: Any, truth: Any, listed: list[Any], weights: Floats, i: int
) -> None:
    answers = {"inference": [structure.inference(x, w) for w in weights]}
    for name in "loss_augmented_inference", SLACK_METHOD:
        if hasattr(structure, name):
            answers[name] = [getattr(structure, name)(x, truth, w) for w in weights]
    # Each answer must be the best, under its own weights, of all outputs that are known.
    candidates = [*itertools.chain(*answers.values()), *listed, truth]
    losses = np.array([[loss_of(structure, truth, other, i)] for other in candidates])
    scores = np.array(
        [(features(structure, x, r, weights.shape[1], i) @ weights.T).ravel() for r in candidates]
    )
    objectives = scores, losses + scores, losses * (1 + scores - scores[-1])
    for number, (name, values) in enumerate(zip(answers, objectives, strict=False)):
        reached = values[number * len(weights) :].diagonal()
        short = values.max(axis=0) - reached > 1e-7 * np.abs(values).max(axis=0)
        if short.any():
            trial = int(short.argmax())
            best = int(values[:, trial].argmax())
            raise InputError(
                f"{name} does not find the maximum. On example {i} it gave "
                f"{answers[name][trial]!r}, of value {reached[trial]:.6g}, but "
                f"{candidates[best]!r} has {values[best, trial]:.6g}."
            )


def features(structure: Any, x: Any, y: Any, size: int | None, i: int) -> Any:
    """Ψ(x, y) of example `i`, as a float64 vector or a sparse matrix of one row."""
    value = structure.joint_feature(x, y)
    try:
        if sp.issparse(value):
            value = sp.csr_array(value.reshape(1, -1), dtype=np.float64, copy=True)
            value.check_format()
        else:
            value = np.array(value, np.float64).ravel()  # A copy, as a buffer may be reused.
    except (TypeError, ValueError) as error:
        raise InputError(f"joint_feature gave no array for example {i}: {error}") from error
    if not np.isfinite(value.data if sp.issparse(value) else value).all():
        raise InputError(f"joint_feature gave None, NaN or infinity for example {i}.")
    if value.shape[-1] != (size or value.shape[-1] or 1):
        raise InputError(
            f"joint_feature gave {value.shape[-1]} entries for example {i}, where "
            f"{size or 'at least 1'} were due. Their number must not depend on x or y."
        )
    return value


def loss_of(structure: Any, y: Any, other: Any, i: int) -> float:
    value = structure.loss(y, other)
    if np.ndim(value) or value is None or not 0 <= value < math.inf:
        raise InputError(f"loss gave {value!r} for example {i}. It must be a number, 0 or more.")
    return float(value)


def require_zero_loss(structure: Any, y: Any, i: int) -> None:
    if value := loss_of(structure, y, y, i):
        raise InputError(f"loss(y, y) is {value:g} for example {i}, and must be 0.")
