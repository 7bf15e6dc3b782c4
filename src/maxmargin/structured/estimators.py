"""The structural SVMs."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassifierMixin, MultiOutputMixin
from sklearn.utils import ClassifierTags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from maxmargin._core.backend import computed_together
from maxmargin._core.data import row_weights
from maxmargin._core.errors import InputError
from maxmargin._core.estimator import Estimator, constructor
from maxmargin._core.public import public
from maxmargin._core.rows import Floats, frozen
from maxmargin.structured.inputs import (
    INDICATOR_CURE,
    as_list,
    indicator_matrix,
    stack,
    stack_labels,
)
from maxmargin.structured.model import StructuredFit
from maxmargin.structured.parameters import MultilabelSettings, SequenceSettings, StructuredSettings
from maxmargin.structured.structures.checking import loss_of
from maxmargin.structured.structures.interface import Multiclass


class _Structured(Estimator):
    _fit: StructuredFit

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def _adopt(self, fit: StructuredFit) -> None:
        super()._adopt(fit)
        self.coef_, self.n_iter_ = frozen(fit.model.coef), int(fit.steps[0])
        if fit.settings.is_custom:
            del self.n_features_in_
            return
        self.intercept_ = frozen(fit.model.intercept)
        classes = fit.model.classes
        self.classes_ = np.arange(len(self.coef_)) if classes is None else classes


@public()
class StructuredSVM(_Structured):
    """The structural SVM, for outputs of your own kind or for classes with costs.

    It scores an output y for an input x by w·Ψ(x, y), and predicts the output with the highest
    score. The `structure` defines the joint feature map Ψ, the loss Δ, and the search for the best
    output. Training minimises ½‖w‖² + C Σᵢ ξᵢ, where the slack ξᵢ depends on `rescaling`:

        margin:  ξᵢ = max over ŷ of  Δ(yᵢ, ŷ) + w·Ψ(xᵢ, ŷ) − w·Ψ(xᵢ, yᵢ)
        slack:   ξᵢ = max over ŷ of  Δ(yᵢ, ŷ) · (1 + w·Ψ(xᵢ, ŷ) − w·Ψ(xᵢ, yᵢ))

    A model with a structure of your own can be pickled. `save` refuses it, as a model file holds no
    code.

    Parameters
    ----------
    structure : Structure or Multiclass
        An object with the methods of `Structure`, or the built-in `Multiclass`.
    C : float, default=1.0
        The cost of a unit of slack. A larger C fits the training data more closely, and takes
        longer.
    rescaling : {"margin", "slack"}, default="margin"
        How the loss enters the slack: see above. For `"slack"`, a structure of your own needs the
        method `slack_rescaled_inference`.
    solver : {"auto", "frank_wolfe", "cutting_plane"}, default="auto"
        Block-coordinate Frank-Wolfe suits many examples or many weights. The 1-slack cutting-plane
        method suits few weights, and hardly minds a large C or badly scaled features. `"auto"`
        starts with the first, and changes to the second if progress is slow and there are at most
        2,000 weights.
    fit_intercept : bool, default=False
        Add a constant feature of 1, whose weights are penalised like the others. Only for
        `Multiclass`; a structure of your own puts it in `joint_feature`.
    tol : float, default=0.001
        The relative duality gap at which to stop.
    max_iter : int, default=2000
        The most passes of inference over all examples; -1 is no limit. A fit that reaches it gives
        a `ConvergenceWarning`.
    max_time : float, default=None
        Seconds after which to stop, keep the best model so far, and give a `ConvergenceWarning`.
    cache_size : float, default=1000
        Megabytes for the constraints that inference has found. The limit is approximate, as every
        example may always keep four.
    verbose : bool, default=False
        Show progress and the current duality gap on standard error.
    n_jobs : int, default=None
        The number of threads; -1 is all cores. None is as many as BLAS may use now, so joblib,
        threadpoolctl and `OMP_NUM_THREADS` are obeyed. A structure of your own is called from one
        thread.

    Attributes
    ----------
    coef_ : ndarray of shape (n_joint_features,) or (n_classes, n_features)
        The weights w. For `Multiclass`, a row for each class.
    intercept_ : ndarray of shape (n_classes,)
        The constant in each class's score. Only for `Multiclass`.
    classes_ : ndarray of shape (n_classes,)
        The classes, in increasing order. Only for `Multiclass`.
    objective_ : float
        The primal objective of the model.
    duality_gap_ : float
        (primal − dual) / primal: `objective_` is within this fraction of the optimum. It is NaN,
        with a warning, if the structure's inference was seen to miss the maximum.
    converged_ : bool
        Whether the solver met `tol`. If not, `fit` gave a `ConvergenceWarning`.
    n_iter_ : int
        The passes of inference over all examples.
    n_features_in_ : int
        The number of features in the training data. Only for `Multiclass`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a data frame with text column names.

    See Also
    --------
    Structure : The methods to write, with an example.
    check_structure : Tests them.
    SequenceSVM : A built-in structure for sequences.
    MultilabelSVM : A built-in structure for sets of labels.

    References
    ----------
    I. Tsochantaridis, T. Joachims, T. Hofmann and Y. Altun (2005). Large margin methods for
    structured and interdependent output variables.

    T. Joachims, T. Finley and C.-N. Yu (2009). Cutting-plane training of structural SVMs.

    S. Lacoste-Julien, M. Jaggi, M. Schmidt and P. Pletscher (2013). Block-coordinate Frank-Wolfe
    optimization for structural SVMs.

    A. Osokin, J.-B. Alayrac, I. Lukasewitz, P. Dokania and S. Lacoste-Julien (2016). Minding the
    gaps for block Frank-Wolfe optimization of structured SVMs.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from maxmargin import Multiclass, StructuredSVM
    >>> X, y = load_iris(return_X_y=True)
    >>> costs = [[0, 1, 1], [1, 0, 1], [10, 10, 0]]  # To miss class 2 is ten times as bad.
    >>> model = StructuredSVM(Multiclass(costs)).fit(X, y)
    >>> bool((model.predict(X[y == 2]) == 2).all())
    True
    """

    structure: Any

    __init__ = constructor(StructuredSettings, "structure", "C", required=True)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the weights from inputs and their outputs.

        Parameters
        ----------
        X : list of length n_samples, or matrix of shape (n_samples, n_features)
            The inputs, as the structure's methods take them. For `Multiclass`, a dense or sparse
            matrix.
        y : list or array-like of length n_samples
            The true outputs. For `Multiclass`, the classes.
        sample_weight : array-like of shape (n_samples,), default=None
            A factor on each example's C: 2 counts it twice, and 0 leaves it out.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._train(X, y, sample_weight)

    def predict(self, X: Any) -> Any:
        """Find the output with the highest score for each input.

        Parameters
        ----------
        X : list of length n_samples, or matrix of shape (n_samples, n_features)
            The inputs, as the structure's methods take them. For `Multiclass`, a dense or sparse
            matrix.

        Returns
        -------
        list or ndarray of length n_samples
            What the structure's `inference` returns for each. For `Multiclass`, an array of
            classes.
        """
        check_is_fitted(self)
        if self._fit.settings.is_custom:
            structure, w = self._fit.settings.structure, frozen(self._fit.model.coef)
            return [structure.inference(x, w) for x in _items(X, "X")]
        model, X = self._ready(X)
        return model.predict(X)

    @computed_together
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the mean loss of the predictions, so that higher is better.

        Parameters
        ----------
        X : list of length n_samples, or matrix of shape (n_samples, n_features)
            The inputs, as the structure's methods take them. For `Multiclass`, a dense or sparse
            matrix.
        y : list or array-like of length n_samples
            The true outputs. For `Multiclass`, the classes.
        sample_weight : array-like of shape (n_samples,), default=None
            Each example's weight in the mean.

        Returns
        -------
        float
            0 if every prediction is right, and otherwise less, by the structure's own loss.
        """
        predictions, settings = self.predict(X), self._fit.settings
        y = _items(y, "y") if settings.is_custom else self._like_classes(column_or_1d(y))
        structure = settings.structure
        _require_pairs(predictions, y)
        if settings.is_custom:
            losses: Any = [loss_of(structure, y[i], predictions[i], i) for i in range(len(y))]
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
    """A structural SVM that labels each position of a sequence, as SVMhmm does.

    It learns which labels suit which features, and which labels tend to follow each other.
    Viterbi's algorithm predicts the labelling y with the highest score,

        Σₜ (coef_[yₜ] · xₜ + intercept_[yₜ])  +  Σₜ transitions_[yₜ₋₁, yₜ]

    Training is that of `StructuredSVM` with margin rescaling. The loss is the number of wrong
    labels (the Hamming loss).

    Parameters
    ----------
    C : float, default=1.0
        The cost of a unit of slack, in each sequence. A larger C fits the training data more
        closely, and takes longer.
    transitions : bool, default=True
        Learn a weight for each pair of neighbouring labels. If False, each position is labelled on
        its own.
    solver : {"auto", "frank_wolfe", "cutting_plane"}, default="auto"
        Block-coordinate Frank-Wolfe suits many examples or many weights. The 1-slack cutting-plane
        method suits few weights, and hardly minds a large C or badly scaled features. `"auto"`
        starts with the first, and changes to the second if progress is slow and there are at most
        2,000 weights.
    fit_intercept : bool, default=True
        Add a constant feature of 1. Its weights are penalised like the others.
    tol : float, default=0.001
        The relative duality gap at which to stop.
    max_iter : int, default=2000
        The most passes of inference over all examples; -1 is no limit. A fit that reaches it gives
        a `ConvergenceWarning`.
    max_time : float, default=None
        Seconds after which to stop, keep the best model so far, and give a `ConvergenceWarning`.
    cache_size : float, default=1000
        Megabytes for the constraints that inference has found. The limit is approximate, as every
        example may always keep four.
    verbose : bool, default=False
        Show progress and the current duality gap on standard error.
    n_jobs : int, default=None
        The number of threads; -1 is all cores. None is as many as BLAS may use now, so joblib,
        threadpoolctl and `OMP_NUM_THREADS` are obeyed.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in increasing order.
    coef_ : ndarray of shape (n_classes, n_features)
        The weights of the features, for each label.
    intercept_ : ndarray of shape (n_classes,)
        The constant in each label's score.
    transitions_ : ndarray of shape (n_classes, n_classes)
        `transitions_[a, b]` is the score of label a followed by label b. All are 0 with
        `transitions=False`.
    vocabulary_ : tuple of str, or None
        The name of each feature, in sorted order, if X had dictionaries.
    objective_ : float
        The primal objective of the model.
    duality_gap_ : float
        (primal − dual) / primal: `objective_` is within this fraction of the optimum.
    converged_ : bool
        Whether the solver met `tol`. If not, `fit` gave a `ConvergenceWarning`.
    n_iter_ : int
        The passes of inference over all examples.
    n_features_in_ : int
        The number of features in the training data.

    See Also
    --------
    StructuredSVM : The objective, and other kinds of output.

    References
    ----------
    Y. Altun, I. Tsochantaridis and T. Hofmann (2003). Hidden Markov support vector machines.

    I. Tsochantaridis, T. Joachims, T. Hofmann and Y. Altun (2005). Large margin methods for
    structured and interdependent output variables.

    Examples
    --------
    >>> from maxmargin import SequenceSVM
    >>> sentences = [["the", "dog", "runs"], ["a", "cat", "sleeps"], ["dogs", "run"]]
    >>> tags = [["DET", "NOUN", "VERB"], ["DET", "NOUN", "VERB"], ["NOUN", "VERB"]]
    >>> X = [[{"word": word} for word in words] for words in sentences]
    >>> model = SequenceSVM(C=10).fit(X, tags)
    >>> model.predict([[{"word": "the"}, {"word": "owl"}, {"word": "sleeps"}]])[0].tolist()
    ['DET', 'NOUN', 'VERB']
    """

    __init__ = constructor(SequenceSettings, "C")

    @computed_together
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the weights from sequences and their labels.

        Parameters
        ----------
        X : list of length n_sequences
            Each sequence is a dense or sparse matrix of positions × features, or a list with a
            dictionary for each position. It may be empty. In a dictionary, a number is the value of
            the feature that its key names, and `{"word": "dog"}` sets the feature "word=dog" to 1.
            A list of texts or another dictionary gives several features, and None gives none. A
            list of feature names may stand for a dictionary.
        y : list of length n_sequences
            For each sequence, a list with the label of each position: whole numbers, or text.
        sample_weight : array-like of shape (n_sequences,), default=None
            A factor on each sequence's C: 2 counts it twice, and 0 leaves it out.

        Returns
        -------
        self
            The fitted estimator.
        """
        rows, starts, vocabulary = stack(X)
        options = {"starts": starts, "vocabulary": vocabulary}
        return self._train(rows, stack_labels(y, starts), sample_weight, lambda: options)

    def predict(self, X: Any) -> list[Any]:
        """Find the labelling with the highest score for each sequence.

        Parameters
        ----------
        X : list of length n_sequences
            Sequences in the form that `fit` was given. Feature names that it never saw are ignored.

        Returns
        -------
        list of ndarray
            For each sequence, the label of each position.
        """
        labels, starts = self._tag(X)
        return np.split(labels, starts[1:-1])[: len(starts) - 1]

    @computed_together
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The fraction of all positions that get the right label.

        Parameters
        ----------
        X : list of length n_sequences
            Sequences in the form that `fit` was given. Feature names that it never saw are ignored.
        y : list of length n_sequences
            The true labels. One that training never saw counts as an error.
        sample_weight : array-like of shape (n_sequences,), default=None
            For each sequence, the weight of each of its positions.

        Returns
        -------
        float
            From 0 to 1.
        """
        labels, starts = self._tag(X)
        truth = self._like_classes(stack_labels(y, starts))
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


def _is_vector(y: Any) -> bool:
    """Not a list of sets of labels."""
    values = y if hasattr(y, "ndim") else np.asarray(y, object)
    return values.ndim == 1 and all(map(np.isscalar, np.asarray(values)[:1]))


@public()
class MultilabelSVM(MultiOutputMixin, ClassifierMixin, _Structured):
    """A structural SVM that predicts a set of labels for each row.

    It learns a linear score for each label, and which labels tend to occur together. It predicts
    the set with the highest score,

        Σ (coef_[l] · x + intercept_[l]) over its labels  +  Σ interactions_[l, m] over their pairs

    and the search for that set is always exact. Training is that of `StructuredSVM`. The loss is
    the number of wrong labels (the Hamming loss), but `score` is the fraction of rows whose whole
    set is right.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a unit of slack. A larger C fits the training data more closely, and takes
        longer.
    interactions : {"auto", "full", "tree", "none"}, default="auto"
        Which pairs of labels get a weight. `"full"` is all pairs; inference then tries every set,
        so it allows at most 20 labels. `"tree"` is the edges of the Chow-Liu tree, the spanning
        tree with the greatest mutual information in Y; its time, like that of `"none"`, is
        proportional to the number of labels. `"auto"` is `"full"` for up to 10 labels or with slack
        rescaling, and otherwise `"tree"`.
    rescaling : {"margin", "slack"}, default="margin"
        How the loss enters the slack: see `StructuredSVM`. `"slack"` needs full interactions.
    solver : {"auto", "frank_wolfe", "cutting_plane"}, default="auto"
        Block-coordinate Frank-Wolfe suits many examples or many weights. The 1-slack cutting-plane
        method suits few weights, and hardly minds a large C or badly scaled features. `"auto"`
        starts with the first, and changes to the second if progress is slow and there are at most
        2,000 weights.
    fit_intercept : bool, default=True
        Add a constant feature of 1. Its weights are penalised like the others.
    tol : float, default=0.001
        The relative duality gap at which to stop.
    max_iter : int, default=2000
        The most passes of inference over all examples; -1 is no limit. A fit that reaches it gives
        a `ConvergenceWarning`.
    max_time : float, default=None
        Seconds after which to stop, keep the best model so far, and give a `ConvergenceWarning`.
    cache_size : float, default=1000
        Megabytes for the constraints that inference has found. The limit is approximate, as every
        example may always keep four.
    verbose : bool, default=False
        Show progress and the current duality gap on standard error.
    n_jobs : int, default=None
        The number of threads; -1 is all cores. None is as many as BLAS may use now, so joblib,
        threadpoolctl and `OMP_NUM_THREADS` are obeyed.

    Attributes
    ----------
    classes_ : ndarray of shape (n_labels,)
        The numbers of the columns of Y; or the two classes of a vector.
    coef_ : ndarray of shape (n_labels, n_features)
        The weights of the features, for each label.
    intercept_ : ndarray of shape (n_labels,)
        The constant in each label's score.
    interactions_ : ndarray of shape (n_labels, n_labels)
        What a set gains by holding both of two labels. It is symmetric, and 0 for pairs that have
        no weight.
    objective_ : float
        The primal objective of the model.
    duality_gap_ : float
        (primal − dual) / primal: `objective_` is within this fraction of the optimum.
    converged_ : bool
        Whether the solver met `tol`. If not, `fit` gave a `ConvergenceWarning`.
    n_iter_ : int
        The passes of inference over all examples.
    n_features_in_ : int
        The number of features in the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a data frame with text column names.

    See Also
    --------
    StructuredSVM : The objective, and other kinds of output.

    References
    ----------
    T. Finley and T. Joachims (2008). Training structural SVMs when exact inference is intractable.

    C. Chow and C. Liu (1968). Approximating discrete probability distributions with dependence
    trees.

    Examples
    --------
    >>> from maxmargin import MultilabelSVM
    >>> X = [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]]
    >>> Y = [[1, 1], [1, 0], [0, 1], [0, 0]]
    >>> model = MultilabelSVM().fit(X, Y)
    >>> model.predict([[2.0, -3.0], [2.0, 3.0]]).tolist()
    [[1, 0], [1, 1]]
    """

    __init__ = constructor(MultilabelSettings, "C")

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, Y: Any = None) -> Self:
        """Learn the weights from rows and their sets of labels.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.
        y : array-like or sparse matrix of shape (n_samples, n_labels), default=None
            1 where a row has a label and 0 where not, as `MultiLabelBinarizer` makes. A single
            label may also be a vector of two classes.
        sample_weight : array-like of shape (n_samples,), default=None
            A factor on each row's C: 2 counts it twice, and 0 leaves it out.
        Y : array-like or sparse matrix, default=None
            Another name for `y`.

        Returns
        -------
        self
            The fitted estimator.
        """
        if y is not None and Y is not None:
            raise TypeError("fit takes y or Y, and not both.")
        return self._train(X, Y if y is None else y, sample_weight)

    def predict(self, X: Any) -> Any:
        """Find the set of labels with the highest score for each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_labels)
            1 for the labels in the set, and 0 for the others. If Y was a vector, so is this.
        """
        model, X = self._ready(X)
        sets = model.predict(X, self.n_jobs)
        return sets if model.classes is None else model.classes[sets[:, 0]]

    score = computed_together(ClassifierMixin.score)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        tags.classifier_tags.multi_class = False
        return tags

    def _check_training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        if y is None or (not sp.issparse(y) and _is_vector(y)):
            X, y = super()._check_training_data(X, y)
            if (count := len(np.unique(y))) > 2:
                if 2 * count > len(y) > 20:
                    raise InputError(f"Unknown label type: y looks continuous. {INDICATOR_CURE}")
                raise InputError(
                    f"Only binary classification is supported for a vector Y, which has {count} "
                    f"classes. {INDICATOR_CURE}"
                )
            return X, y
        X = self._check_rows_alone(X)
        return X, indicator_matrix(y, X.shape[0])

    def _adopt(self, fit: StructuredFit) -> None:
        super()._adopt(fit)
        links: Floats = np.zeros((len(self.coef_),) * 2)
        links[tuple(fit.model.pairs.T)] = fit.model.links
        self.interactions_ = frozen(links + links.T)
