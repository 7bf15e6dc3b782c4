"""A hinge loss as a sum of maxima of linear functions of the scores, for an interior-point method.

    ℓ(s) = Σ over groups of  max over pieces of  (offset + slope · s)

An array with a value for each piece has the shape pieces × rows × groups, and one with a value for
each score has the shape rows × outputs. A distribution p over each group's pieces gives the dual
variables α = −Σ p · slope.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin.linear.losses.interface import Loss
from maxmargin.linear.losses.multiclass import CrammerSinger, WestonWatkins
from maxmargin.linear.losses.single import Tube


class Curvature(NamedTuple):
    """Each row's Hessian by its scores s: the quadratic form Σₖ hₖ dₖ² − coupling · (Σₖ hₖ dₖ)².

    With one output d = s. Otherwise dₖ = sₖ − s_centre, which avoids cancellation when one class
    has far more curvature than the others.
    """

    h: Floats
    centres: Indices | None = None
    coupling: Floats | None = None

    def times(self, change: Floats) -> Floats:
        if self.centres is None:
            return np.asarray(self.h * change)
        own = np.arange(len(change)), self.centres
        out = self.h * (change - change[own][:, np.newaxis])
        if self.coupling is not None:
            out -= self.h * (self.coupling * out.sum(axis=1))[:, np.newaxis]
        out[own] = -out.sum(axis=1)
        return np.asarray(out)


class Pieces(ABC):
    offsets: Floats
    _is_flat: Floats

    @staticmethod
    def of(loss: Loss) -> "Pieces":
        if isinstance(loss, Tube):
            return _TubePieces(loss)
        if isinstance(loss, WestonWatkins):
            return _WestonWatkinsPieces(loss)
        assert isinstance(loss, CrammerSinger)
        return _CrammerSingerPieces(loss)

    def start(self, share: float) -> Floats:
        """A p with a small α: the pieces that have a slope get this share of the flat one's p."""
        return np.where(self._is_flat, 1.0, share)

    @abstractmethod
    def linear(self, scores: Floats) -> Floats:
        """slope · s, for each piece."""

    @abstractmethod
    def alpha(self, p: Floats) -> Floats:
        """−Σ p · slope."""

    @abstractmethod
    def curvature(self, weights: Floats) -> Curvature:
        """The sum over the groups of their slopes' scatter about the mean, with these weights."""


class _TubePieces(Pieces):
    def __init__(self, loss: Tube) -> None:
        y = loss.targets[:, np.newaxis]
        sides = [y] if loss.one_sided else [np.ones_like(y), -np.ones_like(y)]
        self._slopes = -np.array([np.zeros_like(y), *sides])
        self.offsets = np.array([np.zeros_like(y), *(side * y - loss.epsilon for side in sides)])
        self._is_flat = self._slopes == 0

    def linear(self, scores: Floats) -> Floats:
        return np.asarray(self._slopes * scores)

    def alpha(self, p: Floats) -> Floats:
        return np.asarray(-(self._slopes * p).sum(axis=0))

    def curvature(self, weights: Floats) -> Curvature:
        scatter = weights[0] * weights[1:].sum(axis=0)
        if len(weights) == 3:
            scatter += 4 * weights[1] * weights[2]
        return Curvature(scatter / weights.sum(axis=0))


class _WestonWatkinsPieces(Pieces):
    """A group for each class: 0, and sₖ − s_y + margin. That of class y is constant."""

    def __init__(self, loss: WestonWatkins) -> None:
        self._own = np.arange(len(loss.targets)), loss.targets
        self.offsets = np.array([0.0, loss.margin]).reshape(2, 1, 1)
        self._is_flat = np.broadcast_to(self.offsets == 0, (2, len(loss.targets), loss.outputs))

    def linear(self, scores: Floats) -> Floats:
        out = np.zeros((2, *scores.shape))
        np.subtract(scores, scores[self._own][:, np.newaxis], out=out[1])
        return out

    def alpha(self, p: Floats) -> Floats:
        return _completed(-p[1], self._own)

    def curvature(self, weights: Floats) -> Curvature:
        h = weights[0] * weights[1] / (weights[0] + weights[1])
        h[self._own] = 0
        return Curvature(h, self._own[1])


class _CrammerSingerPieces(Pieces):
    """One group, with a piece for each class."""

    def __init__(self, loss: CrammerSinger) -> None:
        self._own = np.arange(len(loss.targets)), loss.targets
        is_other = np.arange(loss.outputs)[:, np.newaxis] != loss.targets
        self.offsets = loss.margin * is_other[:, :, np.newaxis]
        self._is_flat = self.offsets == 0

    def linear(self, scores: Floats) -> Floats:
        return np.asarray(np.subtract(scores.T, scores[self._own], order="C")[:, :, np.newaxis])

    def alpha(self, p: Floats) -> Floats:
        return _completed(np.negative(p[:, :, 0].T, order="C"), self._own)

    def curvature(self, weights: Floats) -> Curvature:
        h = weights[:, :, 0].T.copy()
        centres, coupling = h.argmax(axis=1), 1 / h.sum(axis=1)
        h[self._own[0], centres] = 0
        return Curvature(h, centres, coupling)


def _completed(alpha: Floats, own: tuple[Indices, Indices]) -> Floats:
    """With the α of each row's own class set so that the row sums to 0."""
    alpha[own] = 0
    alpha[own] = -alpha.sum(axis=1)
    return alpha
