"""A linear model, with the attributes and the methods of LIBLINEAR's."""

from functools import cached_property
from typing import Any

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.public import PublicClass, public
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats
from maxmargin.io.models.liblinear import weight_table
from maxmargin.io.models.shared import order_of


@public("maxmargin.liblinearutil")
class model(metaclass=PublicClass):
    """A model, as `train` and `load_model` return it.

    Its attributes are for reading.

    Attributes
    ----------
    param : parameter
        Its ``solver_type`` is the value of ``-s``.
    nr_class, nr_feature : int
        The numbers of classes and of features.
    label : list of int or None
        The classes in LIBLINEAR's order.
    w : list of float
        The weights: those of feature 1 for each class, and so on, with those of any bias last.
        Two classes share one weight, except with ``-s 4``.
    bias : float
        The value of ``-B``.
    rho : float
        The threshold of a one-class model.

    Examples
    --------
    >>> from maxmargin.liblinearutil import train
    >>> m = train([5, 2], [{1: 1}, {1: -1}], "-q")
    >>> m.get_labels(), round(m.get_decfun_coef(1), 2)
    ([5, 2], 0.8)
    """

    _fit: Any
    param: Any

    @classmethod
    def _of(cls, fit: Any, param: Any) -> "model":
        self = cls()
        self._adopt(fit, param)
        return self

    def _adopt(self, fit: Any, param: Any) -> None:
        self._fit, self.param, self.bias = fit, param, float(param.bias)
        self._table = weight_table(fit.model, param.solver_type, self.bias)
        classes, self.nr_feature = getattr(fit.model, "classes", None), int(fit.shape[1])
        self.label = None if classes is None else classes[order_of(fit.model)].tolist()
        self.nr_class = 2 if classes is None else len(classes)
        self.rho = float(-fit.model.expansion.intercept[0]) if self.is_oneclass_model() else 0.0

    @cached_property
    def w(self) -> list[float]:
        return list(self._table.ravel().tolist())

    def _values(self, X: Any) -> Floats:
        """Two classes have one decision value, which speaks for the first label."""
        table = self._table if self.nr_class > 2 else self._table[:, :1]
        constant = self.bias * table[-1] if self.bias >= 0 else -self.rho
        return np.asarray(X @ table[: self.nr_feature] + constant)

    def _weights(self, rows: Any, label_idx: int) -> Any:
        """These rows of w, in the decision function of one class."""
        part = self._table[rows]
        if self.label is None:
            return part[..., 0]
        if not 0 <= label_idx < self.nr_class:
            return np.zeros(part.shape[:-1])
        return part[..., label_idx] if part.shape[-1] > 1 else part[..., 0] * (1 - 2 * label_idx)

    def get_nr_feature(self) -> int:
        """Count the features.

        Returns
        -------
        int
            Without the constant one.
        """
        return self.nr_feature

    def get_nr_class(self) -> int:
        """Count the classes.

        Returns
        -------
        int
            2 in regression, and for one class.
        """
        return self.nr_class

    def get_labels(self) -> list[int]:
        """Get the classes, in the order of the decision values and the probabilities.

        Returns
        -------
        list of int
            Two zeros if the model has no classes.
        """
        return list(self.label or [0, 0])

    def get_decfun_coef(self, feat_idx: int, label_idx: int = 0) -> float:
        """Get one weight.

        Parameters
        ----------
        feat_idx : int
            The feature, from 1.
        label_idx : int, default=0
            The place of the class in `get_labels`. A model without classes ignores it.

        Returns
        -------
        float
            0 if there is no such feature or class.
        """
        is_known = 1 <= feat_idx <= self.nr_feature
        return float(self._weights(feat_idx - 1, label_idx)) if is_known else 0.0

    def get_decfun_bias(self, label_idx: int = 0) -> float:
        """Get the intercept of a classifier or a regression.

        Parameters
        ----------
        label_idx : int, default=0
            The place of the class in `get_labels`.

        Returns
        -------
        float
            0 without ``-B``.
        """
        if self.is_oneclass_model():
            raise InputError("A one-class model has no bias. Use get_decfun_rho.")
        return self.bias * float(self._weights(-1, label_idx)) if self.bias > 0 else 0.0

    def get_decfun_rho(self) -> float:
        """Get the threshold of a one-class model.

        Returns
        -------
        float
            The decision value is w·x minus this.
        """
        if not self.is_oneclass_model():
            raise InputError("Only a one-class model has a rho. Use get_decfun_bias.")
        return self.rho

    def get_decfun(self, label_idx: int = 0) -> tuple[list[float], float]:
        """Get one decision function, w·x + b.

        Parameters
        ----------
        label_idx : int, default=0
            The place of the class in `get_labels`.

        Returns
        -------
        w : list of float
            A weight for each feature.
        b : float
            The intercept.
        """
        intercept = -self.rho if self.is_oneclass_model() else self.get_decfun_bias(label_idx)
        return self._weights(slice(self.nr_feature), label_idx).tolist(), intercept

    def is_probability_model(self) -> bool:
        """Tell whether `predict` can take ``-b 1``.

        Returns
        -------
        bool
            True for logistic regression.
        """
        return getattr(self._fit.model, "link", None) is not None

    def is_regression_model(self) -> bool:
        """Tell whether it predicts numbers.

        Returns
        -------
        bool
            True for ``-s`` 11, 12 and 13.
        """
        return self._fit.settings.kind.task is Task.REGRESSION

    def is_oneclass_model(self) -> bool:
        """Tell whether it finds outliers.

        Returns
        -------
        bool
            True for ``-s 21``.
        """
        return self._fit.settings.kind.task is Task.NOVELTY
