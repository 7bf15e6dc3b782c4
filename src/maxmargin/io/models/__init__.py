"""Reading and writing a model file in any format.

Our own format is `_core.model_file`. Each old tool's format is a record in `FORMATS` and a module
of this folder. That module, and the family that it needs, is imported only for a file of its own.
"""

import io
import os
from typing import Any, NamedTuple

import maxmargin
from maxmargin._core import model_file, registry
from maxmargin._core.errors import InputError, SettingError
from maxmargin._core.files import PathLike
from maxmargin._core.fit import Fit
from maxmargin._core.public import public
from maxmargin._core.registry import Task
from maxmargin.io.streams import Source, open_source, write_lines


class Format(NamedTuple):
    """An old tool's format of model files."""

    module: str
    """In this folder. Its `read` makes a `Fit` of a `shared.ModelText`."""
    starts: tuple[str, ...]
    """The ways in which the first line begins."""
    holds: tuple[str, ...]
    """The `Fit.section` of each sort of model that it may hold. The writer refuses a particular
    model that it cannot express, and says why."""
    usual_for: tuple[str, ...] = ()
    """Those among them for which it is the first choice."""
    writer: str = "lines"
    """The function of the module that makes the file's lines of a `Fit`."""

    def may_hold(self, fit: Fit) -> bool:
        # No old tool predicts sets of labels.
        return fit.section in self.holds and fit.settings.kind.task is not Task.MULTILABEL


_KERNEL = ("kernel", "transductive")
_BASIC = (*_KERNEL, "linear")
_STRUCT_STARTS = ("SVM-multiclass Version ", "SVM-HMM Version ")
FORMATS = {
    "libsvm": Format("libsvm", ("svm_type ",), _BASIC, usual_for=_KERNEL),
    "liblinear": Format("liblinear", ("solver_type ",), _BASIC, usual_for=("linear",)),
    # This is SVMlight's format with another version number, and so it is read as that.
    "svmrank": Format("svmlight", (), (*_BASIC, "ranking"), ("ranking",), writer="svmrank_lines"),
    "svmlight": Format("svmlight", ("SVM-light Version ",), (*_BASIC, "ranking")),
    "svmstruct": Format("svmstruct", _STRUCT_STARTS, (*_BASIC, "structured"), ("structured",)),
}


@public()
def save(model: Any, path: PathLike) -> None:
    """Write a fitted estimator to a model file.

    The file is a zip archive of a JSON header and NumPy arrays, and holds no pickle. `load` and
    the command line read it, in this release and in every later one.

    Parameters
    ----------
    model : estimator
        A fitted maxmargin estimator; or a ``Pipeline`` of scikit-learn's ``StandardScaler``,
        ``MinMaxScaler``, ``MaxAbsScaler`` or ``RobustScaler`` that ends in one. That loads as one
        estimator, which scales its input. Of a search, the ``best_estimator_`` is written.
    path : str or path-like
        The file to write, whose name usually ends in ``.mm``. An existing file is replaced whole
        or not at all.

    Raises
    ------
    TypeError
        If ``model`` is none of those, such as a pipeline with other steps.
    NotFittedError
        If the estimator has not been fitted.
    ValueError
        If the model holds your own code: a callable kernel, or a structure of your own. Pickle
        the estimator instead.

    See Also
    --------
    load : Read a model file.

    Examples
    --------
    >>> from maxmargin import SVC, load, save
    >>> model = SVC(C=10).fit([[0.0], [1.0], [3.0], [4.0]], ["low", "low", "high", "high"])
    >>> save(model, "model.mm")
    >>> load("model.mm").predict([[0.5], [3.5]]).tolist()
    ['low', 'high']
    """
    # The commands use this module too, and must not wait for scikit-learn to load.
    if isinstance(model, str | os.PathLike):
        raise TypeError("save takes an estimator and then a path; got the path first.")
    write_model(registry.load("io.models.estimators.current_fit")(model, "save"), path)


@public()
def load(path: PathLike) -> Any:
    r"""Read a model file as a fitted estimator.

    The file may come from `save`, from ``maxmargin train``, or from LIBSVM, LIBLINEAR, SVMlight,
    SVMrank, SVMmulticlass or SVMhmm. The format is detected from the content. Loading runs no code
    from the file.

    Parameters
    ----------
    path : str or path-like
        The file, which may be compressed with gzip, bzip2 or xz. ``"-"`` is standard input.

    Returns
    -------
    model : estimator
        A fitted estimator of the class that the file calls for.

    Raises
    ------
    ValueError
        If the file is not a model, is truncated or damaged, or has a format that is newer than
        this release.

    See Also
    --------
    save : Write a model file.
    load_data : Read a data file.

    Notes
    -----
    An old tool's file stores neither a certificate nor C. So ``objective_`` and ``duality_gap_``
    are NaN, and ``C`` has its default value. Such a file need not mention every feature, so the
    estimator accepts rows of any width. An SVMlight file does not say whether it is a classifier:
    it becomes an `SVC` if its support vectors lie as a classifier's would, and else an `SVR`.

    Examples
    --------
    >>> from maxmargin import SVC, load, save
    >>> save(SVC(C=10).fit([[0.0], [1.0], [3.0], [4.0]], [0, 0, 1, 1]), "model.mm")
    >>> load("model.mm")
    SVC(C=10)

    A model of LIBLINEAR, with the weights 2 and -1:

    >>> from pathlib import Path
    >>> header = "solver_type L2R_LR\nnr_class 2\nlabel 1 -1\nnr_feature 2\nbias -1\n"
    >>> _ = Path("old.model").write_text(header + "w\n2\n-1\n")
    >>> model = load("old.model")
    >>> type(model).__name__, model.coef_.tolist()
    ('LogisticRegression', [[2.0, -1.0]])
    """
    fit = read_model(path)
    return getattr(maxmargin, fit.settings.kind.estimator)._of(fit)


def format_of(source: Source) -> str | None:
    """The word "native", a key of `FORMATS`, or None if the file is not a model."""
    if source.head.startswith(b"PK\x03\x04") and b"header.json" in source.head:
        return "native"
    first = next((" ".join(line.split()) for line in source.first_lines() if line.strip()), "")
    return next((name for name, each in FORMATS.items() if first.startswith(each.starts)), None)


def read_model(path: PathLike) -> Fit:
    with open_source(path) as source:
        return read_source(source)


def read_source(source: Source) -> Fit:
    name = format_of(source)
    try:
        if name not in FORMATS:  # If it is not a model, the reader of our format says why.
            content = b"".join(source.blocks()) if source.head.startswith(b"PK") else source.head
            return model_file.read_model(io.BytesIO(content), source.name)
        text = registry.load("io.models.shared.ModelText")(source)
        fit: Fit = registry.load(f"io.models.{FORMATS[name].module}.read")(text)
    except SettingError as error:
        raise InputError(f"Cannot load {source.name}: {error}") from error
    return fit


def usual_format(fit: Fit) -> str:
    """Among the old tools'. If none holds the model, `write_model` refuses the one named here."""
    for name, each in FORMATS.items():
        if fit.section in each.usual_for and each.may_hold(fit):
            return name
    return "liblinear"


def write_model(fit: Fit, path: PathLike, name: str = "native") -> None:
    if name == "native":
        model_file.write_model(fit, path)
    elif (chosen := FORMATS[name]).may_hold(fit):
        write_lines(path, registry.load(f"io.models.{chosen.module}.{chosen.writer}")(fit))
    else:
        others = ["native", *(other for other, each in FORMATS.items() if each.may_hold(fit))]
        raise InputError(
            f"The {name} format cannot hold a {fit.settings.kind.name} model. "
            f"Use {' or '.join(others)}."
        )
