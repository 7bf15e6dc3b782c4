"""The structural SVMs."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassifierMixin, MultiOutputMixin
from sklearn.utils import ClassifierTags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from maxmargin._core.data import row_weights
from maxmargin._core.errors import InputError
from maxmargin._core.estimator import CHECKS, Estimator, constructor
from maxmargin._core.public import public
from maxmargin._core.rows import Floats, frozen
from maxmargin.structured.model import CustomModel, StructuredFit
from maxmargin.structured.parameters import MultilabelSettings, SequenceSettings, StructureSettings
from maxmargin.structured.sequences import as_list, indicator_matrix, stack, stack_labels
from maxmargin.structured.structures.custom import loss_of
from maxmargin.structured.structures.multiclass import Multiclass


class _Structured(Estimator):
    _fit: StructuredFit

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def _adopt(self, fit: StructuredFit) -> None:
        super()._adopt(fit)
        self.coef_, self.n_iter_ = frozen(fit.model.coef), int(fit.steps[0])
        if isinstance(fit.model, CustomModel):
            del self.n_features_in_
            return
        self.intercept_ = frozen(fit.model.intercept)
        classes = fit.model.classes
        self.classes_ = np.arange(len(self.coef_)) if classes is None else classes


@public()
class StructuredSVM(_Structured):
    """Minimises ½‖w‖² + C Σᵢ ξᵢ for a `Structure` of your own, or for `Multiclass`.

        margin rescaling:  ξᵢ = max over ŷ of  loss(yᵢ, ŷ) + w·Ψ(xᵢ, ŷ) − w·Ψ(xᵢ, yᵢ)
        slack rescaling:   ξᵢ = max over ŷ of  loss(yᵢ, ŷ) · (1 + w·Ψ(xᵢ, ŷ) − w·Ψ(xᵢ, yᵢ))

    docs/structured.md explains the arguments.
    """

    structure: Any

    __init__ = constructor(StructureSettings, "structure", "C", required=True)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a list of inputs and a list of outputs; for `Multiclass`, a matrix and labels."""
        return self._train(X, y, sample_weight)

    def predict(self, X: Any) -> Any:
        """A list of outputs; for `Multiclass`, an array of classes."""
        check_is_fitted(self)
        if self._fit.settings.is_custom:
            structure, w = self._fit.settings.structure, frozen(self._fit.model.coef)
            return [structure.inference(x, w) for x in _items(X, "X")]
        model, X = self._ready(X)
        return model.predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the mean loss, so that more is better."""
        predictions, settings = self.predict(X), self._fit.settings
        y, structure = _items(y, "y") if settings.is_custom else column_or_1d(y), settings.structure
        _require_pairs(predictions, y)
        if settings.is_custom:
            losses: Any = [
                loss_of(structure, y[i], other, i) for i, other in enumerate(predictions)
            ]
        elif np.ndim(structure.costs):
            places = {label: place for place, label in enumerate(self.classes_.tolist())}
            if unseen := [label for label in y if label not in places]:
                raise InputError(f"y has the class {unseen[0]}, for which there are no costs.")
            pairs = zip(y, predictions, strict=True)
            losses = [structure.costs[places[true]][places[other]] for true, other in pairs]
        else:
            losses = structure.costs * (predictions != y)
        weights = row_weights(sample_weight, len(y), lambda message: None)
        return 0.0 - float(np.average(losses, weights=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if isinstance(self.structure, Multiclass):  # So that folds are stratified.
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags

    def _check_training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        if isinstance(self.structure, Multiclass):
            return super()._check_training_data(X, y)
        X, y = _items(X, "X"), _items(y, "y")
        _require_pairs(X, y)
        return X, y


def _items(items: Any, title: str) -> list[Any]:
    return list(sp.csr_array(items)) if sp.issparse(items) else as_list(items, title)


def _require_pairs(X: Any, y: Any) -> None:
    if len(X) != len(y) or not len(y):
        raise InputError(f"X has {len(X)} examples and y has {len(y)}; they need as many, over 0.")


@public()
class SequenceSVM(_Structured):
    """A label for each position of a sequence. A labelling scores

        Σₜ (coef_[yₜ] · xₜ + intercept_[yₜ])  +  Σₜ transitions_[yₜ₋₁, yₜ]

    and its loss is the number of wrong labels. docs/structured.md explains the arguments.
    """

    __init__ = constructor(SequenceSettings, "C")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is a list of sequences: each a matrix of positions × features, dense or sparse, or a
        list of feature dictionaries. y has a list of labels for each, and so a weight is of one."""
        rows, starts, vocabulary = stack(X)
        options = {"starts": starts, "vocabulary": vocabulary}
        return self._train(rows, stack_labels(y, starts), sample_weight, lambda: options)

    def predict(self, X: Any) -> list[Any]:
        """An array of labels for each sequence."""
        labels, starts = self._tag(X)
        return np.split(labels, starts[1:-1])[: len(starts) - 1]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the positions that get their label. A tag unseen in training is an error."""
        labels, starts = self._tag(X)
        truth = stack_labels(y, starts)
        if not len(truth):
            raise InputError("X has no positions to score.")
        weights = row_weights(sample_weight, len(starts) - 1, lambda message: None)
        return float(np.average(labels == truth, weights=weights.repeat(np.diff(starts))))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = tags.input_tags.sparse = False
        tags.input_tags.three_d_array = True
        return tags

    def _tag(self, X: Any) -> tuple[Any, Any]:
        check_is_fitted(self)
        fit = self._fit
        if fit.preparation:
            X = [self._prepared(part) if len(part) else [] for part in as_list(X, "X")]
        elif fit.is_foreign:
            X = [self._ready(part)[1] if np.shape(part)[0] else [] for part in as_list(X, "X")]
        rows, starts, _ = stack(X, fit.shape[1], self._columns)
        return fit.model.tag(rows, starts, self.n_jobs), starts

    @cached_property
    def _columns(self) -> dict[str, int] | None:
        names = self._fit.model.vocabulary
        return names and {name: column for column, name in enumerate(names)}

    def _check_training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        if y.dtype.kind == "f" and (y != np.round(y)).any():
            raise InputError("y holds fractions. Labels are whole numbers or text.")
        return X, y

    def _adopt(self, fit: StructuredFit) -> None:
        super()._adopt(fit)
        self.__dict__.pop("_columns", None)
        links, count = fit.model.transitions, len(self.classes_)
        self.transitions_ = frozen(np.zeros((count, count)) if links is None else links)
        self.vocabulary_ = fit.model.vocabulary


@public()
class MultilabelSVM(MultiOutputMixin, ClassifierMixin, _Structured):
    """A set of labels for each row. It scores

        Σ (coef_[l] · x + intercept_[l]) over its labels  +  Σ interactions_[l, m] over their pairs

    and its loss is the number of wrong labels. docs/structured.md explains the arguments.
    """

    __init__ = constructor(MultilabelSettings, "C")

    def fit(self, X: Any, Y: Any, sample_weight: Any = None) -> Self:
        """Y has a column of 0 and 1 for each label."""
        return self._train(X, Y, sample_weight)

    def predict(self, X: Any) -> Any:
        """The best set for each row, as 0 and 1."""
        model, X = self._ready(X)
        return model.predict(X, self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        tags.classifier_tags.multi_class = tags.target_tags.single_output = False
        return tags

    def _check_training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        X = validate_data(self, X, **CHECKS)
        return X, indicator_matrix(y, X.shape[0])

    def _adopt(self, fit: StructuredFit) -> None:
        super()._adopt(fit)
        links: Floats = np.zeros((len(self.coef_),) * 2)
        links[tuple(fit.model.pairs.T)] = fit.model.links
        self.interactions_ = frozen(links + links.T)
