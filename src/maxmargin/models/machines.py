"""The three kinds of fitted kernel machine."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from maxmargin._core.rows import Floats, Indices
from maxmargin.models.expansion import Expansion
from maxmargin.models.probability import coupled, normalised, sigmoid
from maxmargin.models.voting import by_score, by_votes, pairs_in_order, vote_scores


@dataclass(frozen=True, eq=False)
class Regressor:
    expansion: Expansion
    spread: float | None = None
    """The scale of a Laplace distribution of its errors, as LIBSVM estimates it."""

    def predict(self, X: Any, n_jobs: int | None) -> Floats:
        return self.expansion.values(X, n_jobs).ravel()


@dataclass(frozen=True, eq=False)
class NoveltyDetector:
    expansion: Expansion

    def predict(self, X: Any, n_jobs: int | None) -> Indices:
        """+1 for an inlier, -1 for an outlier."""
        return 1 - 2 * self.expansion.verdicts(X, by_votes, n_jobs)


@dataclass(frozen=True, eq=False)
class Classifier:
    expansion: Expansion
    """Its support vectors are grouped by class."""
    classes: NDArray[Any]
    support_counts: Indices
    """Support vectors of each class."""
    present: NDArray[np.bool_]
    """Whether a class had any row of positive weight."""
    pairwise: bool
    """One output for each pair of classes, or else one for each class."""
    break_ties: bool = False
    sigmoids: Floats | None = None
    """Platt's slope and offset for each output, as two rows."""
    precedence: Indices | None = None
    """The classes in the order of an old tool's labels, which settles tied votes."""

    def predict(self, X: Any, n_jobs: int | None) -> NDArray[Any]:
        if self.break_ties and self.pairwise and len(self.classes) > 2:
            return self.winners(self.expansion.values(X, n_jobs))
        if self.pairwise and self.precedence is not None:
            places, signs = pairs_in_order(self.precedence)

            def judge(values: Floats, errors: Floats, factors: Floats) -> Indices:
                return by_votes(values[places] * signs[:, np.newaxis], errors, factors[places])

            winners = self.precedence[self.expansion.verdicts(X, judge, n_jobs)]
        else:
            winners = self.expansion.verdicts(X, by_votes if self.pairwise else by_score, n_jobs)
        return np.asarray(self.classes[winners])

    def winners(self, values: Floats) -> NDArray[Any]:
        """What `predict` makes of these values of the outputs."""
        if self.break_ties and self.pairwise and len(self.classes) > 2:
            return np.asarray(self.classes[vote_scores(values).argmax(axis=1)])
        return np.asarray(self.classes[self._judge(values, np.zeros(len(values)))])

    def is_close(self, values: Floats, errors: Floats) -> NDArray[np.bool_]:
        """Whether an error of this size in each of a row's values could change its class."""
        return np.asarray(self._judge(values, errors) < 0)

    def _judge(self, values: Floats, errors: Floats) -> Indices:
        judge = by_votes if self.pairwise else by_score
        return judge(np.ascontiguousarray(values.T), errors, np.ones(values.shape[1]))

    def probabilities(self, X: Any, n_jobs: int | None) -> Floats:
        assert self.sigmoids is not None
        scores = sigmoid(self.expansion.values(X, n_jobs), *self.sigmoids)
        return (coupled if self.pairwise else normalised)(scores, self.present)


Model: TypeAlias = Regressor | NoveltyDetector | Classifier
