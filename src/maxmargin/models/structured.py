"""Fitted structured models."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices, Matrix, compiled_form, frozen
from maxmargin._core.threads import Team, thread_count
from maxmargin.models.linear import LinearModel
from maxmargin.structures.chain import chain_of
from maxmargin.structures.decoding import Decoder, Inference
from maxmargin.structures.multilabel import LabelGraph
from maxmargin.structures.planes import Examples, Layout

_LARGEST = 1e150


@dataclass(frozen=True, eq=False, kw_only=True)
class ChainModel(LinearModel):
    transitions: Floats | None
    """Earlier label × later label."""
    vocabulary: tuple[str, ...] | None = None
    """The features' names, if they came in dictionaries."""

    def tag(self, X: Matrix, starts: Indices, n_jobs: int | None) -> NDArray[Any]:
        """A label for each row of the sequences that begin at `starts`."""
        assert self.classes is not None
        chain = chain_of(len(self.coef), has_transitions=self.transitions is not None)
        links = np.zeros((chain.labels * chain.has_transitions, chain.width))
        links[:, : chain.labels] = 0 if self.transitions is None else self.transitions
        return self.classes[_decode(self, chain, links.ravel(), X, starts, n_jobs).ravel()]


@dataclass(frozen=True, eq=False, kw_only=True)
class MultilabelModel(LinearModel):
    pairs: Indices
    links: Floats
    """A weight for each of the pairs."""

    @property
    def graph(self) -> LabelGraph:
        return LabelGraph(len(self.coef), self.pairs, len(self.pairs) >= len(self.coef), False)

    def predict(self, X: Matrix, n_jobs: int | None = None) -> NDArray[Any]:
        return _decode(self, self.graph, self.links, X, np.arange(X.shape[0] + 1), n_jobs)


@dataclass(frozen=True, eq=False)
class CustomModel:
    coef: Floats


def examples_of(X: Matrix, starts: Indices, bias: float) -> Examples:
    """In the form that is scored fastest."""
    sample = X[:: 1 + X.shape[0] // 100]
    if not sp.issparse(X) and 2 * np.count_nonzero(sample) < sample.size:
        X = sp.csr_array(X)
    values = X.data if sp.issparse(X) else X
    if max(float(values.max(initial=0)), -float(values.min(initial=0))) > _LARGEST:
        raise InputError(f"X is too large: the limit is {_LARGEST:g}. Scale the features.")
    return Examples(compiled_form(X), np.array(starts, np.int64), float(bias))


def _decode(
    model: LinearModel,
    decoder: Decoder,
    links: Floats,
    X: Matrix,
    starts: Indices,
    n_jobs: int | None,
) -> Indices:
    coef, labels = model.coef, len(model.coef)
    if sp.issparse(X) and X.nnz < X.shape[1]:  # Laying out all weights would cost the most.
        used, columns = np.unique(X.indices, return_inverse=True)
        X = sp.csr_array((X.data, columns, X.indptr), (X.shape[0], len(used)))
        coef = coef[:, used]
    layout = Layout(X.shape[1] + 1, labels, len(links))
    w = layout.zeros()
    table, direct = layout.split(w)
    table[:-1, :labels], table[-1, :labels], direct[:] = coef.T, model.intercept, links
    with Team(thread_count(n_jobs)) as team:
        unknown = frozen(np.empty((0, 0), np.int64))
        return Inference(decoder, examples_of(X, starts, 1.0), layout, unknown, team).predict(w)
