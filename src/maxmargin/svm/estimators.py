"""The kernel machines as scikit-learn estimators."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import OutlierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from maxmargin._core.backend import on_any_backend
from maxmargin._core.errors import InputError, SettingError
from maxmargin._core.estimator import NO_PROBABILITIES, Estimator, constructor
from maxmargin._core.mixins import ClassifierMixin, RegressorMixin
from maxmargin._core.public import public
from maxmargin._core.rows import Floats, count
from maxmargin.kernels.functions import Kernel, kernel_class
from maxmargin.svm import parameters
from maxmargin.svm.model import Classifier, KernelFit, TransductiveFit, cells_of
from maxmargin.svm.multiclass import by_other_class, vote_scores

_OF_ONE_FUNCTION = ("coef_", "dual_coef_", "intercept_", "probA_", "probB_")


class KernelEstimator(Estimator):
    """What the estimators with a kernel share: their input, and their attributes."""

    _fit: KernelFit
    kernel: Any

    @property
    def _kernel_class(self) -> type[Kernel]:
        return kernel_class(self.kernel)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._kernel_class.is_precomputed
        tags.input_tags.sparse = not self._kernel_class.is_precomputed
        tags.input_tags.positive_only = self._kernel_class.needs_counts
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_fit" in self.__dict__ and "approximation" in self._argument_names:
            self.approximation_ = self._fit.approximation  # An older pickle lacks it.

    def _check_training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        if self._kernel_class.is_precomputed and sp.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported. Use X.toarray().")
        if not callable(self.kernel):
            return self._check_rows(X, y)
        if not count(X):
            raise InputError("X has no samples.")
        return X, self._targets_alone(y, count(X))

    def _check_rows(self, X: Any, y: Any) -> tuple[Any, Any]:
        if not self._reads_in_place(X):
            return super()._check_training_data(X, y)
        X, y = validate_data(self, X, y, dtype=None, multi_output=self._has_several_targets(y))
        return X, self._check_targets(y)

    def _reads_in_place(self, X: Any) -> bool:
        """An approximation converts a few rows at a time, as X may be larger than memory."""
        is_numeric = isinstance(X, np.ndarray) and X.dtype.kind in "biuf"
        return is_numeric and getattr(self, "approximation", None) is not None

    def _ready(self, X: Any) -> tuple[Any, Any]:
        is_callable = "_fit" in self.__dict__ and self._fit.model.expansion.kernel.function
        return (self._fit.model, X) if is_callable else super()._ready(X)

    def _values(self, X: Any) -> Floats:
        model, X = self._ready(X)
        return np.asarray(model.expansion.values(X, self.n_jobs))

    def _predict(self, X: Any) -> Any:
        model, X = self._ready(X)
        return model.predict(X, self.n_jobs)

    def _adopt(self, fit: KernelFit) -> None:
        super()._adopt(fit)
        expansion = fit.model.expansion
        if expansion.kernel.function is not None:
            del self.n_features_in_
        self.shape_fit_ = fit.shape
        self.support_ = expansion.support.astype(np.int32)
        self.support_vectors_ = np.empty((0, 0)) if expansion.kernel.is_given else expansion.vectors
        self.fit_status_ = int(not fit.converged)
        if "approximation" in self._argument_names:
            self.approximation_ = fit.approximation
        if (dual_coef := self._show(fit)) is None:
            for name in _OF_ONE_FUNCTION:
                self.__dict__.pop(name, None)
            return
        is_sparse = sp.issparse(self.support_vectors_)
        self.dual_coef_ = type(self.support_vectors_)(dual_coef) if is_sparse else dual_coef

    def _show(self, fit: KernelFit) -> Floats | None:
        """Set the attributes whose layout depends on the machine. Returns `dual_coef_`, or None for
        a model of cells."""
        expansion = fit.model.expansion
        self.n_support_ = np.array([len(expansion.support)], np.int32)
        self.n_iter_: Any = fit.steps.copy() if fit.targets > 1 else int(fit.steps[0])
        if cells_of(fit.model):
            return None
        self.intercept_ = expansion.intercept.copy()
        return np.asarray(expansion.coefficients.toarray().T)

    if not TYPE_CHECKING:  # A type checker would take any name for an attribute.

        def __getattr__(self, name: str) -> Any:
            if name in _OF_ONE_FUNCTION and self.__dict__.get("approximation_") == "cells":
                raise AttributeError(
                    f"{name} is not available with approximation='cells', as each cell has its own"
                )
            return object.__getattribute__(self, name)

    @property
    def _gamma(self) -> float:
        """Private in scikit-learn, but its only way to learn what "scale" came to."""
        return self._fit.model.expansion.kernel.gamma

    @property
    def _sign(self) -> float:
        """The factor from the model's own coefficients to the public attributes."""
        model = self._fit.model
        return -1 if isinstance(model, Classifier) and len(model.classes) == 2 else 1

    @property
    def coef_(self) -> Any:
        """The weights of the features, one row for each output. Only for the linear kernel."""
        if not self._kernel_class.is_linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        check_is_fitted(self)
        expansion = self._fit.model.expansion
        if not expansion.kernel.is_linear or cells_of(self._fit.model):
            raise AttributeError("coef_ is only available after a fit with the linear kernel")
        coef = self._sign * expansion.weights.T
        coef = type(expansion.vectors)(coef) if sp.issparse(expansion.vectors) else coef
        (coef.data if sp.issparse(coef) else coef).flags.writeable = False
        return coef


_UNSET = "deprecated"  # scikit-learn's default, which arrives with its estimators' get_params()


def has_probabilities(estimator: Any) -> bool:
    if not estimator.probability or estimator.probability == _UNSET:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class _Classifier(ClassifierMixin, KernelEstimator):
    decision_function_shape: str
    break_ties: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on labelled rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows; a data frame or a Dask collection will do. With a precomputed kernel,
            their kernel matrix.
        y : array-like of shape (n_samples,)
            Each row's class: numbers or text.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight: 2 counts it twice, and 0 leaves it out.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._train(X, y, sample_weight)

    @on_any_backend
    def decision_function(self, X: Any) -> Floats:
        """The decision values of each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows. With a precomputed kernel, their kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_columns)
            For two classes, f(x), which is positive for ``classes_[1]``. For more, a column for
            each class; or, with ``decision_function_shape="ovo"``, for each pair.
        """
        model, X = self._ready(X)
        classes = len(model.classes)
        if classes > 2 and model.pairwise and self.decision_function_shape == "ovr":
            return np.asarray(model.expansion.mapped(X, vote_scores, classes, self.n_jobs))
        values: Floats = model.expansion.values(X, self.n_jobs)
        return -values.ravel() if classes == 2 else values

    @on_any_backend
    def predict(self, X: Any) -> Any:
        """The class of each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows. With a precomputed kernel, their kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Values of `classes_`.
        """
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'")
        model, X = self._ready(X)
        if model.break_ties != self.break_ties:  # It may be set after the fit.
            model = replace(model, break_ties=self.break_ties)
        return model.predict(X, self.n_jobs)

    @available_if(has_probabilities)
    @on_any_backend
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class. It needs ``probability=True``.

        Near a decision boundary, the most probable class may differ from that of `predict`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows. With a precomputed kernel, their kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`. Each row sums to 1.
        """
        model, X = self._ready(X)
        if model.sigmoids is None:
            raise NotFittedError(NO_PROBABILITIES)
        return np.asarray(model.probabilities(X, self.n_jobs))

    @available_if(has_probabilities)
    @on_any_backend
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows. With a precomputed kernel, their kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`.
        """
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))

    @property
    def _model(self) -> Classifier:
        assert isinstance(self._fit.model, Classifier)
        return self._fit.model

    def _arguments(self) -> dict[str, Any]:
        arguments = super()._arguments()
        if isinstance(arguments["probability"], str) and arguments["probability"] == _UNSET:
            arguments["probability"] = False
        return arguments

    def _show(self, fit: KernelFit) -> Floats | None:
        model, expansion = self._model, fit.model.expansion
        self.classes_ = model.classes
        self.class_weight_ = fit.class_weights
        self.n_support_ = model.support_counts.astype(np.int32)
        self.n_iter_ = fit.steps.copy()
        if cells_of(model):
            return None
        self.intercept_ = self._sign * expansion.intercept + 0.0
        sigmoids = np.empty((2, 0)) if model.sigmoids is None else model.sigmoids
        self.probA_: Floats = sigmoids[0].copy()
        self.probB_: Floats = sigmoids[1].copy()
        matrix = expansion.coefficients
        if not model.pairwise or fit.approximation:  # A landmark serves every pair of classes.
            return np.asarray(self._sign * matrix.toarray().T + 0.0)
        own = np.arange(len(model.classes)).repeat(model.support_counts)
        table = by_other_class(matrix, own, len(model.classes)).T
        return table if self._sign > 0 else 0.0 - table


@public()
class SVC(_Classifier):
    """Support vector classification with a kernel (C-SVC).

    For two classes, with labels yᵢ = ±1 and the decision function f(x) = w·φ(x) + b, it minimises

        ½‖w‖² + C Σᵢ max(0, 1 − yᵢ f(xᵢ))

    where φ is the kernel's feature map. It solves the dual of that problem by SMO, and reports how
    close the result is to the optimum. It replaces ``sklearn.svm.SVC``.

    Scale the features first. Except with the linear kernel, the time to fit grows about with the
    square of the number of rows; for very many, see `approximation`.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a margin violation. A larger C fits the training rows more closely, and a
        smaller one gives a wider margin. ``np.inf`` is the hard margin, which allows no violation:
        `fit` then raises `ValueError` if the classes are not separable.
    kernel : str or callable, default="rbf"
        The kernel function K(x, z):

        - ``"linear"``: x·z
        - ``"poly"``: (γ x·z + coef0) to the power `degree`
        - ``"rbf"``: exp(−γ ‖x − z‖²)
        - ``"sigmoid"``: tanh(γ x·z + coef0)
        - ``"laplacian"``: exp(−γ Σ |xₖ − zₖ|)
        - ``"chi2"``: exp(−γ Σ (xₖ − zₖ)² / (xₖ + zₖ)), for features that are not negative
        - ``"cosine"``: x·z / (‖x‖ ‖z‖), for embeddings and text
        - ``"tanimoto"``: x·z / (‖x‖² + ‖z‖² − x·z), for sets and fingerprints
        - ``"intersection"``: Σ min(xₖ, zₖ), for features that are not negative
        - ``"precomputed"``: X is the matrix of kernel values between its rows and the training rows
        - a function ``kernel(A, B)`` that returns the matrix of kernel values between two sets of
          samples, which may be objects of any kind
    degree : int, default=3
        The power of the polynomial kernel. Other kernels ignore it.
    gamma : float or {"scale", "auto"}, default="scale"
        The kernel's γ. A larger γ makes each training row's influence more local. ``"auto"`` is 1 /
        n_features, and ``"scale"`` divides that by the variance of X.
    coef0 : float, default=0.0
        The constant term of the polynomial and sigmoid kernels.
    tol : float, default=0.001
        The solver stops when the KKT conditions are violated by at most this much. If the relative
        duality gap is still above `tol` then, it spends a bounded number of further steps to close
        that too.
    fit_intercept : bool, default=True
        Whether f has the constant b. False needs a finite C, and is slower on many rows.
    class_weight : dict or "balanced", default=None
        A factor on C for each class, as ``{class: factor}``. ``"balanced"`` makes the factors
        inversely proportional to the classes' numbers of rows.
    multi_class : {"ovo", "ovr", "weston_watkins", "crammer_singer"}, default="ovo"
        How to train more than two classes:

        - ``"ovo"``: a binary SVM for each pair of classes, and the pairs vote
        - ``"ovr"``: a binary SVM for each class against the rest
        - ``"weston_watkins"``, ``"crammer_singer"``: one problem for all classes, with that
          multiclass hinge loss. These need a finite C, and are much slower unless the kernel is
          linear.
    probability : bool, default=False
        Also fit Platt's sigmoid to five-fold cross-validated decision values, which `predict_proba`
        needs. It makes `fit` two or three times as slow.
    random_state : int or RandomState, default=None
        The seed of the folds for `probability`, and of an `approximation`, for which None is 0.
    approximation : {None, "auto", "cells", "nystroem"}, default=None
        For many rows: fit a close model in far less time. None is the exact fit.

        - ``"cells"``: an exact machine for each neighbourhood of a few thousand rows. It suits a
          narrow kernel.
        - ``"nystroem"``: one machine on up to 1,024 landmark rows. It suits a wide kernel.
        - ``"auto"``: exact up to 20,000 rows and with the linear kernel; otherwise the better of
          the two.

        The certificate is then that of the problems that were solved. It does not say how close
        the model is to the exact one. The kernel must be given by name.
    shrinking : bool, default=True
        Leave rows that have settled at a bound out of the solver's work until the end. It changes
        the time, and not the optimum.
    cache_size : float, default=200
        Megabytes of memory for cached kernel values.
    max_iter : int, default=-1
        The most SMO steps for each subproblem; -1 is no limit. A fit that reaches it gives a
        `ConvergenceWarning`.
    max_time : float, default=None
        Seconds after which to stop, keep the best model so far, and give a `ConvergenceWarning`.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Under ``multi_class="ovo"``, whether `decision_function` has a column for each class or for
        each pair of classes.
    break_ties : bool, default=False
        Settle a tied vote by the decision values. Otherwise the first of the tied classes wins.
    warm_start : bool, default=False
        Start from the last fit's coefficients, matching rows by position. Any change of data or
        parameters is safe, and a small one saves time.
    verbose : bool, default=False
        Show progress and the current duality gap on standard error.
    n_jobs : int, default=None
        The number of threads; -1 is all cores. None is as many as BLAS may use now, so joblib,
        threadpoolctl and ``OMP_NUM_THREADS`` are obeyed.
    checkpoint : str or path, default=None
        A file in which to keep the solver's progress. A fit of the same data and parameters resumes
        from it.
    device : {None, "cpu", "cuda"}, default=None
        Where to train and predict. None works where X lies, so an array of CuPy or PyTorch stays on
        its GPU. ``"cuda"`` moves X to the GPU, and ``"cpu"`` to the host.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in increasing order.
    class_weight_ : ndarray of shape (n_classes,)
        Each class's factor from `class_weight`.
    support_ : ndarray of shape (n_SV,)
        The row numbers of the support vectors in the training data, grouped by class.
    support_vectors_ : ndarray or sparse matrix of shape (n_SV, n_features)
        The support vectors. It is empty if the kernel is precomputed or a function.
    n_support_ : ndarray of shape (n_classes,)
        The number of support vectors in each class.
    dual_coef_ : ndarray or sparse matrix of shape (n_classes - 1, n_SV)
        yᵢαᵢ for each support vector. Under ``"ovo"`` it has LIBSVM's layout: a column holds one
        support vector's coefficients against each other class. Otherwise, and with
        ``approximation="nystroem"``, there is a row for each decision function.
    intercept_ : ndarray of shape (n_outputs,)
        b of each decision function: one for two classes, and otherwise one for each pair under
        ``"ovo"``, or else for each class.
    coef_ : ndarray or sparse matrix of shape (n_outputs, n_features)
        w of each decision function. Only with the linear kernel.
    probA_, probB_ : ndarray of shape (n_outputs,)
        The slope and offset of each Platt sigmoid. They are empty without `probability`.
    objective_ : float or ndarray
        The primal objective of the model. With several subproblems there is a value for each, in
        the order of `intercept_`.
    duality_gap_ : float or ndarray
        (primal − dual) / |primal| of each subproblem: `objective_` is within this fraction of the
        optimum. It is NaN if the kernel is not positive semi-definite.
    approximation_ : str or None
        The method that was used: ``"cells"``, ``"nystroem"``, or None for an exact fit. With cells,
        `objective_` is their sum and `duality_gap_` their widest, and there is no `dual_coef_`,
        `intercept_` or `coef_`. With ``"nystroem"``, the support vectors are the landmarks.
    converged_ : bool
        Whether the solver met `tol`. If not, `fit` gave a `ConvergenceWarning`.
    fit_status_ : int
        0 if it converged, and otherwise 1.
    n_iter_ : ndarray
        The solver's steps on each subproblem.
    shape_fit_ : tuple of int
        The shape of the training data.
    n_features_in_ : int
        The number of features in the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a data frame with text column names.

    See Also
    --------
    SVCCV : Chooses C and gamma by cross-validation.
    NuSVC : The same classifier, with a fraction of the rows in place of C.
    LinearSVC : For very many rows or features.

    References
    ----------
    C. Cortes and V. Vapnik (1995). Support-vector networks.

    J. Platt (1998). Sequential minimal optimization: a fast algorithm for training support vector
    machines.

    C.-C. Chang and C.-J. Lin (2011). LIBSVM: a library for support vector machines.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from maxmargin import SVC
    >>> X, y = load_iris(return_X_y=True)
    >>> model = SVC(C=10).fit(X, y)
    >>> model.predict([[5.0, 3.4, 1.5, 0.2], [6.7, 3.0, 5.6, 2.3]]).tolist()
    [0, 2]
    >>> bool(model.duality_gap_.max() < 0.001)  # each pair of classes is solved to within 0.1%
    True
    """

    __init__ = constructor(parameters.SVCSettings)


@public()
class NuSVC(_Classifier):
    """Support vector classification, with a fraction ν of the rows in place of C (ν-SVC).

    For two classes, with labels yᵢ = ±1 on n rows and f(x) = w·φ(x) + b, it minimises

        ½‖w‖² − νnρ + Σᵢ max(0, ρ − yᵢ f(xᵢ))

    over w, b and the margin ρ, and then divides f by ρ. The result is that of `SVC` at some C. It
    replaces ``sklearn.svm.NuSVC``.

    Parameters
    ----------
    nu : float, default=0.5
        A fraction in (0, 1]. At most this fraction of the training rows violate the margin, and at
        least this fraction are support vectors. It cannot exceed twice the smaller class's share of
        a subproblem's rows.
    kernel : str or callable, default="rbf"
        The kernel function K(x, z):

        - ``"linear"``: x·z
        - ``"poly"``: (γ x·z + coef0) to the power `degree`
        - ``"rbf"``: exp(−γ ‖x − z‖²)
        - ``"sigmoid"``: tanh(γ x·z + coef0)
        - ``"laplacian"``: exp(−γ Σ |xₖ − zₖ|)
        - ``"chi2"``: exp(−γ Σ (xₖ − zₖ)² / (xₖ + zₖ)), for features that are not negative
        - ``"cosine"``: x·z / (‖x‖ ‖z‖), for embeddings and text
        - ``"tanimoto"``: x·z / (‖x‖² + ‖z‖² − x·z), for sets and fingerprints
        - ``"intersection"``: Σ min(xₖ, zₖ), for features that are not negative
        - ``"precomputed"``: X is the matrix of kernel values between its rows and the training rows
        - a function ``kernel(A, B)`` that returns the matrix of kernel values between two sets of
          samples, which may be objects of any kind
    degree : int, default=3
        The power of the polynomial kernel. Other kernels ignore it.
    gamma : float or {"scale", "auto"}, default="scale"
        The kernel's γ. A larger γ makes each training row's influence more local. ``"auto"`` is 1 /
        n_features, and ``"scale"`` divides that by the variance of X.
    coef0 : float, default=0.0
        The constant term of the polynomial and sigmoid kernels.
    tol : float, default=0.001
        The solver stops when the KKT conditions are violated by at most this much. If the relative
        duality gap is still above `tol` then, it spends a bounded number of further steps to close
        that too.
    class_weight : dict or "balanced", default=None
        Accepted as in scikit-learn, but it has no effect, as there is no C to scale; `fit` warns of
        that. Use `sample_weight`.
    multi_class : {"ovo", "ovr"}, default="ovo"
        How to train more than two classes: a binary SVM for each pair of classes, which then vote,
        or one for each class against the rest.
    probability : bool, default=False
        Also fit Platt's sigmoid to five-fold cross-validated decision values, which `predict_proba`
        needs. It makes `fit` two or three times as slow.
    random_state : int or RandomState, default=None
        The seed of the folds for `probability`, and of an `approximation`, for which None is 0.
    approximation : {None, "auto", "cells", "nystroem"}, default=None
        For many rows: fit a close model in far less time. None is the exact fit.

        - ``"cells"``: an exact machine for each neighbourhood of a few thousand rows. It suits a
          narrow kernel.
        - ``"nystroem"``: one machine on up to 1,024 landmark rows. It suits a wide kernel.
        - ``"auto"``: exact up to 20,000 rows and with the linear kernel; otherwise the better of
          the two.

        The certificate is then that of the problems that were solved. It does not say how close
        the model is to the exact one. The kernel must be given by name.
    shrinking : bool, default=True
        Leave rows that have settled at a bound out of the solver's work until the end. It changes
        the time, and not the optimum.
    cache_size : float, default=200
        Megabytes of memory for cached kernel values.
    max_iter : int, default=-1
        The most SMO steps for each subproblem; -1 is no limit. A fit that reaches it gives a
        `ConvergenceWarning`.
    max_time : float, default=None
        Seconds after which to stop, keep the best model so far, and give a `ConvergenceWarning`.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Under ``multi_class="ovo"``, whether `decision_function` has a column for each class or for
        each pair of classes.
    break_ties : bool, default=False
        Settle a tied vote by the decision values. Otherwise the first of the tied classes wins.
    warm_start : bool, default=False
        Start from the last fit's coefficients, matching rows by position. Any change of data or
        parameters is safe, and a small one saves time.
    verbose : bool, default=False
        Show progress and the current duality gap on standard error.
    n_jobs : int, default=None
        The number of threads; -1 is all cores. None is as many as BLAS may use now, so joblib,
        threadpoolctl and ``OMP_NUM_THREADS`` are obeyed.
    checkpoint : str or path, default=None
        A file in which to keep the solver's progress. A fit of the same data and parameters resumes
        from it.
    device : {None, "cpu", "cuda"}, default=None
        Where to train and predict. None works where X lies, so an array of CuPy or PyTorch stays on
        its GPU. ``"cuda"`` moves X to the GPU, and ``"cpu"`` to the host.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in increasing order.
    class_weight_ : ndarray of shape (n_classes,)
        Each class's factor from `class_weight`.
    support_ : ndarray of shape (n_SV,)
        The row numbers of the support vectors in the training data, grouped by class.
    support_vectors_ : ndarray or sparse matrix of shape (n_SV, n_features)
        The support vectors. It is empty if the kernel is precomputed or a function.
    n_support_ : ndarray of shape (n_classes,)
        The number of support vectors in each class.
    dual_coef_ : ndarray or sparse matrix of shape (n_classes - 1, n_SV)
        yᵢαᵢ for each support vector. Under ``"ovo"`` it has LIBSVM's layout: a column holds one
        support vector's coefficients against each other class. Otherwise, and with
        ``approximation="nystroem"``, there is a row for each decision function.
    intercept_ : ndarray of shape (n_outputs,)
        b of each decision function: one for two classes, and otherwise one for each pair under
        ``"ovo"``, or else for each class.
    coef_ : ndarray or sparse matrix of shape (n_outputs, n_features)
        w of each decision function. Only with the linear kernel.
    probA_, probB_ : ndarray of shape (n_outputs,)
        The slope and offset of each Platt sigmoid. They are empty without `probability`.
    objective_ : float or ndarray
        The primal objective of the model. With several subproblems there is a value for each, in
        the order of `intercept_`.
    duality_gap_ : float or ndarray
        (primal − dual) / |primal| of each subproblem: `objective_` is within this fraction of the
        optimum. It is NaN if the kernel is not positive semi-definite.
    approximation_ : str or None
        The method that was used: ``"cells"``, ``"nystroem"``, or None for an exact fit. With cells,
        `objective_` is their sum and `duality_gap_` their widest, and there is no `dual_coef_`,
        `intercept_` or `coef_`. With ``"nystroem"``, the support vectors are the landmarks.
    converged_ : bool
        Whether the solver met `tol`. If not, `fit` gave a `ConvergenceWarning`.
    fit_status_ : int
        0 if it converged, and otherwise 1.
    n_iter_ : ndarray
        The solver's steps on each subproblem.
    shape_fit_ : tuple of int
        The shape of the training data.
    n_features_in_ : int
        The number of features in the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a data frame with text column names.

    See Also
    --------
    SVC : The same classifier, with a cost C.

    References
    ----------
    B. Schölkopf, A. Smola, R. Williamson and P. Bartlett (2000). New support vector algorithms.

    C.-C. Chang and C.-J. Lin (2011). LIBSVM: a library for support vector machines.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from maxmargin import NuSVC
    >>> X, y = load_iris(return_X_y=True)
    >>> model = NuSVC(nu=0.3).fit(X[50:], y[50:])
    >>> len(model.support_) >= 0.3 * 100
    True
    """

    __init__ = constructor(parameters.NuSVCSettings)


class _Regressor(RegressorMixin, KernelEstimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on rows and their targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows; a data frame or a Dask collection will do. With a precomputed kernel,
            their kernel matrix.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Each row's target. Several targets get a function each, and share their kernel values.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight: 2 counts it twice, and 0 leaves it out.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._train(X, y, sample_weight)

    @on_any_backend
    def predict(self, X: Any) -> Any:
        """The fitted function at each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows. With a precomputed kernel, their kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            f(x).
        """
        return self._predict(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _has_several_targets(self, y: Any) -> bool:
        if sp.issparse(y):
            return False
        shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
        return len(shape) == 2 and shape[1] > 1


@public()
class SVR(_Regressor):
    """Support vector regression with a kernel (ε-SVR).

    It fits f(x) = w·φ(x) + b by minimising

        ½‖w‖² + C Σᵢ max(0, |yᵢ − f(xᵢ)| − ε)

    so rows within a tube of half-width ε about f cost nothing, and are no support vectors. It
    replaces ``sklearn.svm.SVR``. Scale the features first; the defaults of C and ε suit a y whose
    standard deviation σ is about 1. For any other y, ``SVR(C=σ, epsilon="scale")`` is their match.

    Parameters
    ----------
    C : float, default=1.0
        The cost of an error beyond the tube. A larger C fits the training rows more closely, and a
        smaller one gives a smoother function. With ``np.inf``, every error must be within the tube,
        or `fit` raises `ValueError`. C is in the units of y, whatever `epsilon` is: it bounds each
        row's coefficient.
    epsilon : float or "scale", default=0.1
        The half-width ε of the tube, in the units of y. Smaller errors cost nothing, and `fit`
        warns if the tube is so wide that it holds most of the targets. ``"scale"`` is a tenth of
        the weighted standard deviation of y, and puts `tol` in units of that deviation.
    quantile : float, default=None
        Fit this quantile of y, between 0 and 1, by the pinball loss. An error beyond the tube then
        costs 2C·`quantile` where y is above f, and 2C·(1 − `quantile`) where it is below. Give
        ``epsilon=0`` for the quantile itself, as a tube draws f toward the median by up to ε.
    fit_intercept : bool, default=True
        Whether f has the constant b. False needs a finite C, and is slower on many rows.
    kernel : str or callable, default="rbf"
        The kernel function K(x, z):

        - ``"linear"``: x·z
        - ``"poly"``: (γ x·z + coef0) to the power `degree`
        - ``"rbf"``: exp(−γ ‖x − z‖²)
        - ``"sigmoid"``: tanh(γ x·z + coef0)
        - ``"laplacian"``: exp(−γ Σ |xₖ − zₖ|)
        - ``"chi2"``: exp(−γ Σ (xₖ − zₖ)² / (xₖ + zₖ)), for features that are not negative
        - ``"cosine"``: x·z / (‖x‖ ‖z‖), for embeddings and text
        - ``"tanimoto"``: x·z / (‖x‖² + ‖z‖² − x·z), for sets and fingerprints
        - ``"intersection"``: Σ min(xₖ, zₖ), for features that are not negative
        - ``"precomputed"``: X is the matrix of kernel values between its rows and the training rows
        - a function ``kernel(A, B)`` that returns the matrix of kernel values between two sets of
          samples, which may be objects of any kind
    degree : int, default=3
        The power of the polynomial kernel. Other kernels ignore it.
    gamma : float or {"scale", "auto"}, default="scale"
        The kernel's γ. A larger γ makes each training row's influence more local. ``"auto"`` is 1 /
        n_features, and ``"scale"`` divides that by the variance of X.
    coef0 : float, default=0.0
        The constant term of the polynomial and sigmoid kernels.
    tol : float, default=0.001
        The solver stops when the KKT conditions are violated by at most this much. If the relative
        duality gap is still above `tol` then, it spends a bounded number of further steps to close
        that too.
    approximation : {None, "auto", "cells", "nystroem"}, default=None
        For many rows: fit a close model in far less time. None is the exact fit.

        - ``"cells"``: an exact machine for each neighbourhood of a few thousand rows. It suits a
          narrow kernel.
        - ``"nystroem"``: one machine on up to 1,024 landmark rows. It suits a wide kernel.
        - ``"auto"``: exact up to 20,000 rows and with the linear kernel; otherwise the better of
          the two.

        The certificate is then that of the problems that were solved. It does not say how close
        the model is to the exact one. The kernel must be given by name.
    shrinking : bool, default=True
        Leave rows that have settled at a bound out of the solver's work until the end. It changes
        the time, and not the optimum.
    cache_size : float, default=200
        Megabytes of memory for cached kernel values.
    max_iter : int, default=-1
        The most SMO steps for each subproblem; -1 is no limit. A fit that reaches it gives a
        `ConvergenceWarning`.
    max_time : float, default=None
        Seconds after which to stop, keep the best model so far, and give a `ConvergenceWarning`.
    warm_start : bool, default=False
        Start from the last fit's coefficients, matching rows by position. Any change of data or
        parameters is safe, and a small one saves time.
    verbose : bool, default=False
        Show progress and the current duality gap on standard error.
    n_jobs : int, default=None
        The number of threads; -1 is all cores. None is as many as BLAS may use now, so joblib,
        threadpoolctl and ``OMP_NUM_THREADS`` are obeyed.
    checkpoint : str or path, default=None
        A file in which to keep the solver's progress. A fit of the same data and parameters resumes
        from it.
    device : {None, "cpu", "cuda"}, default=None
        Where to train and predict. None works where X lies, so an array of CuPy or PyTorch stays on
        its GPU. ``"cuda"`` moves X to the GPU, and ``"cpu"`` to the host.

    Attributes
    ----------
    support_ : ndarray of shape (n_SV,)
        The row numbers of the support vectors in the training data.
    support_vectors_ : ndarray or sparse matrix of shape (n_SV, n_features)
        The support vectors. It is empty if the kernel is precomputed or a function.
    n_support_ : ndarray of shape (1,)
        The number of support vectors.
    dual_coef_ : ndarray or sparse matrix of shape (n_targets, n_SV)
        The coefficient of each support vector in each target's function.
    intercept_ : ndarray of shape (n_targets,)
        The constant b of each function.
    coef_ : ndarray or sparse matrix of shape (n_targets, n_features)
        The weights w. Only with the linear kernel.
    objective_ : float or ndarray of shape (n_targets,)
        The primal objective of the model; with several targets, of each.
    duality_gap_ : float or ndarray of shape (n_targets,)
        (primal − dual) / |primal|: `objective_` is within this fraction of the optimum. It is NaN
        if the kernel is not positive semi-definite.
    approximation_ : str or None
        The method that was used: ``"cells"``, ``"nystroem"``, or None for an exact fit. With cells,
        `objective_` is their sum and `duality_gap_` their widest, and there is no `dual_coef_`,
        `intercept_` or `coef_`. With ``"nystroem"``, the support vectors are the landmarks.
    converged_ : bool
        Whether the solver met `tol`. If not, `fit` gave a `ConvergenceWarning`.
    fit_status_ : int
        0 if it converged, and otherwise 1.
    n_iter_ : int or ndarray of shape (n_targets,)
        The solver's steps.
    shape_fit_ : tuple of int
        The shape of the training data.
    n_features_in_ : int
        The number of features in the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a data frame with text column names.

    See Also
    --------
    SVRCV : Chooses C and gamma by cross-validation.
    NuSVR : Finds the width of the tube itself.
    LinearSVR : For very many rows or features.

    References
    ----------
    A. Smola and B. Schölkopf (2004). A tutorial on support vector regression.

    C.-C. Chang and C.-J. Lin (2011). LIBSVM: a library for support vector machines.

    Examples
    --------
    >>> import numpy as np
    >>> from maxmargin import SVR
    >>> X = np.linspace(0, 6, 100).reshape(-1, 1)
    >>> y = np.sin(X).ravel()
    >>> model = SVR(C=10, epsilon=0.05).fit(X, y)
    >>> round(float(np.abs(model.predict(X) - y).max()), 2)
    0.05
    """

    __init__ = constructor(parameters.SVRSettings)


@public()
class NuSVR(_Regressor):
    """Support vector regression that finds the width of its tube (ν-SVR).

    On n rows it fits f(x) = w·φ(x) + b by minimising

        ½‖w‖² + C (νnε + Σᵢ max(0, |yᵢ − f(xᵢ)| − ε))

    over w, b and ε. It replaces ``sklearn.svm.NuSVR``.

    Parameters
    ----------
    C : float, default=1.0
        The cost of an error beyond the tube. A larger C fits the training rows more closely, and a
        smaller one gives a smoother function.
    nu : float, default=0.5
        A fraction in (0, 1]. At most this fraction of the training rows lie outside the tube, and
        at least this fraction are support vectors.
    kernel : str or callable, default="rbf"
        The kernel function K(x, z):

        - ``"linear"``: x·z
        - ``"poly"``: (γ x·z + coef0) to the power `degree`
        - ``"rbf"``: exp(−γ ‖x − z‖²)
        - ``"sigmoid"``: tanh(γ x·z + coef0)
        - ``"laplacian"``: exp(−γ Σ |xₖ − zₖ|)
        - ``"chi2"``: exp(−γ Σ (xₖ − zₖ)² / (xₖ + zₖ)), for features that are not negative
        - ``"cosine"``: x·z / (‖x‖ ‖z‖), for embeddings and text
        - ``"tanimoto"``: x·z / (‖x‖² + ‖z‖² − x·z), for sets and fingerprints
        - ``"intersection"``: Σ min(xₖ, zₖ), for features that are not negative
        - ``"precomputed"``: X is the matrix of kernel values between its rows and the training rows
        - a function ``kernel(A, B)`` that returns the matrix of kernel values between two sets of
          samples, which may be objects of any kind
    degree : int, default=3
        The power of the polynomial kernel. Other kernels ignore it.
    gamma : float or {"scale", "auto"}, default="scale"
        The kernel's γ. A larger γ makes each training row's influence more local. ``"auto"`` is 1 /
        n_features, and ``"scale"`` divides that by the variance of X.
    coef0 : float, default=0.0
        The constant term of the polynomial and sigmoid kernels.
    tol : float, default=0.001
        The solver stops when the KKT conditions are violated by at most this much. If the relative
        duality gap is still above `tol` then, it spends a bounded number of further steps to close
        that too.
    approximation : {None, "auto", "cells", "nystroem"}, default=None
        For many rows: fit a close model in far less time. None is the exact fit.

        - ``"cells"``: an exact machine for each neighbourhood of a few thousand rows. It suits a
          narrow kernel.
        - ``"nystroem"``: one machine on up to 1,024 landmark rows. It suits a wide kernel.
        - ``"auto"``: exact up to 20,000 rows and with the linear kernel; otherwise the better of
          the two.

        The certificate is then that of the problems that were solved. It does not say how close
        the model is to the exact one. The kernel must be given by name.
    shrinking : bool, default=True
        Leave rows that have settled at a bound out of the solver's work until the end. It changes
        the time, and not the optimum.
    cache_size : float, default=200
        Megabytes of memory for cached kernel values.
    max_iter : int, default=-1
        The most SMO steps for each subproblem; -1 is no limit. A fit that reaches it gives a
        `ConvergenceWarning`.
    max_time : float, default=None
        Seconds after which to stop, keep the best model so far, and give a `ConvergenceWarning`.
    warm_start : bool, default=False
        Start from the last fit's coefficients, matching rows by position. Any change of data or
        parameters is safe, and a small one saves time.
    verbose : bool, default=False
        Show progress and the current duality gap on standard error.
    n_jobs : int, default=None
        The number of threads; -1 is all cores. None is as many as BLAS may use now, so joblib,
        threadpoolctl and ``OMP_NUM_THREADS`` are obeyed.
    checkpoint : str or path, default=None
        A file in which to keep the solver's progress. A fit of the same data and parameters resumes
        from it.
    device : {None, "cpu", "cuda"}, default=None
        Where to train and predict. None works where X lies, so an array of CuPy or PyTorch stays on
        its GPU. ``"cuda"`` moves X to the GPU, and ``"cpu"`` to the host.

    Attributes
    ----------
    support_ : ndarray of shape (n_SV,)
        The row numbers of the support vectors in the training data.
    support_vectors_ : ndarray or sparse matrix of shape (n_SV, n_features)
        The support vectors. It is empty if the kernel is precomputed or a function.
    n_support_ : ndarray of shape (1,)
        The number of support vectors.
    dual_coef_ : ndarray or sparse matrix of shape (n_targets, n_SV)
        The coefficient of each support vector in each target's function.
    intercept_ : ndarray of shape (n_targets,)
        The constant b of each function.
    coef_ : ndarray or sparse matrix of shape (n_targets, n_features)
        The weights w. Only with the linear kernel.
    objective_ : float or ndarray of shape (n_targets,)
        The primal objective of the model; with several targets, of each.
    duality_gap_ : float or ndarray of shape (n_targets,)
        (primal − dual) / |primal|: `objective_` is within this fraction of the optimum. It is NaN
        if the kernel is not positive semi-definite.
    approximation_ : str or None
        The method that was used: ``"cells"``, ``"nystroem"``, or None for an exact fit. With cells,
        `objective_` is their sum and `duality_gap_` their widest, and there is no `dual_coef_`,
        `intercept_` or `coef_`. With ``"nystroem"``, the support vectors are the landmarks.
    converged_ : bool
        Whether the solver met `tol`. If not, `fit` gave a `ConvergenceWarning`.
    fit_status_ : int
        0 if it converged, and otherwise 1.
    n_iter_ : int or ndarray of shape (n_targets,)
        The solver's steps.
    shape_fit_ : tuple of int
        The shape of the training data.
    n_features_in_ : int
        The number of features in the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a data frame with text column names.

    See Also
    --------
    SVR : The same regression, with a given epsilon.

    References
    ----------
    B. Schölkopf, A. Smola, R. Williamson and P. Bartlett (2000). New support vector algorithms.

    C.-C. Chang and C.-J. Lin (2011). LIBSVM: a library for support vector machines.

    Examples
    --------
    >>> import numpy as np
    >>> from maxmargin import NuSVR
    >>> X = np.linspace(0, 6, 100).reshape(-1, 1)
    >>> y = np.sin(X).ravel()
    >>> model = NuSVR(nu=0.2).fit(X, y)
    >>> model.score(X, y) > 0.99
    True
    """

    __init__ = constructor(parameters.NuSVRSettings)


class _NoveltyDetector(OutlierMixin, KernelEstimator):
    offset_: Floats

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the region that holds most rows of X.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows; a data frame or a Dask collection will do. With a precomputed kernel,
            their kernel matrix.
        y : object, default=None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight: 2 counts it twice, and 0 leaves it out.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._train(X, None, sample_weight)

    @on_any_backend
    def decision_function(self, X: Any) -> Floats:
        """How far each row lies inside the region.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows. With a precomputed kernel, their kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Positive for an inlier, and negative for an outlier.
        """
        return self._values(X).ravel()

    @on_any_backend
    def score_samples(self, X: Any) -> Floats:
        """`decision_function` before `offset_` is subtracted.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows. With a precomputed kernel, their kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Lower for a more unusual row.
        """
        return np.asarray(self.decision_function(X) + self.offset_)

    @on_any_backend
    def predict(self, X: Any) -> Any:
        """Whether each row is an inlier.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows. With a precomputed kernel, their kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            +1 for an inlier, and -1 for an outlier.
        """
        return self._predict(X)

    @available_if(has_probabilities)
    @on_any_backend
    def predict_proba(self, X: Any) -> Floats:
        """The probability that each row is an outlier, and an inlier. It needs
        ``probability=True``.

        These are LIBSVM's: they rank a row among the training rows, in steps of 0.1, with 0.5 at
        the boundary. No labels have calibrated them.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows. With a precomputed kernel, their kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            A column for -1, the outliers, and one for +1. Each row sums to 1.
        """
        model, X = self._ready(X)
        if model.density_marks is None:
            raise NotFittedError(NO_PROBABILITIES)
        return np.asarray(model.probabilities(X, self.n_jobs))

    def _check_rows(self, X: Any, y: Any) -> tuple[Any, Any]:
        if self._reads_in_place(X):
            return validate_data(self, X, dtype=None), None
        return self._check_rows_alone(X), None

    def _targets_alone(self, y: Any, rows: int) -> None:
        return None


@public()
class OneClassSVM(_NoveltyDetector):
    """Outlier and novelty detection: the region that holds most of the training rows.

    It needs no labels. On n rows it separates them from the origin of the kernel's feature space,
    with f(x) = w·φ(x) + b, by minimising

        ½‖w‖² + νnb + Σᵢ max(0, −f(xᵢ))

    A row with f(x) < 0 is an outlier. It replaces ``sklearn.svm.OneClassSVM``.

    Parameters
    ----------
    nu : float, default=0.5
        A fraction in (0, 1]. At most this fraction of the training rows are outliers, and at least
        this fraction are support vectors.
    kernel : str or callable, default="rbf"
        The kernel function K(x, z):

        - ``"linear"``: x·z
        - ``"poly"``: (γ x·z + coef0) to the power `degree`
        - ``"rbf"``: exp(−γ ‖x − z‖²)
        - ``"sigmoid"``: tanh(γ x·z + coef0)
        - ``"laplacian"``: exp(−γ Σ |xₖ − zₖ|)
        - ``"chi2"``: exp(−γ Σ (xₖ − zₖ)² / (xₖ + zₖ)), for features that are not negative
        - ``"cosine"``: x·z / (‖x‖ ‖z‖), for embeddings and text
        - ``"tanimoto"``: x·z / (‖x‖² + ‖z‖² − x·z), for sets and fingerprints
        - ``"intersection"``: Σ min(xₖ, zₖ), for features that are not negative
        - ``"precomputed"``: X is the matrix of kernel values between its rows and the training rows
        - a function ``kernel(A, B)`` that returns the matrix of kernel values between two sets of
          samples, which may be objects of any kind
    degree : int, default=3
        The power of the polynomial kernel. Other kernels ignore it.
    gamma : float or {"scale", "auto"}, default="scale"
        The kernel's γ. A larger γ makes each training row's influence more local. ``"auto"`` is 1 /
        n_features, and ``"scale"`` divides that by the variance of X.
    coef0 : float, default=0.0
        The constant term of the polynomial and sigmoid kernels.
    tol : float, default=0.001
        The solver stops when the KKT conditions are violated by at most this much. If the relative
        duality gap is still above `tol` then, it spends a bounded number of further steps to close
        that too.
    probability : bool, default=False
        Also keep the deciles of the training rows' decision values, which `predict_proba` needs.
    approximation : {None, "auto", "cells", "nystroem"}, default=None
        For many rows: fit a close model in far less time. None is the exact fit.

        - ``"cells"``: an exact machine for each neighbourhood of a few thousand rows. It suits a
          narrow kernel.
        - ``"nystroem"``: one machine on up to 1,024 landmark rows. It suits a wide kernel.
        - ``"auto"``: exact up to 20,000 rows and with the linear kernel; otherwise the better of
          the two.

        The certificate is then that of the problems that were solved. It does not say how close
        the model is to the exact one. The kernel must be given by name.
    shrinking : bool, default=True
        Leave rows that have settled at a bound out of the solver's work until the end. It changes
        the time, and not the optimum.
    cache_size : float, default=200
        Megabytes of memory for cached kernel values.
    max_iter : int, default=-1
        The most SMO steps for each subproblem; -1 is no limit. A fit that reaches it gives a
        `ConvergenceWarning`.
    max_time : float, default=None
        Seconds after which to stop, keep the best model so far, and give a `ConvergenceWarning`.
    warm_start : bool, default=False
        Start from the last fit's coefficients, matching rows by position. Any change of data or
        parameters is safe, and a small one saves time.
    verbose : bool, default=False
        Show progress and the current duality gap on standard error.
    n_jobs : int, default=None
        The number of threads; -1 is all cores. None is as many as BLAS may use now, so joblib,
        threadpoolctl and ``OMP_NUM_THREADS`` are obeyed.
    checkpoint : str or path, default=None
        A file in which to keep the solver's progress. A fit of the same data and parameters resumes
        from it.
    device : {None, "cpu", "cuda"}, default=None
        Where to train and predict. None works where X lies, so an array of CuPy or PyTorch stays on
        its GPU. ``"cuda"`` moves X to the GPU, and ``"cpu"`` to the host.

    Attributes
    ----------
    support_ : ndarray of shape (n_SV,)
        The row numbers of the support vectors in the training data.
    support_vectors_ : ndarray or sparse matrix of shape (n_SV, n_features)
        The support vectors. It is empty if the kernel is precomputed or a function.
    n_support_ : ndarray of shape (1,)
        The number of support vectors.
    dual_coef_ : ndarray or sparse matrix of shape (1, n_SV)
        The coefficient of each support vector in the decision function.
    intercept_ : ndarray of shape (1,)
        The constant b of the decision function.
    offset_ : ndarray of shape (1,)
        `score_samples` minus `decision_function`; it equals ``-intercept_``.
    coef_ : ndarray or sparse matrix of shape (1, n_features)
        The weights w. Only with the linear kernel.
    objective_ : float
        The primal objective of the model.
    duality_gap_ : float
        (primal − dual) / |primal|: `objective_` is within this fraction of the optimum. It is NaN
        if the kernel is not positive semi-definite.
    approximation_ : str or None
        The method that was used: ``"cells"``, ``"nystroem"``, or None for an exact fit. With cells,
        `objective_` is their sum and `duality_gap_` their widest, and there is no `dual_coef_`,
        `intercept_` or `coef_`. With ``"nystroem"``, the support vectors are the landmarks.
    converged_ : bool
        Whether the solver met `tol`. If not, `fit` gave a `ConvergenceWarning`.
    fit_status_ : int
        0 if it converged, and otherwise 1.
    n_iter_ : int
        The solver's steps.
    shape_fit_ : tuple of int
        The shape of the training data.
    n_features_in_ : int
        The number of features in the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a data frame with text column names.

    See Also
    --------
    SVDD : A ball about the rows, which does not depend on the origin.
    SVC : For rows that have labels.

    References
    ----------
    B. Schölkopf, J. Platt, J. Shawe-Taylor, A. Smola and R. Williamson (2001). Estimating the
    support of a high-dimensional distribution.

    Examples
    --------
    >>> import numpy as np
    >>> from maxmargin import OneClassSVM
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> model = OneClassSVM(nu=0.1, gamma=0.1).fit(X)
    >>> model.predict([[0.0, 0.0], [6.0, 6.0]]).tolist()
    [1, -1]
    """

    __init__ = constructor(parameters.OneClassSettings)

    def _show(self, fit: KernelFit) -> Floats | None:
        cells = cells_of(fit.model)  # They share one threshold.
        self.offset_ = -(cells.intercepts[:1] if cells else fit.model.expansion.intercept)
        return super()._show(fit)


@public()
class SVDD(_NoveltyDetector):
    """Support vector data description: the smallest ball that holds most of the training rows.

    It needs no labels. On n rows it finds a centre a and a radius R in the kernel's feature space,
    by minimising

        R² + Σᵢ max(0, ‖φ(xᵢ) − a‖² − R²) / (νn)

    Its decision function is R² − ‖φ(x) − a‖², which is negative for an outlier. If K(x, x) is
    constant, as in the RBF kernel, the region is that of `OneClassSVM`.

    Parameters
    ----------
    nu : float, default=0.5
        A fraction in (0, 1]. At most this fraction of the training rows are outliers, and at least
        this fraction are support vectors.
    kernel : str or callable, default="rbf"
        A kernel of `SVC`, other than ``"precomputed"``. With ``"linear"``, the region is a ball in
        the space of the features.
    degree : int, default=3
        The power of the polynomial kernel. Other kernels ignore it.
    gamma : float or {"scale", "auto"}, default="scale"
        The kernel's γ. A larger γ makes each training row's influence more local. ``"auto"`` is 1 /
        n_features, and ``"scale"`` divides that by the variance of X.
    coef0 : float, default=0.0
        The constant term of the polynomial and sigmoid kernels.
    tol : float, default=0.001
        The solver stops when the KKT conditions are violated by at most this much, in units of the
        rows' variance in feature space; and, with a bounded number of further steps, when the
        relative duality gap is as small.
    probability : bool, default=False
        Also keep the deciles of the training rows' decision values, which `predict_proba` needs.
    shrinking : bool, default=True
        Leave rows that have settled at a bound out of the solver's work until the end. It changes
        the time, and not the optimum.
    cache_size : float, default=200
        Megabytes of memory for cached kernel values.
    max_iter : int, default=-1
        The most SMO steps for each subproblem; -1 is no limit. A fit that reaches it gives a
        `ConvergenceWarning`.
    max_time : float, default=None
        Seconds after which to stop, keep the best model so far, and give a `ConvergenceWarning`.
    warm_start : bool, default=False
        Start from the last fit's coefficients, matching rows by position. Any change of data or
        parameters is safe, and a small one saves time.
    verbose : bool, default=False
        Show progress and the current duality gap on standard error.
    n_jobs : int, default=None
        The number of threads; -1 is all cores. None is as many as BLAS may use now, so joblib,
        threadpoolctl and ``OMP_NUM_THREADS`` are obeyed.
    checkpoint : str or path, default=None
        A file in which to keep the solver's progress. A fit of the same data and parameters resumes
        from it.
    device : {None, "cpu", "cuda"}, default=None
        Where to train and predict. None works where X lies, so an array of CuPy or PyTorch stays on
        its GPU. ``"cuda"`` moves X to the GPU, and ``"cpu"`` to the host.

    Attributes
    ----------
    support_ : ndarray of shape (n_SV,)
        The row numbers of the support vectors in the training data.
    support_vectors_ : ndarray or sparse matrix of shape (n_SV, n_features)
        The support vectors. It is empty if the kernel is a function.
    n_support_ : ndarray of shape (1,)
        The number of support vectors.
    dual_coef_ : ndarray or sparse matrix of shape (1, n_SV)
        The share of each support vector in the centre. The shares sum to 1.
    radius_ : float
        R.
    intercept_ : ndarray of shape (1,)
        R² − ‖a‖², the constant of the decision function.
    offset_ : ndarray of shape (1,)
        −R². So `score_samples` is minus the squared distance from the centre.
    coef_ : ndarray or sparse matrix of shape (1, n_features)
        The centre. Only with the linear kernel.
    objective_ : float
        The primal objective of the model.
    duality_gap_ : float
        (primal − dual) / |primal|: `objective_` is within this fraction of the optimum. It is NaN
        if the kernel is not positive semi-definite.
    converged_ : bool
        Whether the solver met `tol`. If not, `fit` gave a `ConvergenceWarning`.
    fit_status_ : int
        0 if it converged, and otherwise 1.
    n_iter_ : int
        The solver's steps.
    shape_fit_ : tuple of int
        The shape of the training data.
    n_features_in_ : int
        The number of features in the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a data frame with text column names.

    See Also
    --------
    OneClassSVM : A hyperplane in place of the ball. It can approximate, for many rows.

    References
    ----------
    D. Tax and R. Duin (2004). Support vector data description.

    Examples
    --------
    >>> from maxmargin import SVDD
    >>> X = [[0.0, 0.0], [6.0, 0.0], [0.0, 8.0], [3.0, 3.0]]
    >>> model = SVDD(nu=0.1, kernel="linear").fit(X)
    >>> round(model.radius_, 2), model.coef_.round(2).tolist()
    (5.0, [[3.0, 4.0]])
    >>> model.predict([[6.0, 7.0], [9.0, 9.0]]).tolist()
    [1, -1]
    """

    __init__ = constructor(parameters.SVDDSettings, "nu", "kernel")

    @property
    def _sign(self) -> float:
        return 0.5

    def _show(self, fit: KernelFit) -> Floats | None:
        ball: Any = fit.model.expansion
        self.radius_, self.offset_ = ball.squared_radius**0.5, np.array([-ball.squared_radius])
        return np.asarray(np.asarray(super()._show(fit)) * self._sign)


@public()
class TransductiveSVC(ClassifierMixin, KernelEstimator):
    """A binary SVM that also learns from rows without labels (the transductive SVM).

    It chooses a class for each unlabelled row, and at the same time minimises

        ½‖w‖² + C Σ hinge over the labelled rows + C_unlabeled Σ hinge over the others

    so the boundary moves to where few rows lie. This helps when the classes form clusters, as they
    often do in text. The problem is not convex, and the result is a local optimum: no swap of two
    labels lowers the objective.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a margin violation by a labelled row.
    kernel : str, default="linear"
        The name of a kernel of `SVC`, other than ``"precomputed"``.
    degree : int, default=3
        The power of the polynomial kernel. Other kernels ignore it.
    gamma : float or {"scale", "auto"}, default="scale"
        The kernel's γ. A larger γ makes each training row's influence more local. ``"auto"`` is 1 /
        n_features, and ``"scale"`` divides that by the variance of X.
    coef0 : float, default=0.0
        The constant term of the polynomial and sigmoid kernels.
    tol : float, default=0.001
        The solver stops when the KKT conditions are violated by at most this much. If the relative
        duality gap is still above `tol` then, it spends a bounded number of further steps to close
        that too.
    class_weight : dict or "balanced", default=None
        A factor on C for each class, as ``{class: factor}``. ``"balanced"`` makes the factors
        inversely proportional to the classes' numbers of rows.
    C_unlabeled : float, default=None
        The cost of a margin violation by an unlabelled row. None is `C`.
    positive_fraction : float, default=None
        The fraction of the unlabelled rows that get ``classes_[1]``. None is that class's fraction
        of the labelled rows. A wrong value costs accuracy.
    cache_size : float, default=200
        Megabytes of memory for cached kernel values.
    max_iter : int, default=-1
        The most SMO steps for each subproblem; -1 is no limit. A fit that reaches it gives a
        `ConvergenceWarning`.
    max_time : float, default=None
        Seconds after which to stop, keep the best model so far, and give a `ConvergenceWarning`.
    verbose : bool, default=False
        Show progress and the current duality gap on standard error.
    n_jobs : int, default=None
        The number of threads; -1 is all cores. None is as many as BLAS may use now, so joblib,
        threadpoolctl and ``OMP_NUM_THREADS`` are obeyed.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in increasing order.
    transduction_ : ndarray of shape (n_unlabeled,)
        The class chosen for each unlabelled row.
    support_ : ndarray of shape (n_SV,)
        The row numbers of the support vectors. Unlabelled rows are numbered after the labelled
        ones.
    support_vectors_ : ndarray or sparse matrix of shape (n_SV, n_features)
        The support vectors.
    n_support_ : ndarray of shape (n_classes,)
        The number of support vectors in each class.
    dual_coef_ : ndarray or sparse matrix of shape (1, n_SV)
        The coefficient of each support vector in the decision function.
    intercept_ : ndarray of shape (1,)
        The constant b of the decision function.
    coef_ : ndarray or sparse matrix of shape (1, n_features)
        The weights w. Only with the linear kernel.
    objective_ : float
        The primal objective of the model.
    duality_gap_ : float
        (primal − dual) / |primal| of the SVM for the chosen labels. It does not prove that those
        labels are the best.
    converged_ : bool
        Whether the solver met `tol`. If not, `fit` gave a `ConvergenceWarning`.
    fit_status_ : int
        0 if it converged, and otherwise 1.
    n_iter_ : int
        The solver's steps.
    shape_fit_ : tuple of int
        The shape of the training data.
    n_features_in_ : int
        The number of features in the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a data frame with text column names.

    See Also
    --------
    SVC : Learns from labelled rows alone.

    References
    ----------
    T. Joachims (1999). Transductive inference for text classification using support vector
    machines.

    V. Sindhwani and S. Keerthi (2006). Large scale semi-supervised linear SVMs.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from maxmargin import TransductiveSVC
    >>> X, y = make_blobs(100, centers=[(-4, 0), (4, 0)], random_state=0)
    >>> model = TransductiveSVC(positive_fraction=0.5).fit(X[:6], y[:6], X_unlabeled=X[6:])
    >>> bool((model.transduction_ == y[6:]).mean() > 0.95)
    True
    """

    __init__ = constructor(parameters.TransductiveSettings, "C")

    def fit(self, X: Any, y: Any, X_unlabeled: Any = None, sample_weight: Any = None) -> Self:
        """Choose the classes of the unlabelled rows, and train on all rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The labelled rows.
        y : array-like of shape (n_samples,)
            Their classes, of which there must be two.
        X_unlabeled : array-like or sparse matrix of shape (n_unlabeled, n_features), default=None
            The rows without labels. With none, this is the plain SVM.
        sample_weight : array-like of shape (n_samples,), default=None
            Each labelled row's weight: 2 counts it twice, and 0 leaves it out.

        Returns
        -------
        self
            The fitted estimator.
        """
        if self._kernel_class.is_given:
            raise SettingError("TransductiveSVC takes a kernel by name, other than 'precomputed'.")
        return self._train(X, y, sample_weight, lambda: {"unlabeled": self._others(X_unlabeled)})

    @on_any_backend
    def decision_function(self, X: Any) -> Floats:
        """The decision value of each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            f(x), which is positive for ``classes_[1]``.
        """
        return -self._values(X).ravel()

    @on_any_backend
    def predict(self, X: Any) -> Any:
        """The class of each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Values of `classes_`.
        """
        return self._predict(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _others(self, X: Any) -> Any:
        if X is None or np.shape(X)[:1] == (0,):
            return np.empty((0, self.n_features_in_), np.float32)
        try:
            return self._check_like_training_data(X)
        except ValueError as error:
            raise InputError(f"X_unlabeled: {error}") from error

    def _show(self, fit: KernelFit) -> Floats:
        assert isinstance(fit, TransductiveFit)
        model: Any = fit.model
        dual_coef: Any = super()._show(fit)
        self.classes_, self.transduction_ = model.classes, model.classes[fit.guesses]
        self.intercept_, self.n_support_ = 0.0 - self.intercept_, model.support_counts.astype("i4")
        return np.asarray(-dual_coef)
