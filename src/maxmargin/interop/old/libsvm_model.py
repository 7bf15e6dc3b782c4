"""A kernel machine, with the attributes and the methods of LIBSVM's model."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.public import PublicClass, public
from maxmargin._core.rows import Floats
from maxmargin.interop.old.rows import dicts_of
from maxmargin.io.models.libsvm import coefficient_table
from maxmargin.io.models.shared import order_of
from maxmargin.svm.model import Classifier
from maxmargin.svm.multiclass import pairs_in_order


class Node(NamedTuple):
    index: int  # type: ignore[assignment]
    value: float


@public("maxmargin.svmutil")
class svm_model(metaclass=PublicClass):
    """A model, as `svm_train` and `svm_load_model` return it.

    Its attributes are for reading. Those that a model lacks are None.

    Attributes
    ----------
    param : svm_parameter
        The type of machine, and its kernel.
    nr_class, l : int
        The numbers of classes and of support vectors.
    label, nSV : list of int
        The classes in LIBSVM's order, and the support vectors of each.
    SV : list of list
        Each support vector's features, with an ``index`` and a ``value``. Index -1 ends them.
    sv_coef : list of list of float
        The coefficients, in ``nr_class - 1`` lists.
    sv_indices : list of int
        Each support vector's row in the training data, from 1.
    rho, probA, probB : list of float
        For each pair of classes: minus the intercept, and the slope and offset of the sigmoid.
    prob_density_marks : list of float
        Of a one-class model with probabilities.

    Examples
    --------
    >>> from maxmargin.svmutil import svm_train
    >>> model = svm_train([5, 2], [{1: 1}, {1: -1}], "-t 0 -q")
    >>> model.get_labels(), model.get_sv_coef(), model.get_SV()
    ([5, 2], [(0.5,), (-0.5,)], [{1: 1.0}, {1: -1.0}])
    """

    _fit: Any
    param: Any

    @classmethod
    def _of(cls, fit: Any, param: Any, rows: Any = None) -> "svm_model":
        """`rows` has the training row of each support vector, if that is known."""
        self = cls()
        self._adopt(fit, param, rows)
        return self

    def _adopt(self, fit: Any, param: Any, rows: Any) -> None:
        model, self._fit, self.param = fit.model, fit, param
        self._order, table = coefficient_table(model)
        self.l, self.nr_class, self.sv_coef = len(table), table.shape[1] + 1, table.T.tolist()
        self.sv_indices = None if rows is None else (rows[self._order] + 1).tolist()
        places, signs = self._outputs()
        self.rho = (0.0 - model.expansion.intercept[places] * signs).tolist()
        spread, marks = getattr(model, "spread", None), getattr(model, "density_marks", None)
        self.probA = None if spread is None else [spread]
        self.prob_density_marks = None if marks is None else marks.tolist()
        self.label = self.nSV = self.probB = None
        if isinstance(model, Classifier):
            self.label = model.classes[order_of(model)].tolist()
            self.nSV = model.support_counts[order_of(model)].tolist()
            if model.sigmoids is not None:
                self.probA = model.sigmoids[0, places].tolist()
                self.probB = (model.sigmoids[1, places] * signs).tolist()

    def _outputs(self) -> tuple[Any, Floats]:
        """For each of LIBSVM's decision values: our output, and its sign."""
        model = self._fit.model
        return pairs_in_order(order_of(model) if isinstance(model, Classifier) else np.arange(2))

    @cached_property
    def SV(self) -> list[list[Node]]:
        return [[*map(Node._make, row.items()), Node(-1, 0.0)] for row in self.get_SV()]

    def get_svm_type(self) -> int:
        """Get the type of machine.

        Returns
        -------
        int
            The value of ``-s``.
        """
        return int(self.param.svm_type)

    def get_nr_class(self) -> int:
        """Count the classes.

        Returns
        -------
        int
            2 in regression, and for one class.
        """
        return int(self.nr_class)

    def get_labels(self) -> list[int]:
        """Get the classes, in the order of the decision values and the probabilities.

        Returns
        -------
        list of int
            Two zeros if the model has no classes.
        """
        return list(self.label or [0, 0])

    def get_nr_sv(self) -> int:
        """Count the support vectors.

        Returns
        -------
        int
            Of all classes.
        """
        return self.l

    def get_sv_indices(self) -> list[int]:
        """Get each support vector's row in the training data.

        Returns
        -------
        list of int
            From 1. They are zeros in a model from a file.
        """
        return list(self.sv_indices or [0] * self.l)

    def get_sv_coef(self) -> list[tuple[float, ...]]:
        """Get the coefficients.

        Returns
        -------
        list of tuple
            For each support vector, one coefficient for each other class.
        """
        return list(zip(*self.sv_coef, strict=True))

    def get_SV(self) -> list[dict[int, float]]:
        """Get the support vectors.

        Returns
        -------
        list of dict
            Their features. With a precomputed kernel there is only feature 0, the row's number.
        """
        expansion = self._fit.model.expansion
        if expansion.vectors is None:
            return [{0: row + 1.0} for row in expansion.support[self._order].tolist()]
        return dicts_of(expansion.vectors[self._order], self._fit.index_base)

    def is_probability_model(self) -> bool:
        """Tell whether `svm_predict` can take ``-b 1``.

        Returns
        -------
        bool
            True after training with ``-b 1``.
        """
        return self.probA is not None or self.prob_density_marks is not None

    def get_svr_probability(self) -> float:
        """Get the scale of a regression's errors, taken as a Laplace distribution.

        Returns
        -------
        float
            0 unless the model is a regression that was trained with ``-b 1``.
        """
        return float(getattr(self._fit.model, "spread", None) or 0)
