"""The functions of LIBLINEAR's Python module ``liblinearutil``.

``from maxmargin.liblinearutil import *`` replaces ``from liblinear.liblinearutil import *``. The
options are those of ``liblinear-train`` and ``liblinear-predict``, and the same code carries them
out. `svm_read_problem`, `evaluations`, `csr_find_scale_param` and `csr_scale` are those of
`maxmargin.svmutil`.
"""

import copy
from enum import IntEnum
from typing import Any, ClassVar

from maxmargin._core.errors import SettingError
from maxmargin._core.files import PathLike
from maxmargin._core.public import public
from maxmargin._core.rows import normal_matrix
from maxmargin.cli.messages import warn
from maxmargin.cli.old import flags, validation
from maxmargin.cli.old.liblinear_train import FOLDS_OF_SEARCH, Learner, solver_number, value_of
from maxmargin.interop.old.files import read_old_model
from maxmargin.interop.old.liblinear_model import model
from maxmargin.interop.old.options import Options
from maxmargin.interop.old.problems import problem
from maxmargin.interop.old.rows import rows_of, svm_read_problem
from maxmargin.interop.old.scaling import csr_find_scale_param, csr_scale
from maxmargin.interop.old.scores import evaluations, scored
from maxmargin.io.data.alignment import Shape, align
from maxmargin.io.models import liblinear
from maxmargin.io.streams import write_lines

__all__ = [
    "L1R_L2LOSS_SVC",
    "L1R_LR",
    "L2R_L1LOSS_SVC_DUAL",
    "L2R_L1LOSS_SVR_DUAL",
    "L2R_L2LOSS_SVC",
    "L2R_L2LOSS_SVC_DUAL",
    "L2R_L2LOSS_SVR",
    "L2R_L2LOSS_SVR_DUAL",
    "L2R_LR",
    "L2R_LR_DUAL",
    "MCSVM_CS",
    "ONECLASS_SVM",
    "csr_find_scale_param",
    "csr_scale",
    "evaluations",
    "load_model",
    "model",
    "parameter",
    "predict",
    "problem",
    "save_model",
    "solver_names",
    "svm_read_problem",
    "train",
]


class solver_names(IntEnum):
    """The values of ``-s``. Each is also a name of the module.

    Examples
    --------
    >>> from maxmargin.liblinearutil import MCSVM_CS, solver_names
    >>> solver_names.MCSVM_CS == MCSVM_CS == 4
    True
    """

    L2R_LR, L2R_L2LOSS_SVC_DUAL, L2R_L2LOSS_SVC, L2R_L1LOSS_SVC_DUAL = range(4)
    MCSVM_CS, L1R_L2LOSS_SVC, L1R_LR, L2R_LR_DUAL = range(4, 8)
    L2R_L2LOSS_SVR, L2R_L2LOSS_SVR_DUAL, L2R_L1LOSS_SVR_DUAL, ONECLASS_SVM = 11, 12, 13, 21


(
    L2R_LR, L2R_L2LOSS_SVC_DUAL, L2R_L2LOSS_SVC, L2R_L1LOSS_SVC_DUAL,
    MCSVM_CS, L1R_L2LOSS_SVC, L1R_LR, L2R_LR_DUAL,
    L2R_L2LOSS_SVR, L2R_L2LOSS_SVR_DUAL, L2R_L1LOSS_SVR_DUAL, ONECLASS_SVM,
) = solver_names  # fmt: skip


@public("maxmargin.liblinearutil")
class parameter(Options):
    """The options of `train`, as attributes that a script may change.

    Parameters
    ----------
    options : str or list of str, default=None
        The flags of ``liblinear-train``.

    Attributes
    ----------
    solver_type : int
        ``-s``.
    C, p, nu, eps, bias : float
        ``-c``, ``-p``, ``-n``, ``-e`` and ``-B``.
    regularize_bias : int
        0 with ``-R``.
    nr_weight : int
        How many classes have a ``-w``.
    weight_label, weight : list
        Those classes, and their weights.
    flag_cross_validation, flag_find_parameters : bool
        Whether there is a ``-v``, and a ``-C``.
    flag_solver_specified, flag_C_specified, flag_p_specified : bool
        Whether there is a ``-s``, a ``-c`` and a ``-p``. The last two limit the search of ``-C``.
    nr_fold : int
        The folds of ``-v`` and ``-C``.
    nr_thread : int or None
        ``-m``. None is all cores.
    print_func : callable or None
        Anything but None has the effect of ``-q``.

    Examples
    --------
    >>> from maxmargin.liblinearutil import L2R_LR, parameter
    >>> param = parameter("-c 4 -B 1")
    >>> param.solver_type = L2R_LR
    >>> param.C, param.bias
    (4.0, 1.0)
    """

    _LETTERS: ClassVar = {
        "solver_type": "s", "eps": "e", "C": "c", "p": "p", "nu": "n", "bias": "B",
    }  # fmt: skip
    eps: float
    bias: float

    def _parse(self, options: Any) -> dict[str, Any]:
        return flags.options("liblinear-train", options)

    def _take(self, values: dict[str, Any]) -> None:
        self.solver_type = solver_number(values)
        self.C, self.p, self.nu = (value_of(values, letter) for letter in "cpn")
        self.regularize_bias, self.nr_thread = int(not values["R"]), values["m"]
        self.flag_cross_validation, self.flag_find_parameters = values["v"] is not None, values["C"]
        self.flag_C_specified, self.flag_p_specified = (values[key] is not None for key in "cp")
        self.flag_solver_specified = values["s"] is not None or values["C"]
        if values["C"] and values["v"] is None:
            self.nr_fold = FOLDS_OF_SEARCH

    def _values(self) -> dict[str, Any]:
        values = self._flags()
        values |= {"R": not self.regularize_bias, "C": self.flag_find_parameters}
        if self.flag_find_parameters:
            given = {"c": self.flag_C_specified, "p": self.flag_p_specified}
            values |= {letter: None for letter in given if not given[letter]}
        return values | {"v": self.nr_fold, "m": self.nr_thread}


@public("maxmargin.liblinearutil")
def train(arg1: Any, arg2: Any = None, arg3: Any = None) -> Any:
    """Train a model, cross-validate, or search for C.

    Call it as ``train(y, x, options)``, ``train(prob, options)`` or ``train(prob, param)``. The
    options are the flags of ``liblinear-train``, and may be left out.

    Parameters
    ----------
    arg1 : array-like or problem
        The labels, or the problem.
    arg2 : list, ndarray, sparse matrix, str or parameter, default=None
        After labels, the rows as `problem` takes them. After a problem, the options.
    arg3 : str, list of str or parameter, default=None
        After labels and rows, the options.

    Returns
    -------
    model, float or tuple of float
        With ``-v``, the accuracy in percent or the mean squared error. With ``-C``: the best C,
        the best p or for a classifier -1, and their mean squared error or their share of hits.

    Examples
    --------
    >>> from maxmargin.liblinearutil import train
    >>> train([1, 1, -1, -1], [[0], [1], [3], [4]], "-s 0 -B 1 -q").is_probability_model()
    True
    """
    prob, options = (arg1, arg2) if isinstance(arg1, problem) else (problem(arg1, arg2), arg3)
    param = options if isinstance(options, parameter) else parameter(options)
    learner = Learner(param._values(), prob._rows)
    prob.set_bias(param.bias)
    if param.flag_find_parameters:
        best = learner.print_search(learner.folds(validation.PROCESS_RAND))
        print()
        return best
    if param.flag_cross_validation:
        return learner.print_cross_validation(learner.folds(validation.PROCESS_RAND))
    fit = learner.fit()
    learner.print_summary(fit)
    return model._of(fit, copy.copy(param))


@public("maxmargin.liblinearutil")
def predict(
    y: Any, x: Any, m: model, options: str = ""
) -> tuple[list[float], tuple[float, float, float], list[list[float]]]:
    """Predict rows, and print the score.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The true labels, or ``[]`` if they are unknown.
    x : list, ndarray or sparse matrix
        The rows, as `problem` takes them.
    m : model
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
        For each row, the decision value of each class, or with ``-b 1`` its probability. Both
        follow the order of ``m.get_labels()``. Of two classes, only the first has a decision value.

    Examples
    --------
    >>> from maxmargin.liblinearutil import predict, train
    >>> m = train([1, 1, -1, -1], [[0], [1], [3], [4]], "-B 1 -q")
    >>> predict([1, -1], [{1: 0.5}, {1: 5}], m)[0]
    Accuracy = 100% (2/2) (classification)
    [1.0, -1.0]
    """
    asked, fit = flags.options("liblinear-predict", options), _fit_of(m)
    if asked["b"] and not m.is_probability_model():  # The original raises a TypeError.
        raise SettingError("Only logistic regression has probabilities. Train with -s 0, 6 or 7.")
    X = normal_matrix(align(Shape.of(fit), rows_of(y, x, needs_labels=False), warn).X)
    predictions, table = validation.predictions_of(fit.model, X, asked["b"])
    values = m._values(X) if table is None else table
    return scored(y, predictions, values, m.is_regression_model(), asked["q"])


def _fit_of(m: Any) -> Any:
    if not isinstance(m, model):
        raise TypeError(f"Expected the model of train or load_model; got {m!r:.40}.")
    return m._fit


@public("maxmargin.liblinearutil")
def save_model(model_file_name: PathLike, model: model) -> None:
    """Write a model in LIBLINEAR's format.

    Parameters
    ----------
    model_file_name : str or path-like
        An existing file is replaced whole or not at all.
    model : model
        The model.

    Examples
    --------
    >>> from maxmargin import load
    >>> from maxmargin.liblinearutil import save_model, train
    >>> save_model("old.model", train([1, -1], [[1], [-1]], "-q"))
    >>> load("old.model").predict([[2.0]]).tolist()
    [1]
    """
    lines = liblinear.lines(_fit_of(model), model.param.solver_type, model.bias)
    write_lines(model_file_name, lines)


@public("maxmargin.liblinearutil")
def load_model(model_file_name: PathLike) -> model | None:
    """Read a model in LIBLINEAR's format.

    Parameters
    ----------
    model_file_name : str or path-like
        The file.

    Returns
    -------
    model or None
        If there is no such file, it says so and returns None. A damaged file raises ValueError.

    Examples
    --------
    >>> from maxmargin.liblinearutil import load_model, save_model, train
    >>> save_model("old.model", train([7, 3], [[1], [-1]], "-q"))
    >>> load_model("old.model").get_labels()
    [7, 3]
    """
    if not (found := read_old_model(model_file_name, "liblinear")):
        return None
    fit, header = found
    number = solver_names[header["solver_type"]].value
    return model._of(fit, parameter(f"-s {number} -B {header['bias']}"))
