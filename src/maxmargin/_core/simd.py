"""A vector type for compiled code, so that a hot loop is vectorised by construction.

A vector holds `lanes(dtype)` floats and may span several registers: LLVM splits it for the
processor at hand. ``+ - * /`` work on vectors, and a scalar operand is broadcast.
"""

import ctypes
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, config, types
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_model,
    type_callable,
)
from numba.np.arrayobj import populate_array
from numpy.typing import DTypeLike, NDArray

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# Six vectors fill three quarters of the registers: of AVX-512, or else of AVX2 and of NEON.
_BYTES = 256 if "+avx512f" in _FEATURES else 64
TAG_BITS = 11
"""`tagged` can number 2**TAG_BITS values."""
SHORT = 8
"""The lanes of a short vector: one cache line of float64."""


def lanes(dtype: DTypeLike) -> int:
    """How many numbers of this type a vector holds."""
    return _BYTES // np.dtype(dtype).itemsize


def padded(count: int) -> int:
    """`count`, rounded up to whole vectors of either precision."""
    return count + -count % (_BYTES // 4)


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An uninitialised array on a cache-line boundary: other vector loads cost double."""
    raw = np.empty(math.prod(shape) + 16, dtype)
    return np.ndarray(
        shape, dtype, raw, -ctypes.addressof(ctypes.c_char.from_buffer(raw.data)) % 64
    )


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")

    @classmethod
    def of(cls, dtype: Any) -> "Vector":
        return cls(dtype, 8 * _BYTES // dtype.bitwidth)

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


def _shuffle(builder: Any, value: Any, order: Any) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), list(order))
    return builder.shuffle_vector(value, value, mask)


def _broadcast(builder: Any, scalar: Any, count: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, 1), ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, scalar, ir.IntType(32)(0)), [0] * count)


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    return _broadcast(builder, context.cast(builder, value, kind, vector.dtype), vector.count)


def _filled(kind: Any, value: float) -> Any:
    return ir.Constant(kind, [value] * kind.count if isinstance(kind, ir.VectorType) else value)


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    if not isinstance(index_type, types.BaseTuple):
        assert array_type.layout == "C"
        offset = context.cast(builder, arguments[1], index_type, types.intp)
        return builder.gep(array.data, [offset])
    parts = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    index = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: Vector) -> Any:
    pointer = _pointer(context, builder, signature, arguments)
    return builder.bitcast(pointer, vector.floats.as_pointer())


@intrinsic
def value(typing: Any, array: Any, index: Any) -> Any:
    """``array[index]``, without the test for a negative index that slows a hot loop.

    A single index counts through all the values of a C-ordered array.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments))

    return array.dtype(array, index), build


@intrinsic
def width(typing: Any, array: Any) -> Any:
    """`lanes` for this array's type, as a constant."""
    count = Vector.of(array.dtype).count
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


def _matrix(context: Any, builder: Any, kind: Any, data: Any, shape: Any) -> Any:
    result = context.make_array(kind)(context, builder)
    itemsize = context.get_constant(types.intp, kind.dtype.bitwidth // 8)
    data, strides = (
        builder.bitcast(data, result.data.type),
        [builder.mul(shape[1], itemsize), itemsize],
    )
    populate_array(result, data, shape, strides, itemsize, meminfo=None)
    return result._getvalue()


@intrinsic
def as_matrix(typing: Any, array: Any, rows: Any, columns: Any) -> Any:
    """The first values of a contiguous array, in this shape."""
    matrix = types.Array(array.dtype, 2, "C")

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return _matrix(context, builder, matrix, data, list(arguments[1:]))

    return matrix(array, types.intp, types.intp), build


@intrinsic(prefer_literal=True)
def scratch(typing: Any, array: Any, count: Any) -> Any:
    """A matrix on the stack: a constant number of rows, each a vector of the array's type."""
    vector, matrix = Vector.of(array.dtype), types.Array(array.dtype, 2, "C")

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with builder.goto_entry_block():
            room = builder.alloca(ir.ArrayType(vector.floats, count.literal_value))
        room.align = 64
        shape = [context.get_constant(types.intp, n) for n in (count.literal_value, vector.count)]
        return _matrix(context, builder, matrix, room, shape)

    return matrix(array, count), build


@intrinsic
def splat(typing: Any, array: Any, scalar: Any) -> Any:
    """A vector of the array's type, with `scalar` in every lane."""
    vector = Vector.of(array.dtype)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_vector(context, builder, arguments[1], scalar, vector)

    return vector(array, scalar), build


def _load(vector: Vector, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, vector), align=4)

    return vector(array, index), build


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The vector that starts at ``array[index]``."""
    return _load(Vector.of(array.dtype), array, index)


@intrinsic
def load_short(typing: Any, array: Any, index: Any) -> Any:
    """As `load`, with `SHORT` lanes."""
    return _load(Vector(array.dtype, SHORT), array, index)


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, vector)
        builder.store(arguments[2], address, align=4)

    return (types.void(array, index, vector), build) if array.dtype == vector.dtype else None


@intrinsic
def accumulate(typing: Any, array: Any, index: Any, weight: Any, vector: Any) -> Any:
    """Add ``weight * vector`` to a float64 array from ``array[index]`` on, in float64."""
    wide = Vector(types.float64, vector.count)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, wide)
        values = arguments[3] if vector == wide else builder.fpext(arguments[3], wide.floats)
        factor = _as_vector(context, builder, arguments[2], weight, wide)
        total = _add(builder, builder.load(address, align=8), _multiply(builder, factor, values))
        builder.store(total, address, align=8)

    return (types.void(array, index, weight, vector), build) if array.dtype == wide.dtype else None


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b, flags=["contract"])


def _multiply(builder: Any, a: Any, b: Any) -> Any:
    return builder.fmul(a, b, flags=["contract"])


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def maximum(a: Any, b: Any) -> Any:
    """The greater of each pair of lanes; `b` where `a` is NaN."""
    raise TypeError("maximum() runs only in compiled code")


def _define(operation: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    def result(a: Any, b: Any) -> Any:
        vectors = {kind for kind in (a, b) if isinstance(kind, Vector)}
        known = all(isinstance(kind, Vector | types.Number) for kind in (a, b))
        return vectors.pop() if known and len(vectors) == 1 else None

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = (
            _as_vector(context, builder, value, kind, signature.return_type)
            for value, kind in zip(arguments, signature.args, strict=True)
        )
        return emit(builder, a, b)

    type_callable(operation)(lambda context: result)
    for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(operation, *kinds)(build)


_define(operator.add, _add)
_define(operator.mul, _multiply)
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(maximum, _greater)
_define(max, lambda builder, a, b: _greater(builder, b, a))


def _exp2_polynomial(degree: int) -> list[float]:
    """Coefficients of a near-best fit to 2**x on [-1/2, 1/2] that is exact at 0."""
    in_2x = [math.log(2) ** (k + 1) / math.factorial(k + 1) / 2**k for k in range(20)]
    economised = np.polynomial.chebyshev.cheb2poly(
        np.polynomial.chebyshev.poly2cheb(in_2x)[:degree]
    )
    return [1.0, *(float(coefficient) * 2**k for k, coefficient in enumerate(economised))]


@intrinsic
def exp2(typing: Any, vector: Any) -> Any:
    """2 to the power of each lane or of a scalar, for powers below 127, within a few roundings.

    Very negative powers are clamped, since arithmetic on denormal numbers is slow.
    """
    bits = getattr(vector, "dtype", vector).bitwidth
    mantissa, degree, floor = (23, 5, -80.0) if bits == 32 else (52, 11, -900.0)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floats = arguments[0].type
        integers = vector.integers if isinstance(vector, Vector) else ir.IntType(bits)
        x = _greater(builder, arguments[0], _filled(floats, floor))
        # This sum rounds x to a whole number, and leaves that number in the low bits.
        rounder = _filled(floats, 1.5 * 2**mantissa)
        rounded = builder.fadd(x, rounder)
        rest = builder.fsub(x, builder.fsub(rounded, rounder))
        terms = [_filled(floats, coefficient) for coefficient in _exp2_polynomial(degree)]
        value = terms.pop()
        while terms:
            value = _add(builder, _multiply(builder, value, rest), terms.pop())
        exponent = builder.shl(builder.bitcast(rounded, integers), _filled(integers, mantissa))
        return builder.bitcast(builder.add(builder.bitcast(value, integers), exponent), floats)

    return vector(vector), build


@intrinsic
def rough_reciprocal(typing: Any, vector: Any) -> Any:
    """1 / x to within about 5%, for positive x: negating the bits negates the logarithm."""
    magic = 0x7EF311C7 if vector.dtype.bitwidth == 32 else 0x7FDE623822FC16E6

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], vector.integers)
        return builder.bitcast(builder.sub(_filled(vector.integers, magic), bits), vector.floats)

    return vector(vector), build


@intrinsic
def tagged(typing: Any, vector: Any, first: Any) -> Any:
    """Finite values with their low bits replaced by `first`, `first` + 1, ...

    A running `maximum` of tagged values carries its own position along: see `best_tag`.
    `first` is a multiple of the width.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integers = vector.integers
        tag_type = types.Integer.from_bitwidth(vector.dtype.bitwidth)
        start = context.cast(builder, arguments[1], first, tag_type)
        steps = ir.Constant(integers, list(range(vector.count)))
        tags = builder.or_(_broadcast(builder, start, vector.count), steps)
        bits = builder.bitcast(arguments[0], integers)
        bits = builder.and_(bits, _filled(integers, -(2**TAG_BITS)))
        return builder.bitcast(builder.or_(bits, tags), vector.floats)

    return vector(vector, first), build


@intrinsic
def best_tag(typing: Any, vector: Any) -> Any:
    """The tag of the greatest lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, half = arguments[0], vector.count // 2
        while half:
            halves = (_shuffle(builder, value, range(at, at + half)) for at in (0, half))
            value, half = _greater(builder, *halves), half // 2
        best = builder.extract_element(value, ir.IntType(32)(0))
        bits = builder.bitcast(best, vector.integers.element)
        return builder.zext(builder.trunc(bits, ir.IntType(TAG_BITS)), ir.IntType(64))

    return types.int64(vector), build
