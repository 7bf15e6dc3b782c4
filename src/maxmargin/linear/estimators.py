"""The linear estimators. They predict from `coef_` and `intercept_`, which a user may change."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from maxmargin._core.backend import computed, computed_together, on_any_backend
from maxmargin._core.data import classes_of
from maxmargin._core.errors import InputError
from maxmargin._core.estimator import CHECKS, NO_PROBABILITIES, Estimator, constructor
from maxmargin._core.mixins import ClassifierMixin, RegressorMixin
from maxmargin._core.parameters import FLAG, POSITIVE, one_of, require
from maxmargin._core.public import public
from maxmargin._core.rows import Floats
from maxmargin.linear.model import LinearFit, LinearModel
from maxmargin.linear.parameters import (
    LinearClassifierSettings,
    LinearSVCSettings,
    LinearSVRSettings,
    LogisticSettings,
)


class LinearEstimator(Estimator):
    _fit: LinearFit
    coef_: Any
    intercept_: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the model.

        After an error or Ctrl-C, the estimator still holds its previous model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows. A data frame or a Dask collection also works. Sparse rows stay
            sparse.
        y : array-like of shape (n_samples,)
            The class of each row, or in regression its target.
        sample_weight : array-like of shape (n_samples,), default=None
            A factor on each row's loss. A weight of 2 counts a row twice, and 0 leaves it out.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        return self._train(X, y, sample_weight)

    @on_any_backend
    def predict(self, X: Any) -> Any:
        """Predict the class of each row, or in regression its value.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows with the features of the training data. A Dask collection gives a Dask result.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            The class with the highest score, or in regression ``X @ coef_ + intercept_``.
        """
        model, X = self._ready(X)
        return model.predict(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in self.__dict__

    def _ready(self, X: Any) -> tuple[LinearModel, Any]:
        if "_fit" in self.__dict__:
            X = super()._ready(X)[1]
        else:
            check_is_fitted(self)  # The attributes may have been set by hand.
            self.n_features_in_ = np.shape(self.coef_)[-1]
            X = self._check_like_training_data(X)
        return self._model(), X

    def _adopt(self, fit: LinearFit) -> None:
        super()._adopt(fit)
        self.coef_, self.intercept_ = fit.model.coef, fit.model.intercept
        self.n_iter_: Any = int(fit.steps.max())
        if fit.model.classes is not None:
            self.classes_ = fit.model.classes

    def _model(self) -> LinearModel:
        coef = self.coef_ if sp.issparse(self.coef_) else np.atleast_2d(self.coef_)
        intercept = np.zeros(coef.shape[0]) + self.intercept_
        classes = np.asarray(self.classes_) if isinstance(self, ClassifierMixin) else None
        if "_fit" not in self.__dict__:
            return LinearModel(coef, intercept, classes, "softmax")
        return replace(self._fit.model, coef=coef, intercept=intercept, classes=classes)

    def _current(self) -> LinearFit:
        model = self._model()
        coef = model.coef.toarray() if sp.issparse(model.coef) else model.coef
        return replace(self._fit, model=replace(model, coef=np.asarray(coef, np.float64)))


class LinearClassifierBase(ClassifierMixin, LinearEstimator):
    @on_any_backend
    def decision_function(self, X: Any) -> Floats:
        """Compute the decision values, ``X @ coef_.T + intercept_``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows with the features of the training data. A Dask collection gives a Dask result.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes, one score that is positive for ``classes_[1]``. For more, a score for
            each class.
        """
        model, X = self._ready(X)
        values = model.values(X)
        if values.shape[1] > 2:
            return values
        return values.ravel() if values.shape[1] == 1 else values[:, 1] - values[:, 0]

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix.

        This saves memory when most weights are 0, as after an L1 penalty. Prediction works as
        before.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_is_fitted(self)
        wants_array = get_config().get("sparse_interface") == "sparray"
        self.coef_ = (sp.csr_array if wants_array else sp.csr_matrix)(self.coef_)
        if "_fit" in self.__dict__:
            self._fit = replace(self._fit, model=self._model())
        return self

    def densify(self) -> Self:
        """Store `coef_` as a dense array again, after `sparsify`.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_is_fitted(self)
        self.coef_ = self.coef_.toarray() if sp.issparse(self.coef_) else self.coef_
        return self


def _has_probabilities(estimator: Any) -> bool:
    if hasattr(estimator, "probability"):
        if not estimator.probability:
            raise AttributeError("predict_proba is not available when probability=False")
    elif getattr(estimator, "loss", "softmax") != "softmax":  # Logistic regression has no choice.
        raise AttributeError("Probabilities need loss='softmax'")
    return True


class ProbabilisticClassifier(LinearClassifierBase):
    @available_if(_has_probabilities)
    @on_any_backend
    def predict_proba(self, X: Any) -> Floats:
        """Estimate the probability of each class.

        A `LinearSVC` has this method only with ``probability=True``, and a `LinearClassifier` only
        with ``loss="softmax"``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows with the features of the training data. A Dask collection gives a Dask result.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`, and each row sums to 1.
        """
        model, X = self._ready_for_probabilities(X)
        return model.probabilities(X)

    @available_if(_has_probabilities)
    @on_any_backend
    def predict_log_proba(self, X: Any) -> Floats:
        """Estimate the logarithm of the probability of each class.

        A `LinearSVC` has this method only with ``probability=True``, and a `LinearClassifier` only
        with ``loss="softmax"``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows with the features of the training data. A Dask collection gives a Dask result.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            The logarithm of `predict_proba`. It is finite even where that rounds to 0.
        """
        model, X = self._ready_for_probabilities(X)
        return model.log_probabilities(X)

    def _ready_for_probabilities(self, X: Any) -> tuple[LinearModel, Any]:
        model, X = self._ready(X)
        if hasattr(self, "probability") and model.sigmoids is None:
            raise NotFittedError(NO_PROBABILITIES)
        return model, X


@public()
class LinearSVC(ProbabilisticClassifier):
    """Linear support vector classification, for many rows or many features.

    With two classes, labelled y = ±1, it finds the decision function f(x) = w·x + b that minimises

        ½‖w‖² + C Σᵢ max(0, 1 − yᵢ f(xᵢ))²

    `loss` and `penalty` change the two terms, and by default the penalty also covers b. It never
    computes a kernel matrix, and sparse data stays sparse. It replaces ``sklearn.svm.LinearSVC``.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        "l2" is ½‖w‖². "l1" is ‖w‖₁, which makes many weights exactly 0, and needs the squared hinge
        loss.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        "hinge" is max(0, 1 − y·f), the loss of the standard SVM. "squared_hinge" is its square.
    C : float, default=1.0
        The cost of an error, above 0. A larger C fits the training rows more closely, and a smaller
        one regularises more.
    multi_class : {"ovr", "weston_watkins", "crammer_singer"}, default="ovr"
        How to train more than two classes. "ovr" trains each class against the rest. The others
        train all classes as one problem, with a multiclass hinge loss: the sum, or the largest, of
        max(0, 1 + fₖ − f_y) over the wrong classes k. They ignore `loss` and `penalty`. With two
        classes, they give the hinge-loss SVM at twice the C.
    fit_intercept : bool, default=True
        Whether the model has an intercept b. If not, b is 0.
    intercept_scaling : float, default=1
        A penalised intercept is trained as the weight of one more feature, which always has this
        value. A larger value penalises the intercept less.
    penalize_intercept : bool, default=True
        Whether the penalty covers the intercept, as it does in scikit-learn and LIBLINEAR. With
        False the intercept is free, as in the textbook's SVM, and `intercept_scaling` has no
        effect.
    class_weight : dict or "balanced", default=None
        A factor on the loss of each class's rows, as ``{label: factor}``. "balanced" gives every
        class the same total weight. In one-vs-rest training of more than two classes, a factor
        applies only in its own class's subproblem.
    probability : bool, default=False
        Also fit Platt's sigmoid to each output's five-fold cross-validated decision values, which
        `predict_proba` needs. It makes `fit` two or three times as slow.
    dual : "auto" or bool, default="auto"
        Has no effect: the solver chooses between the primal and the dual itself. It is accepted so
        that code for scikit-learn runs.
    tol : float, default=1e-4
        Training stops when the relative duality gap is at most this, which proves that `objective_`
        is within this fraction of the optimum. A tiny problem is solved to `tol` squared.
    max_iter : int, default=1000
        The most rounds of the solver for each subproblem, or -1 for no limit. A round is one Newton
        step, or up to six passes of coordinate ascent over the rows.
    max_time : float, default=None
        Stop after this many seconds, warn, and keep the best model so far.
    random_state : int or RandomState, default=None
        The seed of the folds for `probability`. The weights do not depend on it.
    warm_start : bool, default=False
        Start from the previous fit. This saves time after a small change of the data or the
        parameters, and is safe after any change.
    verbose : bool or int, default=0
        Show progress and the current duality gap on standard error.
    n_jobs : int, default=None
        The number of threads for training. None takes as many as BLAS may use, and -1 takes all
        cores.
    checkpoint : str or path, default=None
        A file in which the fit saves its progress. An interrupted fit resumes from it when you run
        it again.
    device : {None, "cpu", "cuda"}, default=None
        Where to train and predict. None works where X lies, so an array of CuPy or PyTorch stays on
        its GPU. ``"cuda"`` moves X to the GPU, and ``"cpu"`` to the host.
        A GPU takes only the L2 penalty and the exact solver.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The weights: one row for two classes, and otherwise a row for each class.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercept for each row of `coef_`. With ``fit_intercept=False`` it is the float 0.0.
    classes_ : ndarray of shape (n_classes,)
        The labels, in sorted order.
    objective_ : float or ndarray of shape (n_classes,)
        The objective above, at the fitted model. One-vs-rest training gives a value for each class.
    duality_gap_ : float or ndarray of shape (n_classes,)
        (primal − dual) / primal. `objective_` is within this fraction of the optimum.
    converged_ : bool
        Whether training met `tol`. If not, `fit` gave a `ConvergenceWarning`.
    n_iter_ : int
        The rounds of the solver, in the subproblem that took the most.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It exists only if X had column names that are all strings.

    See Also
    --------
    SVC : Support vector classification with a kernel.
    LogisticRegression : A linear classifier with probabilities.
    l1_min_c : The C below which an L1 penalty makes every weight 0.

    References
    ----------
    Fan, Chang, Hsieh, Wang and Lin (2008). LIBLINEAR: a library for large linear classification.
    JMLR 9.

    Hsieh, Chang, Lin, Keerthi and Sundararajan (2008). A dual coordinate descent method for
    large-scale linear SVM. ICML.

    Weston and Watkins (1999). Support vector machines for multi-class pattern recognition. ESANN.

    Crammer and Singer (2001). On the algorithmic implementation of multiclass kernel-based vector
    machines. JMLR 2.

    Examples
    --------
    >>> from maxmargin import LinearSVC
    >>> X = [[-2.0, 0.0], [-1.0, 1.0], [1.0, 0.0], [2.0, 1.0]]
    >>> y = ["no", "no", "yes", "yes"]
    >>> model = LinearSVC(C=1.0).fit(X, y)
    >>> model.predict([[-3.0, 0.5], [0.8, 0.5]]).tolist()
    ['no', 'yes']
    >>> round(float(model.coef_[0, 0]), 2)
    0.69
    >>> model.duality_gap_ <= model.tol
    True
    """

    __init__ = constructor(LinearSVCSettings, "penalty", "loss")

    def _adopt(self, fit: LinearFit) -> None:
        super()._adopt(fit)
        if not fit.settings.fit_intercept and not self.intercept_.any():
            self.intercept_ = 0.0


@public()
class LinearSVR(RegressorMixin, LinearEstimator):
    """Linear support vector regression, for many rows or many features.

    It finds the function f(x) = w·x + b that minimises

        ½‖w‖² + C Σᵢ max(0, |yᵢ − f(xᵢ)| − ε)

    so errors of up to ε cost nothing. By default the penalty also covers b. It never computes a
    kernel matrix, and sparse data stays sparse. It replaces ``sklearn.svm.LinearSVR``.

    Parameters
    ----------
    C : float, default=1.0
        The cost of an error, above 0. A larger C fits the training rows more closely, and a smaller
        one regularises more.
    epsilon : float, default=0.0
        ε, the half-width of the tube in which errors cost nothing. It is in the units of y.
    loss : str, default="epsilon_insensitive"
        "epsilon_insensitive" is the loss above, which is robust to outliers.
        "squared_epsilon_insensitive" is its square.
    fit_intercept : bool, default=True
        Whether the model has an intercept b. If not, b is 0.
    intercept_scaling : float, default=1.0
        A penalised intercept is trained as the weight of one more feature, which always has this
        value. A larger value penalises the intercept less.
    penalize_intercept : bool, default=True
        Whether the penalty covers the intercept, as it does in scikit-learn and LIBLINEAR. With
        False the intercept is free, as in the textbook's SVM, and `intercept_scaling` has no
        effect. Use False if the targets are far from 0.
    dual : "auto" or bool, default="auto"
        Has no effect: the solver chooses between the primal and the dual itself. It is accepted so
        that code for scikit-learn runs.
    tol : float, default=1e-4
        Training stops when the relative duality gap is at most this, which proves that `objective_`
        is within this fraction of the optimum. A tiny problem is solved to `tol` squared.
    max_iter : int, default=1000
        The most rounds of the solver, or -1 for no limit. A round is one Newton step, or up to six
        passes of coordinate ascent over the rows.
    max_time : float, default=None
        Stop after this many seconds, warn, and keep the best model so far.
    random_state : int or RandomState, default=None
        Has no effect on the fit, which is deterministic.
    warm_start : bool, default=False
        Start from the previous fit. This saves time after a small change of the data or the
        parameters, and is safe after any change.
    verbose : bool or int, default=0
        Show progress and the current duality gap on standard error.
    n_jobs : int, default=None
        The number of threads for training. None takes as many as BLAS may use, and -1 takes all
        cores.
    checkpoint : str or path, default=None
        A file in which the fit saves its progress. An interrupted fit resumes from it when you run
        it again.
    device : {None, "cpu", "cuda"}, default=None
        Where to train and predict. None works where X lies, so an array of CuPy or PyTorch stays on
        its GPU. ``"cuda"`` moves X to the GPU, and ``"cpu"`` to the host.
        A GPU takes only the L2 penalty and the exact solver.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The weights w.
    intercept_ : ndarray of shape (1,)
        The intercept b. With ``fit_intercept=False`` it is the float 0.0.
    objective_ : float
        The objective above, at the fitted model.
    duality_gap_ : float
        (primal − dual) / primal. `objective_` is within this fraction of the optimum.
    converged_ : bool
        Whether training met `tol`. If not, `fit` gave a `ConvergenceWarning`.
    n_iter_ : int
        The rounds of the solver.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It exists only if X had column names that are all strings.

    See Also
    --------
    SVR : Support vector regression with a kernel.
    LinearSVC : The classifier of this family.

    References
    ----------
    Ho and Lin (2012). Large-scale linear support vector regression. JMLR 13.

    Examples
    --------
    The last target is an outlier, and does not tilt the line y = 2x + 1.

    >>> from maxmargin import LinearSVR
    >>> X = [[0.0], [1.0], [3.0], [4.0], [2.0]]
    >>> y = [1.0, 3.0, 7.0, 9.0, 50.0]
    >>> model = LinearSVR(C=10).fit(X, y)
    >>> model.coef_.round(2).tolist(), model.intercept_.round(2).tolist()
    ([2.0], [1.0])
    >>> model.predict([[5.0]]).round(2).tolist()
    [11.0]
    """

    __init__ = constructor(LinearSVRSettings)

    def _adopt(self, fit: LinearFit) -> None:
        super()._adopt(fit)
        self.coef_ = self.coef_[0]
        if not fit.settings.fit_intercept and not self.intercept_.any():
            self.intercept_ = 0.0


@public()
class LogisticRegression(ProbabilisticClassifier):
    """Logistic regression, and for more than two classes softmax regression.

    With two classes, labelled y = ±1, it finds the log-odds f(x) = w·x + b that minimise

        l1_ratio ‖w‖₁ + (1 − l1_ratio) ½‖w‖² + C Σᵢ log(1 + exp(−yᵢ f(xᵢ)))

    With more classes, each class k has its own fₖ, and a row's loss is log Σₖ exp(fₖ − f_y). It
    replaces ``sklearn.linear_model.LogisticRegression``.

    Parameters
    ----------
    penalty : None or {"l2", "l1", "elasticnet"}, default="deprecated"
        The default, which is scikit-learn's, leaves the choice to `l1_ratio`, and so does
        "elasticnet". "l2" and "l1" override `l1_ratio`. None means no penalty.
    C : float, default=1.0
        The cost of an error, above 0. A larger C fits the training rows more closely, and a smaller
        one regularises more. ``numpy.inf`` means no penalty.
    l1_ratio : float, default=0.0
        The L1 share of the penalty, in [0, 1]. 0 is the L2 penalty, 1 is the L1 penalty, which
        makes many weights exactly 0, and a value between is the elastic net.
    fit_intercept : bool, default=True
        Whether the model has an intercept b. If not, b is 0.
    solver : str, default="lbfgs"
        The name of one of scikit-learn's solvers. It chooses that solver's objective, and not the
        algorithm. "lbfgs", "newton-cg", "newton-cholesky", "sag" and "saga" all give the objective
        above. "liblinear" also penalises the intercept, and trains more than two classes
        one-vs-rest.
    intercept_scaling : float, default=1
        Only for ``solver="liblinear"``, which trains the intercept as the weight of one more
        feature with this value. A larger value penalises the intercept less.
    class_weight : dict or "balanced", default=None
        A factor on the loss of each class's rows, as ``{label: factor}``. "balanced" gives every
        class the same total weight.
    dual : bool, default=False
        Has no effect: the solver chooses between the primal and the dual itself. It is accepted so
        that code for scikit-learn runs.
    tol : float, default=1e-4
        Training stops when the relative duality gap is at most this, which proves that `objective_`
        is within this fraction of the optimum. A tiny problem is solved to `tol` squared. Without a
        penalty there is no gap, and `tol` bounds the relative decrease that Newton's method still
        expects.
    max_iter : int, default=100
        The most rounds of the solver for each subproblem, or -1 for no limit. A round is one Newton
        step, or up to six passes of coordinate ascent over the rows.
    max_time : float, default=None
        Stop after this many seconds, warn, and keep the best model so far.
    random_state : int or RandomState, default=None
        Has no effect on the fit, which is deterministic.
    warm_start : bool, default=False
        Start from the previous fit. This saves time after a small change of the data or the
        parameters, and is safe after any change.
    verbose : bool or int, default=0
        Show progress and the current duality gap on standard error.
    n_jobs : int, default=None
        The number of threads for training. None takes as many as BLAS may use, and -1 takes all
        cores.
    checkpoint : str or path, default=None
        A file in which the fit saves its progress. An interrupted fit resumes from it when you run
        it again.
    device : {None, "cpu", "cuda"}, default=None
        Where to train and predict. None works where X lies, so an array of CuPy or PyTorch stays on
        its GPU. ``"cuda"`` moves X to the GPU, and ``"cpu"`` to the host.
        A GPU takes only the L2 penalty and the exact solver.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The weights: one row for two classes, and otherwise a row for each class.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercept for each row of `coef_`.
    classes_ : ndarray of shape (n_classes,)
        The labels, in sorted order.
    objective_ : float or ndarray of shape (n_classes,)
        The objective above, at the fitted model. One-vs-rest training gives a value for each class.
    duality_gap_ : float or ndarray of shape (n_classes,)
        (primal − dual) / primal. `objective_` is within this fraction of the optimum. It is NaN
        without a penalty.
    converged_ : bool
        Whether training met `tol`. If not, `fit` gave a `ConvergenceWarning`.
    n_iter_ : ndarray of shape (1,) or (n_classes,)
        The rounds of the solver, for each subproblem.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It exists only if X had column names that are all strings.

    See Also
    --------
    LinearSVC : A linear classifier with the hinge loss or its square.
    l1_min_c : The C below which an L1 penalty makes every weight 0.

    References
    ----------
    Fan, Chang, Hsieh, Wang and Lin (2008). LIBLINEAR: a library for large linear classification.
    JMLR 9.

    Yuan, Ho and Lin (2012). An improved GLMNET for L1-regularized logistic regression. JMLR 13.

    Examples
    --------
    >>> from maxmargin import LogisticRegression
    >>> X = [[-2.0, 0.0], [-1.0, 1.0], [1.0, 0.0], [2.0, 1.0]]
    >>> y = ["no", "no", "yes", "yes"]
    >>> model = LogisticRegression().fit(X, y)
    >>> model.predict([[1.5, 0.5]]).tolist()
    ['yes']
    >>> model.predict_proba([[0.0, 0.5], [1.5, 0.5]]).round(2).tolist()
    [[0.5, 0.5], [0.18, 0.82]]
    """

    __init__ = constructor(LogisticSettings, "penalty")

    def _adopt(self, fit: LinearFit) -> None:
        super()._adopt(fit)
        self.n_iter_ = fit.steps.astype(np.int32)


def _uses_sgd(estimator: Any) -> bool:
    if estimator.solver != "sgd":
        raise AttributeError("partial_fit needs solver='sgd'")
    return True


@public()
class LinearClassifier(ProbabilisticClassifier):
    """The textbook's multiclass SVM or softmax classifier, solved exactly or by gradient descent.

    It computes a score for each class, s = W x + b, and predicts the class with the highest score.
    It minimises

        the mean over the rows of  Σₖ max(0, sₖ − s_y + delta)   +   reg · Σ W²

    where y is the row's true class, and k runs over the other classes. With sample or class
    weights, the mean is a weighted mean.

    Parameters
    ----------
    loss : {"weston_watkins", "crammer_singer", "softmax"}, default="weston_watkins"
        "weston_watkins" is the sum above, and "crammer_singer" is its largest term. "softmax" is
        the cross-entropy log Σₖ exp(sₖ − s_y), which provides `predict_proba`.
    reg : float, default=1e-4
        The weight of the penalty. A larger one regularises more. 0 needs the softmax loss or
        ``solver="sgd"``.
    delta : float, default=1.0
        The margin by which the true class should lead. Softmax ignores it. There is no need to tune
        it: multiplying `delta` and dividing `reg` by the same factor only rescales the model.
    fit_intercept : bool, default=True
        Whether the model has an intercept b. If not, b is 0.
    penalize_intercept : bool, default=False
        Whether the penalty covers b. True is the bias trick, which treats b as one more column of
        W.
    solver : {"auto", "sgd"}, default="auto"
        "auto" finds the exact optimum. "sgd" is minibatch stochastic gradient descent, which
        provides `history_` and `partial_fit`. Only "sgd" uses `learning_rate`, `batch_size`,
        `max_epochs`, `random_state`, `early_stopping` and `patience`.
    learning_rate : "auto", float or schedule, default="auto"
        A constant rate, or a schedule from `maxmargin.schedules`. "auto" is ``InverseTime()``,
        which chooses its first rate from the norms of the rows and the batch size.
    batch_size : int or None, default=32
        The rows in a minibatch. None uses all rows in every step.
    max_epochs : int, default=500
        The most passes of gradient descent over the rows.
    random_state : int or RandomState, default=None
        The seed of the order of the rows. With None, NumPy's global seed decides.
    early_stopping : bool, default=False
        Whether `patience` watches the loss on the `eval_set` of `fit`, in place of the objective.
        The fit then keeps the weights of the best epoch.
    patience : int or None, default=20
        Gradient descent stops after this many epochs without an improvement by the fraction `tol`.
        None turns this rule off.
    class_weight : dict or "balanced", default=None
        A factor on the loss of each class's rows, as ``{label: factor}``. "balanced" gives every
        class the same total weight.
    tol : float, default=1e-4
        The exact solver stops when the relative duality gap is at most this. For gradient descent,
        see `patience`.
    max_iter : int, default=1000
        The most rounds of the exact solver, or -1 for no limit. A round is one Newton step, or up
        to six passes of coordinate ascent over the rows.
    max_time : float, default=None
        Stop after this many seconds, warn, and keep the best model so far.
    warm_start : bool, default=False
        Start from the weights of the previous fit, and not from 0.
    verbose : bool or int, default=False
        Show progress on standard error.
    n_jobs : int, default=None
        The number of threads for training. None takes as many as BLAS may use, and -1 takes all
        cores.
    checkpoint : str or path, default=None
        A file in which the fit saves its progress. An interrupted fit resumes from it when you run
        it again. Only the exact solver takes one.
    device : {None, "cpu", "cuda"}, default=None
        Where to train and predict. None works where X lies, so an array of CuPy or PyTorch stays on
        its GPU. ``"cuda"`` moves X to the GPU, and ``"cpu"`` to the host.
        A GPU takes only the L2 penalty and the exact solver.

    Attributes
    ----------
    coef_ : ndarray of shape (n_classes, n_features)
        W. It has a row for each class, even when there are only two.
    intercept_ : ndarray of shape (n_classes,)
        b.
    classes_ : ndarray of shape (n_classes,)
        The labels, in sorted order.
    history_ : list of dict
        A record of each epoch of gradient descent, with the keys "epoch", "learning_rate",
        "undone", "objective", "loss" and "accuracy". An `eval_set` adds "val_loss" and
        "val_accuracy". The exact solver leaves it empty.
    objective_ : float
        The objective above, at the fitted model.
    duality_gap_ : float
        (primal − dual) / primal. `objective_` is within this fraction of the optimum. After
        gradient descent this bound is true but loose. It is NaN with ``reg=0``.
    converged_ : bool
        Whether the exact solver met `tol`, or gradient descent stopped improving with a duality gap
        of at most 0.5. Early stopping counts at any gap.
    n_iter_ : int
        The rounds of the exact solver, or the epochs of gradient descent.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It exists only if X had column names that are all strings.

    See Also
    --------
    LinearSVC : The same hinge losses, with scikit-learn's parameters.
    LogisticRegression : The softmax loss, with scikit-learn's parameters.

    References
    ----------
    Weston and Watkins (1999). Support vector machines for multi-class pattern recognition. ESANN.

    Crammer and Singer (2001). On the algorithmic implementation of multiclass kernel-based vector
    machines. JMLR 2.

    Examples
    --------
    >>> from maxmargin import LinearClassifier
    >>> X = [[2.0, 0.0], [3.0, 1.0], [0.0, 2.0], [1.0, 3.0], [-2.0, -2.0], [-1.0, -3.0]]
    >>> y = ["a", "a", "b", "b", "c", "c"]
    >>> exact = LinearClassifier(reg=0.5).fit(X, y)
    >>> exact.predict([[4.0, 0.0], [-3.0, -3.0]]).tolist()
    ['a', 'c']

    Gradient descent comes close to the same optimum, and records its epochs.

    >>> model = LinearClassifier(reg=0.5, solver="sgd", random_state=0).fit(X, y)
    >>> exact.objective_ <= model.objective_ < 1.1 * exact.objective_
    True
    >>> list(model.history_[0])
    ['epoch', 'learning_rate', 'undone', 'objective', 'loss', 'accuracy']
    """

    solver: str

    __init__ = constructor(
        LinearClassifierSettings,
        "loss",
        "reg",
        "delta",
        "fit_intercept",
        "penalize_intercept",
        "solver",
        "learning_rate",
        "batch_size",
        "max_epochs",
        "random_state",
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, eval_set: Any = None) -> Self:
        """Train the model.

        After an error or Ctrl-C, the estimator still holds its previous model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows. A data frame or a Dask collection also works. Sparse rows stay
            sparse.
        y : array-like of shape (n_samples,)
            The class of each row.
        sample_weight : array-like of shape (n_samples,), default=None
            A factor on each row's loss. A weight of 2 counts a row twice, and 0 leaves it out.
        eval_set : tuple of (X_val, y_val), default=None
            Held-out rows, whose loss and accuracy after each epoch go into `history_`. It needs
            ``solver="sgd"``.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        if eval_set is not None and self.solver == "auto":
            raise InputError("eval_set scores the epochs of solver='sgd'; the exact one has none.")
        return self._train(X, y, sample_weight, lambda: self._held_out(eval_set))

    @available_if(_uses_sgd)
    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, eval_set: Any = None
    ) -> Self:
        """Run one epoch of gradient descent on a part of the data.

        This method exists only with ``solver="sgd"``. The weights, `history_` and the learning
        rate's schedule continue from call to call. `objective_` is that of the last part.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows of this part.
        y : array-like of shape (n_samples,)
            The class of each row.
        classes : array-like of shape (n_classes,), default=None
            All the classes that any part will have. The first call needs it.
        sample_weight : array-like of shape (n_samples,), default=None
            A factor on each row's loss. A weight of 2 counts a row twice, and 0 leaves it out.
        eval_set : tuple of (X_val, y_val), default=None
            Held-out rows, whose loss and accuracy after each epoch go into `history_`. It needs
            ``solver="sgd"``.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        earlier = self._current() if "_fit" in self.__dict__ else None
        if earlier is None and classes is None:
            raise InputError("classes must be passed on the first call to partial_fit.")
        known = self.classes_ if classes is None else classes_of(classes)[0]
        options: dict[str, Any] = {"classes": known, "earlier": earlier}
        if earlier is not None:
            if not np.array_equal(known, self.classes_):
                raise InputError(f"classes={known} differs from the earlier {self.classes_}.")
            self._check_like_training_data(X)
            options["feature_names"] = earlier.feature_names
        return self._train(X, y, sample_weight, lambda: options | self._held_out(eval_set))

    def _held_out(self, eval_set: Any) -> dict[str, Any]:
        if eval_set is None:
            return {}
        if isinstance(eval_set, list) and len(eval_set) == 1:  # as boosting libraries write it
            eval_set = eval_set[0]
        if not isinstance(eval_set, tuple | list) or len(eval_set) != 2:
            raise InputError("eval_set must be a pair, (X_val, y_val).")
        try:
            X, y = computed(*eval_set)
            X, y = self._check_like_training_data(X), column_or_1d(y)
            check_consistent_length(X, y)
        except ValueError as error:
            raise InputError(f"eval_set: {error}") from error
        return {"eval_set": (X, y)}

    def _adopt(self, fit: LinearFit) -> None:
        super()._adopt(fit)
        self.history_ = list(fit.history)


_SLOPES_AT_ZERO = {"squared_hinge": 2.0, "log": 0.5}
"""The size of each loss's derivative at a decision value of 0."""


@public()
@computed_together
def l1_min_c(
    X: Any,
    y: Any,
    *,
    loss: str = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float = 1.0,
) -> float:
    """Compute the C at or below which an L1-penalised classifier has only zero weights.

    Any larger C gives at least one weight, or an intercept, that is not 0. So this is where a
    search for C, or a regularization path, should start. With labels y = ±1, w = 0 is optimal while

        C · slope · |Σᵢ yᵢ xᵢⱼ| ≤ 1   for every feature j

    where the slope of the loss at 0 is 2 for the squared hinge, and ½ for the logistic loss. With
    more than two classes, this must hold for each class against the rest.

    The bound is for ``LinearSVC(penalty="l1")`` and for ``LogisticRegression(l1_ratio=1,
    solver="liblinear")``, which penalise the intercept and train one-vs-rest. It assumes no class
    or sample weights. It replaces ``sklearn.svm.l1_min_c``.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The training rows.
    y : array-like of shape (n_samples,)
        The class of each row.
    loss : {"squared_hinge", "log"}, default="squared_hinge"
        "squared_hinge" for `LinearSVC`, or "log" for `LogisticRegression`.
    fit_intercept : bool, default=True
        The classifier's `fit_intercept`.
    intercept_scaling : float, default=1.0
        The classifier's `intercept_scaling`: the value of the constant feature whose weight gives
        the intercept.

    Returns
    -------
    C : float
        The largest C at which the model is all zeros.

    Raises
    ------
    ValueError
        If the model is all zeros at every C, because each of the sums above is 0.

    See Also
    --------
    LinearSVC : Takes an L1 penalty with the squared hinge loss.
    LogisticRegression : Takes an L1 penalty with the logistic loss.

    Examples
    --------
    >>> from maxmargin import LinearSVC, l1_min_c
    >>> X = [[-2.0, 0.0], [-1.0, 1.0], [1.0, 0.0], [2.0, 1.0]]
    >>> y = ["no", "no", "yes", "yes"]
    >>> C = l1_min_c(X, y)
    >>> round(C, 4)
    0.0833
    >>> LinearSVC("l1", C=0.9 * C).fit(X, y).coef_.tolist()
    [[0.0, 0.0]]
    >>> LinearSVC("l1", C=2 * C).fit(X, y).coef_.round(2).tolist()
    [[0.3, 0.0]]
    """
    from sklearn.preprocessing import LabelBinarizer  # No estimator needs to load it.

    require("loss", loss, one_of(*_SLOPES_AT_ZERO))
    require("fit_intercept", fit_intercept, FLAG)
    require("intercept_scaling", intercept_scaling, POSITIVE)
    X = check_array(X, input_name="X", **CHECKS)
    signs = LabelBinarizer(neg_label=-1).fit_transform(y).astype(np.float64)
    if len(signs) != X.shape[0]:
        raise InputError(f"X has {X.shape[0]} rows, and y has {len(signs)} values.")
    largest = np.abs(X.T @ signs).max()
    if fit_intercept:
        largest = max(largest, intercept_scaling * np.abs(signs.sum(axis=0)).max())
    if not largest:
        raise InputError(
            "Ill-posed l1_min_c calculation: no feature is correlated with y, so an L1 penalty "
            "gives zero coefficients at every C."
        )
    return float(1 / _SLOPES_AT_ZERO[loss] / largest)
