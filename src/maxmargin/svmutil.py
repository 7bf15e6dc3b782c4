"""The functions of LIBSVM's Python module ``svmutil``.

``from maxmargin.svmutil import *`` replaces ``from libsvm.svmutil import *``. The options are
those of ``svm-train`` and ``svm-predict``, and the same code carries them out.
"""

import copy
from enum import IntEnum
from typing import Any, ClassVar

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.files import PathLike
from maxmargin._core.public import public
from maxmargin._core.registry import Task
from maxmargin._core.rows import normal_matrix
from maxmargin.cli.messages import warn
from maxmargin.cli.old import flags, validation
from maxmargin.cli.old.svm_train import learner_of
from maxmargin.interop.old.files import read_old_model
from maxmargin.interop.old.libsvm_model import svm_model
from maxmargin.interop.old.options import Options, print_null
from maxmargin.interop.old.problems import svm_problem
from maxmargin.interop.old.rows import rows_of, svm_read_problem
from maxmargin.interop.old.scaling import csr_find_scale_param, csr_scale
from maxmargin.interop.old.scores import evaluations, scored
from maxmargin.io.data.alignment import Shape, align, for_model
from maxmargin.io.data.sparse_text import Rows
from maxmargin.io.models import write_model
from maxmargin.io.models.libsvm import SVM_TYPES

__all__ = [
    "C_SVC",
    "EPSILON_SVR",
    "LINEAR",
    "NU_SVC",
    "NU_SVR",
    "ONE_CLASS",
    "POLY",
    "PRECOMPUTED",
    "RBF",
    "SIGMOID",
    "csr_find_scale_param",
    "csr_scale",
    "evaluations",
    "kernel_names",
    "svm_forms",
    "svm_load_model",
    "svm_model",
    "svm_parameter",
    "svm_predict",
    "svm_problem",
    "svm_read_problem",
    "svm_save_model",
    "svm_train",
]


class svm_forms(IntEnum):
    """The values of ``-s``. Each is also a name of the module.

    Examples
    --------
    >>> from maxmargin.svmutil import NU_SVC, svm_forms
    >>> svm_forms.NU_SVC == NU_SVC == 1
    True
    """

    C_SVC, NU_SVC, ONE_CLASS, EPSILON_SVR, NU_SVR = range(5)


class kernel_names(IntEnum):
    """The values of ``-t``. Each is also a name of the module.

    Examples
    --------
    >>> from maxmargin.svmutil import RBF, kernel_names
    >>> kernel_names.RBF == RBF == 2
    True
    """

    LINEAR, POLY, RBF, SIGMOID, PRECOMPUTED = range(5)


C_SVC, NU_SVC, ONE_CLASS, EPSILON_SVR, NU_SVR = svm_forms
LINEAR, POLY, RBF, SIGMOID, PRECOMPUTED = kernel_names


@public("maxmargin.svmutil")
class svm_parameter(Options):
    """The options of `svm_train`, as attributes that a script may change.

    Parameters
    ----------
    options : str or list of str, default=None
        The flags of ``svm-train``.

    Attributes
    ----------
    svm_type, kernel_type, degree, shrinking, probability : int
        ``-s``, ``-t``, ``-d``, ``-h`` and ``-b``.
    gamma, coef0, C, nu, p, eps, cache_size : float
        ``-g``, ``-r``, ``-c``, ``-n``, ``-p``, ``-e`` and ``-m``. Training replaces a ``gamma`` of
        0 with 1 / the number of features.
    nr_weight : int
        How many classes have a ``-w``.
    weight_label, weight : list
        Those classes, and their weights.
    cross_validation, nr_fold : int
        Whether there is a ``-v``, and its value.
    print_func : callable or None
        Anything but None has the effect of ``-q``.

    Examples
    --------
    >>> from maxmargin.svmutil import LINEAR, svm_parameter
    >>> param = svm_parameter("-c 4 -w1 2")
    >>> param.kernel_type = LINEAR
    >>> param.C, param.weight_label, param.weight
    (4.0, [1], [2.0])
    """

    _LETTERS: ClassVar = {
        "svm_type": "s", "kernel_type": "t", "degree": "d", "gamma": "g", "coef0": "r",
        "cache_size": "m", "eps": "e", "C": "c", "nu": "n", "p": "p", "shrinking": "h",
        "probability": "b",
    }  # fmt: skip
    svm_type: int
    kernel_type: int
    degree: int
    coef0: float
    cache_size: float
    eps: float
    C: float
    nu: float
    p: float
    shrinking: int
    probability: int

    def _parse(self, options: Any) -> dict[str, Any]:
        return flags.options("svm-train", options)

    def _take(self, values: dict[str, Any]) -> None:
        self.gamma, self.cross_validation = values["g"] or 0.0, int(values["v"] is not None)


@public("maxmargin.svmutil")
def svm_train(arg1: Any, arg2: Any = None, arg3: Any = None) -> Any:
    """Train a model, or cross-validate.

    Call it as ``svm_train(y, x, options)``, ``svm_train(prob, options)`` or
    ``svm_train(prob, param)``. The options are the flags of ``svm-train``, and may be left out.

    Parameters
    ----------
    arg1 : array-like or svm_problem
        The labels, or the problem.
    arg2 : list, ndarray, sparse matrix, str or svm_parameter, default=None
        After labels, the rows as `svm_problem` takes them. After a problem, the options.
    arg3 : str, list of str or svm_parameter, default=None
        After labels and rows, the options.

    Returns
    -------
    svm_model or float
        With ``-v``, the accuracy in percent or the mean squared error.

    Examples
    --------
    >>> from maxmargin.svmutil import svm_train
    >>> svm_train([1, 1, -1, -1], [[0], [1], [3], [4]], "-t 0 -c 4 -q").get_sv_indices()
    [2, 3]
    """
    is_problem = isinstance(arg1, svm_problem)
    options = arg2 if is_problem else arg3
    param = options if isinstance(options, svm_parameter) else svm_parameter(options)
    prob = arg1 if is_problem else svm_problem(arg1, arg2, param.kernel_type == PRECOMPUTED)
    if param.gamma == 0 and prob.n > 0:
        param.gamma = 1 / prob.n
    values = param._flags()
    learner = learner_of(values, prob._rows, validation.PROCESS_RAND)
    if param.cross_validation:
        return learner.print_cross_validation(param.nr_fold)
    fit, support, lines = learner.final_fit(values)
    for line in lines:
        print(line)
    return svm_model._of(fit, copy.copy(param), support)


@public("maxmargin.svmutil")
def svm_predict(
    y: Any, x: Any, m: svm_model, options: str = ""
) -> tuple[list[float], tuple[float, float, float], list[list[float]]]:
    """Predict rows, and print the score.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The true labels, or ``[]`` if they are unknown.
    x : list, ndarray or sparse matrix
        The rows, as `svm_problem` takes them.
    m : svm_model
        The model.
    options : str, default=""
        ``-b 1`` asks for probabilities, and ``-q`` prints nothing.

    Returns
    -------
    labels : list of float
        The predictions.
    scores : tuple of float
        What `evaluations` gives.
    values : list of list of float
        For each row, the decision value of each pair of classes, or with ``-b 1`` the probability
        of each class. Both follow the order of ``m.get_labels()``.

    Examples
    --------
    >>> from maxmargin.svmutil import svm_predict, svm_train
    >>> m = svm_train([1, 1, -1, -1], [[0], [1], [3], [4]], "-t 0 -c 4 -q")
    >>> svm_predict([1, -1], [{1: 0.5}, {1: 5}], m)[0]
    Accuracy = 100% (2/2) (classification)
    [1.0, -1.0]
    """
    asked, fit = flags.options("svm-predict", options), _fit_of(m)
    is_regression = fit.settings.kind.task is Task.REGRESSION
    if asked["b"] and not m.is_probability_model():
        raise InputError("The model has no probabilities. Train it with -b 1.")
    model, X = _ready(fit, rows_of(y, x, m.param.kernel_type == PRECOMPUTED, needs_labels=False))
    say = print_null if asked["q"] else print
    if m.is_probability_model() and not asked["b"]:  # in the original's spelling
        say("Model supports probability estimates, but disabled in predicton.")
    elif asked["b"] and is_regression:
        say(validation.LAPLACE.format(f"{m.get_svr_probability():g}"))
    if is_regression:
        predictions = model.predict(X, None)
        table = np.empty((len(predictions), 0)) if asked["b"] else predictions[:, np.newaxis]
        return scored(y, predictions, table, True, asked["q"])
    predictions, values = validation.predictions_of(model, X, asked["b"])
    if values is None:
        places, signs = m._outputs()
        values = model.expansion.values(X, None)[:, places] * signs
    return scored(y, predictions, values, False, asked["q"])


def _fit_of(m: Any) -> Any:
    if not isinstance(m, svm_model):
        raise TypeError(f"Expected the model of svm_train or svm_load_model; got {m!r:.40}.")
    return m._fit


def _ready(fit: Any, rows: Rows) -> tuple[Any, Any]:
    """The model, and the rows as it takes them. As in LIBSVM, they may be of any width."""
    expansion = fit.model.expansion
    if not expansion.kernel.is_precomputed:
        aligned = align(Shape.of(fit), rows, warn)
        model, X = for_model(fit, "x", aligned.X, aligned.unseen, print_null)
        return model, normal_matrix(X)
    if (width := rows.X.shape[1] - 1) <= (last := expansion.support.max(initial=-1)):
        raise InputError(
            f"A row has {width} kernel values after its feature 0, and the model needs {last + 1}."
        )
    return fit.model, rows.X[:, 1:].toarray()


@public("maxmargin.svmutil")
def svm_save_model(model_file_name: PathLike, model: svm_model) -> None:
    """Write a model in LIBSVM's format.

    Parameters
    ----------
    model_file_name : str or path-like
        An existing file is replaced whole or not at all.
    model : svm_model
        The model.

    Examples
    --------
    >>> from maxmargin import load
    >>> from maxmargin.svmutil import svm_save_model, svm_train
    >>> svm_save_model("old.model", svm_train([1, -1], [[0], [1]], "-t 0 -q"))
    >>> load("old.model")
    SVC(kernel='linear')
    """
    write_model(_fit_of(model), model_file_name, "libsvm")


@public("maxmargin.svmutil")
def svm_load_model(model_file_name: PathLike) -> svm_model | None:
    """Read a model in LIBSVM's format.

    Parameters
    ----------
    model_file_name : str or path-like
        The file.

    Returns
    -------
    svm_model or None
        If there is no such file, it says so and returns None. A damaged file raises ValueError.

    Examples
    --------
    >>> from maxmargin.svmutil import svm_load_model, svm_save_model, svm_train
    >>> svm_save_model("old.model", svm_train([7, 3], [[0], [1]], "-q"))
    >>> svm_load_model("old.model").get_labels()
    [7, 3]
    """
    if not (found := read_old_model(model_file_name, "libsvm")):
        return None
    (fit, header), param = found, svm_parameter()
    kernel = fit.model.expansion.kernel
    param.svm_type, param.kernel_type = [*SVM_TYPES].index(header["svm_type"]), kernel.code
    param.gamma, param.degree, param.coef0 = kernel.gamma, kernel.degree, kernel.coef0
    return svm_model._of(fit, param)
