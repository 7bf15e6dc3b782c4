"""Fitted structured models, and how each kind is stored."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from maxmargin._core.archive import Arrays, Checked, Header, encode_classes, require
from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.rows import Floats, Indices, Matrix
from maxmargin._core.threads import ThreadPool, thread_count
from maxmargin.linear.model import LinearModel
from maxmargin.structured.structures.chain import chain_of
from maxmargin.structured.structures.inference import Decoder, Inference
from maxmargin.structured.structures.multilabel import MOST_ENUMERATED, LabelGraph, all_pairs

_Restored = tuple[Any, int, dict[str, Any]]


class _DecodedModel(LinearModel):
    """A linear model whose scores, with weights for pairs of labels, go through a `Decoder`."""

    def _decode(
        self, decoder: Decoder, links: Floats, X: Matrix, starts: Indices, n_jobs: int | None
    ) -> Indices:
        coef, labels = self.coef, len(self.coef)
        if sp.issparse(X) and X.nnz < X.shape[1]:  # Laying out all weights would cost the most.
            used, columns = np.unique(X.indices, return_inverse=True)
            X = sp.csr_array((X.data, columns, X.indptr), (X.shape[0], len(used)))
            coef = coef[:, used]
        with ThreadPool(thread_count(n_jobs)) as pool:
            inference = Inference(decoder, X, starts, 1.0, pool)
            w = inference.layout.zeros()
            table, direct = inference.layout.split(w)
            table[:-1, :labels], table[-1, :labels], direct[:] = coef.T, self.intercept, links
            return inference.predict(w)


@dataclass(frozen=True, eq=False, kw_only=True)
class ChainModel(_DecodedModel):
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
        return self.classes[self._decode(chain, links.ravel(), X, starts, n_jobs).ravel()]


@dataclass(frozen=True, eq=False, kw_only=True)
class MultilabelModel(_DecodedModel):
    pairs: Indices
    """The labels that interact."""
    links: Floats
    """A weight for each of the pairs."""

    def predict(self, X: Matrix, n_jobs: int | None = None) -> NDArray[Any]:
        labels = len(self.coef)  # A tree has fewer pairs than labels.
        graph = LabelGraph(labels, self.pairs, len(self.pairs) >= labels, False)
        return self._decode(graph, self.links, X, np.arange(X.shape[0] + 1), n_jobs)


@dataclass(frozen=True, eq=False)
class CustomModel:
    """The w of a user's structure, whose own `inference` predicts."""

    coef: Floats


@dataclass(frozen=True, eq=False)
class StructuredFit(Fit):
    """Of `StructuredSVM`: a `CustomModel`, or for `Multiclass` a plain `LinearModel`."""

    section, code_parameter = "structured", "structure"

    @property
    def user_objects(self) -> tuple[Any, ...]:
        return (self.settings.structure,) if self.settings.is_custom else ()

    def require_storable(self) -> None:
        if self.settings.is_custom:
            raise InputError(
                "A model with a structure of your own cannot be saved, as a model file holds no "
                "code. Pickle the estimator, or keep its coef_."
            )

    def store(self, header: Header, arrays: Arrays) -> None:
        arrays["coef"] = self.model.coef
        if not self.settings.is_custom:
            arrays["intercept"] = self.model.intercept
            if self.model.classes is not None:
                encode_classes(self.model.classes, header, arrays)

    @classmethod
    def restore(cls, header: Header, arrays: Checked, settings: Any, *_: Any) -> _Restored:
        if settings.is_custom:
            return CustomModel(_floats(arrays, "coef", header["shape"][1])), 1, {}
        coef, intercept, classes = _classifier(header, arrays)
        costs = np.shape(settings.structure.costs)
        require(costs[:1] in ((), (len(classes),)), "its costs do not fit its classes")
        return LinearModel(coef, intercept, classes), 1, {}


class SequenceFit(StructuredFit):
    """Its model is a `ChainModel`."""

    def store(self, header: Header, arrays: Arrays) -> None:
        super().store(header, arrays)
        header["vocabulary"] = self.model.vocabulary
        if self.model.transitions is not None:
            arrays["transitions"] = self.model.transitions

    @classmethod
    def restore(cls, header: Header, arrays: Checked, settings: Any, *_: Any) -> _Restored:
        coef, intercept, classes = _classifier(header, arrays)
        (count, features), names = coef.shape, header["vocabulary"]
        if names is not None:
            fits = len(names) == len(set(names)) == features and {*map(type, names)} == {str}
            require(fits, "its vocabulary does not fit its features")
            names = tuple(names)
        table = _floats(arrays, "transitions", count, count) if settings.transitions else None
        return ChainModel(coef, intercept, classes, transitions=table, vocabulary=names), 1, {}


class MultilabelFit(StructuredFit):
    """Its model is a `MultilabelModel`. That has classes if y was one label, as a vector."""

    @property
    def least_version(self) -> int:
        return 1 if self.model.classes is None else 3

    def store(self, header: Header, arrays: Arrays) -> None:
        super().store(header, arrays)
        arrays |= {"pairs": self.model.pairs.ravel(), "links": self.model.links}

    @classmethod
    def restore(cls, header: Header, arrays: Checked, settings: Any, *_: Any) -> _Restored:
        coef, intercept = _weights(header, arrays)
        count, links = len(coef), _floats(arrays, "links", None)
        pairs = arrays.integers("pairs", 2 * len(links), count).reshape(-1, 2)
        is_full = count <= MOST_ENUMERATED and np.array_equal(pairs, all_pairs(count))
        require(count and (is_full or _is_tree(pairs)), "its labels are linked wrongly")
        classes = arrays.classes(header) if "classes" in arrays.arrays else None
        require(classes is None or (count, len(classes)) == (1, 2), "its classes fit no label")
        return MultilabelModel(coef, intercept, classes, pairs=pairs, links=links), 1, {}


def _floats(arrays: Checked, name: str, *shape: int | None) -> Floats:
    return np.array(arrays.floats(name, *shape), np.float64)


def _weights(header: Header, arrays: Checked) -> tuple[Floats, Floats]:
    intercept = _floats(arrays, "intercept", None)
    return _floats(arrays, "coef", len(intercept), header["shape"][1]), intercept


def _classifier(header: Header, arrays: Checked) -> tuple[Floats, Floats, NDArray[Any]]:
    (coef, intercept), classes = _weights(header, arrays), arrays.classes(header)
    require(len(classes) == len(coef), "its classes do not fit its outputs")
    return coef, intercept, classes


def _is_tree(pairs: Any) -> bool:
    reached = {0}
    for parent, child in pairs.tolist():
        if parent not in reached or child in reached:
            return False
        reached.add(child)
    return True
