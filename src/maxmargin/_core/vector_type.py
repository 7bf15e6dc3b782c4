"""Numba's type for the vectors of `simd`, and their arithmetic. Only compilation imports this."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from maxmargin._core.native.store import VECTOR_BYTES


class Vector(types.Type):
    """Numba's type for `count` floats. `floats` and `integers` are LLVM's types of that size."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")

    @classmethod
    def of(cls, dtype: Any) -> "Vector":
        return cls(dtype, 8 * VECTOR_BYTES // dtype.bitwidth)

    @property
    def floats(self) -> Any:
        element = ir.FloatType() if self.dtype.bitwidth == 32 else ir.DoubleType()
        return ir.VectorType(element, self.count)

    @property
    def integers(self) -> Any:
        return ir.VectorType(ir.IntType(self.dtype.bitwidth), self.count)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.floats)


def shuffle(builder: Any, value: Any, order: Any) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), list(order))
    return builder.shuffle_vector(value, value, mask)


def broadcast(builder: Any, scalar: Any, count: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, 1), ir.Undefined)
    return shuffle(builder, builder.insert_element(empty, scalar, ir.IntType(32)(0)), [0] * count)


def _as_vector(builder: Any, value: Any, count: int) -> Any:
    return value if isinstance(value.type, ir.VectorType) else broadcast(builder, value, count)


def add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b, flags=["contract"])


def multiply(builder: Any, a: Any, b: Any) -> Any:
    return builder.fmul(a, b, flags=["contract"])


def greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _define(operation: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    """Extend a function of two arguments to vectors. For other types it stays as Numba has it."""

    def typer(a: Any, b: Any) -> Any:
        vectors = {kind for kind in (a, b) if isinstance(kind, Vector)}
        if len(vectors) != 1 or not all(isinstance(kind, Vector | types.Number) for kind in (a, b)):
            return None
        vector = vectors.pop()
        return vector(*(vector if kind == vector else vector.dtype for kind in (a, b)))

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = (_as_vector(builder, value, signature.return_type.count) for value in arguments)
        return emit(builder, a, b)

    type_callable(operation)(lambda context: typer)
    for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(operation, *kinds)(build)


def define_operations(maximum: Any) -> None:
    _define(operator.add, add)
    _define(operator.mul, multiply)
    _define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
    _define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
    _define(maximum, greater)
    # As Python's `max`, which keeps `a` unless `b` is greater. So a kernel's term is plain Python.
    _define(max, lambda builder, a, b: greater(builder, b, a))
    _define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a))
