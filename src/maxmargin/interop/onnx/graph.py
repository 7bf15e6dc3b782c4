"""Building an ONNX graph, one operator at a time."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from maxmargin._core.errors import InputError

OPSET = 15
"""The operators in use mean the same from version 13 on."""
_MOST_BYTES = 2**31 - 2**24  # of a protocol buffer


class Graph:
    """An input of an operator is the name of a tensor, or a constant. Floats get the `dtype`."""

    def __init__(self, dtype: Any, unique: Callable[[str], str] | None = None) -> None:
        """`unique` makes a name that no other tensor has."""
        self.dtype, numbers = np.dtype(dtype), itertools.count()
        self.unique = unique or (lambda stem: f"{stem}.{next(numbers)}")
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._bytes = 0

    @property
    def element(self) -> int:
        """ONNX's number for the `dtype`."""
        return int(helper.np_dtype_to_tensor_dtype(self.dtype))

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.several(operator, 1, *inputs, **attributes)[0]

    def several(self, operator: str, count: int, *inputs: Any, **attributes: Any) -> list[str]:
        """An operator with this many outputs."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        outputs = [self.unique(operator) for _ in range(count)]
        self.nodes.append(helper.make_node(operator, names, outputs, outputs[0], **attributes))
        return outputs

    def require_room(self, values: int) -> None:
        """Before constants of this many floats in all are made."""
        self._bytes += values * self.dtype.itemsize
        if self._bytes > _MOST_BYTES:
            raise InputError(
                "An ONNX model holds at most 2 GB, and this one needs more, as its support vectors "
                "or weights would be dense there. Use fewer features, or a linear model."
            )

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        if array.dtype.kind == "f":
            with np.errstate(over="ignore"):
                array = array.astype(self.dtype)
            if not np.isfinite(array).all():
                raise InputError(f"This model has numbers beyond {self.dtype}. Use float64.")
        self.constants.append(numpy_helper.from_array(array, self.unique("constant")))
        return str(self.constants[-1].name)

    def floats(self, tensor: str) -> str:
        return self("Cast", tensor, to=self.element)

    def total(self, tensor: str, axis: int, keep: bool = False) -> str:
        return self("ReduceSum", tensor, [axis], keepdims=int(keep))

    def columns(self, tensor: str, places: Any) -> str:
        return self("Gather", tensor, np.asarray(places, np.int64), axis=1)

    def scan(
        self,
        step: Callable[..., Sequence[str]],
        states: dict[str, int],
        *slices: Any,
    ) -> list[str]:
        """The states after a `step` for each entry along the first axis of the `slices`.

        `states` gives the rank of each tensor. ``step(graph, *states, *entries)`` returns the new
        ones.
        """
        body = Graph(self.dtype, self.unique)

        def declared(name: str, rank: int) -> Any:
            return helper.make_tensor_value_info(name, self.element, [None] * rank)

        ranks = [*states.values(), *(each.ndim - 1 for each in slices)]
        inputs = [self.unique("step") for _ in ranks]
        outputs = [body("Identity", name) for name in step(body, *inputs)]
        graph = helper.make_graph(
            body.nodes, self.unique("body"), [*map(declared, inputs, ranks)],
            [*map(declared, outputs, ranks)], body.constants,
        )  # fmt: skip
        options = {"body": graph, "num_scan_inputs": len(slices)}
        return self.several("Scan", len(states), *states, *slices, **options)
