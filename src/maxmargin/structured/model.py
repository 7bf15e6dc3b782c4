"""Fitted structured models."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from maxmargin._core.archive import Arrays, Checked, Header, encode_classes, require
from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats, Indices, Matrix, compiled_form, frozen
from maxmargin._core.threads import ThreadPool, thread_count
from maxmargin.linear.model import LinearModel
from maxmargin.structured.problem import Examples, Layout
from maxmargin.structured.structures.chain import chain_of
from maxmargin.structured.structures.decoding import Decoder, Inference
from maxmargin.structured.structures.multilabel import MOST_ENUMERATED, LabelGraph, all_pairs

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
    with ThreadPool(thread_count(n_jobs)) as pool:
        unknown = frozen(np.empty((0, 0), np.int64))
        return Inference(decoder, examples_of(X, starts, 1.0), layout, unknown, pool).predict(w)


@dataclass(frozen=True, eq=False)
class StructuredFit(Fit):
    """Its model is one of those above, or for `Multiclass` a plain linear one."""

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
        model = self.model
        arrays["coef"] = model.coef
        if isinstance(model, CustomModel):
            return
        arrays["intercept"] = model.intercept
        if isinstance(model, MultilabelModel):
            arrays |= {"pairs": model.pairs.ravel(), "links": model.links}
            return
        encode_classes(model.classes, header, arrays)
        if isinstance(model, ChainModel):
            header["vocabulary"] = model.vocabulary
            arrays |= {} if model.transitions is None else {"transitions": model.transitions}

    @classmethod
    def restore(
        cls, header: Header, arrays: Checked, settings: Any, *user_objects: Any
    ) -> tuple[Any, int, dict[str, Any]]:
        return _restored(header, arrays, settings), 1, {}


def _restored(header: Header, arrays: Checked, settings: Any) -> Any:
    def floats(name: str, *shape: int | None) -> Any:
        return np.array(arrays.floats(name, *shape), np.float64)

    features = header["shape"][1]
    if settings.is_custom:
        return CustomModel(floats("coef", features))
    intercept = floats("intercept", None)
    count = len(intercept)
    coef = floats("coef", count, features)
    if settings.kind.task is Task.MULTILABEL:
        links = floats("links", None)
        pairs = arrays.integers("pairs", 2 * len(links), count).reshape(-1, 2)
        is_full = count <= MOST_ENUMERATED and np.array_equal(pairs, all_pairs(count))
        require(count and (is_full or _is_tree(pairs)), "its labels are linked wrongly")
        return MultilabelModel(coef, intercept, pairs=pairs, links=links)

    classes = arrays.classes(header)
    require(len(classes) == count, "its classes do not fit its outputs")
    if settings.kind.task is Task.CLASSIFICATION:
        costs = settings.structure.costs
        require(np.shape(costs)[:1] in ((), (count,)), "its costs do not fit its classes")
        return LinearModel(coef, intercept, classes)
    names = header["vocabulary"]
    is_named = names is None or (
        len(names) == len(set(names)) == features and all(type(name) is str for name in names)
    )
    require(is_named, "its vocabulary does not fit its features")
    transitions = floats("transitions", count, count) if settings.transitions else None
    return ChainModel(
        coef, intercept, classes, transitions=transitions, vocabulary=names and tuple(names)
    )


def _is_tree(pairs: Any) -> bool:
    reached = {0}
    for parent, child in pairs.tolist():
        if parent not in reached or child in reached:
            return False
        reached.add(child)
    return True
