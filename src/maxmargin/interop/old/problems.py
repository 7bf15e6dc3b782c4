"""The training data of the old tools' Python modules."""

import copy
from typing import Any, Self

from maxmargin._core.public import PublicClass, public
from maxmargin.interop.old.rows import rows_of


@public("maxmargin.svmutil")
class svm_problem(metaclass=PublicClass):
    """Labelled rows, converted once for many calls of `svm_train`.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The labels.
    x : list, ndarray or sparse matrix
        The rows. In a list, each is a dict from the numbers of features to their values, or else
        a sequence that starts with feature 1.
    isKernel : bool, default=False
        Whether the rows are those of a precomputed kernel. Each then starts with feature 0, which
        is the row's own number, from 1.

    Attributes
    ----------
    l : int
        The number of rows.
    n : int
        The number of the last feature.
    y : ndarray of shape (n_samples,)
        The labels.

    Examples
    --------
    >>> from maxmargin.svmutil import svm_problem
    >>> prob = svm_problem([1, -1], [{1: 1, 3: 1}, {1: -1, 3: -1}])
    >>> prob.l, prob.n
    (2, 3)
    """

    def __init__(self, y: Any, x: Any, isKernel: bool = False) -> None:
        self._rows = rows_of(y, x, isKernel)
        self.l, self.n, self.y = self._rows.X.shape[0], self._rows.X.shape[1] - 1, self._rows.labels


@public("maxmargin.liblinearutil")
class problem(metaclass=PublicClass):
    """Labelled rows, converted once for many calls of `train`.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The labels.
    x : list, ndarray or sparse matrix
        The rows. In a list, each is a dict from the numbers of features to their values, or else
        a sequence that starts with feature 1.
    bias : float, default=-1
        As in LIBLINEAR, `train` replaces it with the value of ``-B``.

    Attributes
    ----------
    l : int
        The number of rows.
    n : int
        The number of features, with the constant one if ``bias`` is 0 or more.
    y : ndarray of shape (n_samples,)
        The labels.

    Examples
    --------
    >>> from maxmargin.liblinearutil import problem
    >>> prob = problem([1, -1], [[1, 0, 1], [-1, 0, -1]], bias=1)
    >>> prob.l, prob.n
    (2, 4)
    """

    def __init__(self, y: Any, x: Any, bias: float = -1) -> None:
        self._rows = rows = rows_of(y, x)
        if rows.index_base == 0:
            fault = "LIBLINEAR numbers features from 1, and this row has a feature 0."
            rows.refuse(rows.X.indptr[1:] > rows.X.indices.argmin(), fault)
        self.l, self.y = rows.X.shape[0], rows.labels
        self.set_bias(bias)

    def set_bias(self, bias: float) -> None:
        """Add, change or remove the constant feature.

        Parameters
        ----------
        bias : float
            Its value, or a negative number for none.
        """
        self.bias, self.n = float(bias), self._rows.X.shape[1] - (bias < 0)

    def copy(self) -> Self:
        """Copy the problem.

        Returns
        -------
        problem
            It shares the rows and the labels.
        """
        return copy.copy(self)
