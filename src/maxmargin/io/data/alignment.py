"""Fitting the rows of a file to the features that a model was trained on."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.rows import Matrix, normal_matrix
from maxmargin.io.data.arrays import Arrays
from maxmargin.io.data.header import Known
from maxmargin.io.data.labels import Content, as_classes, labels_of, table_classes
from maxmargin.io.data.notes import counted
from maxmargin.io.data.preparation import Column, Preparation, Say
from maxmargin.io.data.sparse_text import Rows
from maxmargin.io.data.table import Table


class Shape(NamedTuple):
    """What a model knows of its features."""

    width: int
    index_base: int
    preparation: Preparation | None
    names: tuple[str, ...] | None = None
    classes: Any = None

    @classmethod
    def of(cls, fit: Fit) -> "Shape":
        classes = getattr(fit.model, "classes", None)
        return cls(fit.shape[1], fit.index_base, fit.preparation, fit.feature_names, classes)

    @property
    def steps(self) -> Preparation:
        if self.preparation and self.preparation.columns:
            return self.preparation
        # The model was trained on a matrix of numbers.
        columns = tuple(Column(name, k) for k, name in enumerate(self.names or [""] * self.width))
        return Preparation(columns, None, self.width, self.names is not None)

    @property
    def known(self) -> Known:
        classes = [] if self.classes is None else self.classes.tolist()
        if not (self.names or (self.preparation and self.preparation.columns)):
            return Known(has_quotes=_has_quotes(classes))
        steps = self.steps
        names = [column.name for column in steps.columns if steps.has_header]
        values = {value for column in steps.columns for value in column.categories or ()}
        texts = [*names, *values, *classes, steps.label and steps.label.name]
        is_one_phrase = [bool(own.words or own.dates) for own in steps.columns] == [True]
        marks = steps.separator, steps.decimal
        return Known(names, values, *marks, _has_quotes(texts), is_one_phrase)

    def scaled(self, X: Matrix) -> Matrix:
        return self.preparation.scaled(X) if self.preparation else X


def _has_quotes(texts: list[Any]) -> bool:
    return any(isinstance(text, str) and re.fullmatch("'.*'", text) for text in texts)


class Aligned(NamedTuple):
    X: Matrix
    """Not yet scaled."""
    y: Any
    has_label: Any
    unseen: sp.csr_array | None = None
    """The values of features that the model lacks, if there are any."""


def align(
    shape: Shape, source: Content, say: Say, label: str | None = None, classes: Any = None
) -> Aligned:
    """With a classifier's `classes`, the labels are spelled as those are."""
    if not isinstance(source, Table):
        data = _of_matrix(shape, source)
        if classes is None:
            return data
        return Aligned(data.X, *as_classes(data.y, data.has_label, classes, say), data.unseen)
    for note in source.notes:
        say(note)
    places, place = shape.steps.locate(source, say, label)
    X = shape.steps.encode(source, places, say)
    if place is None:
        return Aligned(X, np.zeros(X.shape[0]), np.zeros(X.shape[0], bool))
    if classes is None:
        return Aligned(X, *labels_of(source, place))
    return Aligned(X, *table_classes(source, place, classes, say))


def _of_matrix(shape: Shape, source: Arrays | Rows) -> Aligned:
    if isinstance(source, Arrays):
        rows, width = source.X.shape
        if width != shape.width:
            raise InputError(
                f"{source.name} has {width} features, and the model has {shape.width}."
            )
        has_label = source.y is not None and source.y.ndim == 1
        y = source.y if has_label else np.zeros(rows)
        return Aligned(source.X, y, np.full(rows, has_label))
    X, unseen = _split_columns(source.X, shape.index_base, shape.width)
    y = source.targets(required=False)
    return Aligned(X, y, ~np.isnan(y), unseen)


def _split_columns(X: sp.csr_array, first: int, width: int) -> tuple[Any, sp.csr_array | None]:
    """The `width` columns from `first` on, and the values in the others.

    The model fixes both, so a file that lacks the first or last feature is not shifted.
    """
    seen = (X.indices >= first) & (X.indices - first < width)
    starts = np.append(0, np.cumsum(seen))[X.indptr]
    inside = sp.csr_array((X.data[seen], X.indices[seen] - first, starts), (X.shape[0], width))
    outside = sp.csr_array((X.data[~seen], X.indices[~seen], X.indptr - starts), X.shape)
    outside.eliminate_zeros()
    return inside, outside if outside.nnz else None


def for_model(
    fit: Fit, name: str, X: Matrix, unseen: sp.csr_array | None, say: Say
) -> tuple[Any, Matrix]:
    """The model and its rows, ready for `predict`."""
    model, expansion = fit.model, getattr(fit.model, "expansion", None)
    if expansion is not None and expansion.kernel.is_precomputed:
        if sp.issparse(X) and X.indices.max(initial=-1) < expansion.support.max(initial=-1):
            raise InputError(
                f"{name} has too few kernel values in a row for this model's training rows."
            )
        return model, X.toarray() if sp.issparse(X) else X
    if unseen is not None and not fit.is_foreign:
        count, first = np.count_nonzero(np.diff(unseen.indptr)), fit.index_base
        last = first + fit.shape[1] - 1
        note = "{count} rows have features outside the model's {first} to {last}."
        say(counted(note, count=count, first=first, last=last))
    X = Shape.of(fit).scaled(X)
    if unseen is None or expansion is None:
        return model, X
    kernel, is_ball = expansion.kernel, getattr(fit.settings, "is_ball", False)
    has_norms = kernel.is_radial or kernel.is_normalised or is_ball
    return _with_unseen(model, X, unseen) if has_norms else (model, X)


def _with_unseen(model: Any, X: Matrix, unseen: sp.csr_array) -> tuple[Any, Matrix]:
    """A model that depends on the length of a row, and its rows, each with one more column.

    An unseen feature is 0 in every support vector: it adds to distances, as in LIBSVM, and one
    extra column can stand for all.
    """
    expansion, extra = model.expansion, np.zeros(X.shape[0])
    kernel = expansion.kernel
    kernel.check_domain(unseen)
    is_summed = kernel.is_additive or (kernel.is_radial and not kernel.is_euclidean)
    combine = np.add if is_summed else np.hypot
    combine.at(extra, np.arange(len(extra)).repeat(np.diff(unseen.indptr)), np.abs(unseen.data))
    vectors = sp.csr_array(expansion.vectors)
    shape = vectors.shape[0], X.shape[1] + 1
    vectors = sp.csr_array((vectors.data, vectors.indices, vectors.indptr), shape)
    wider = replace(model, expansion=replace(expansion, vectors=vectors))
    return wider, sp.hstack([sp.csr_array(X), sp.csr_array(extra[:, np.newaxis])], format="csr")


def at_one_width(fit: Fit, X: Matrix, warn: Say) -> tuple[Any, Matrix]:
    """As `for_model`, for an old tool's model and a matrix of another width."""
    model, X = for_model(fit, "X", *_split_columns(sp.csr_array(X), 0, fit.shape[1]), warn)
    return model, normal_matrix(X)
