"""Testing a user's structure against its own features and loss."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, frozen
from maxmargin.structured.structures.custom import SLACK_METHOD, features, loss_of, require_methods

_EXAMPLES = 10
_SCALES = (0.0, *np.logspace(-2, 1.5, 12))  # of w·Ψ, in units of the loss
_MOST_OUTPUTS = 100_000


def check_structure(
    structure: Any,
    X: Iterable[Any],
    y: Iterable[Any],
    outputs: Callable[[Any], Iterable[Any]] | None = None,
) -> None:
    """Raise `ValueError` at the first fault that the first ten examples show.

    Under random weights, each kind of inference must beat every output that any of them returns,
    and the true one. If ``outputs(x)`` lists all outputs of a small input, it must beat those too.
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
        if value := loss_of(structure, truth, truth, i):
            raise InputError(f"loss(y, y) is {value:g} for example {i}, and must be 0.")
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
    answers = {
        "inference": [structure.inference(x, w) for w in weights],
        "loss_augmented_inference": [
            structure.loss_augmented_inference(x, truth, w) for w in weights
        ],
    }
    if hasattr(structure, SLACK_METHOD):
        answers[SLACK_METHOD] = [getattr(structure, SLACK_METHOD)(x, truth, w) for w in weights]
    rivals = [*itertools.chain(*answers.values()), *listed, truth]
    losses = np.array([[loss_of(structure, truth, rival, i)] for rival in rivals])
    scores = np.array(
        [(features(structure, x, r, weights.shape[1], i) @ weights.T).ravel() for r in rivals]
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
                f"{answers[name][trial]!r}, of value {reached[trial]:.6g}, but {rivals[best]!r} "
                f"has {values[best, trial]:.6g}."
            )
