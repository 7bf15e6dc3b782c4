"""A vector type for compiled code, so that a hot loop is vectorised by construction.

A vector holds `lanes(dtype)` floats and may span several registers: LLVM splits it for the
processor at hand. ``+ - * /`` and `max` work on vectors, and a scalar operand is broadcast.
"""

import ctypes
import math
import operator
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

from maxmargin._core.memory import INTP, address, fields, index_type, view


def _has_avx512() -> bool:
    """Whether Numba compiles for AVX-512. A wrong answer costs only speed.

    Numba documents its settings as environment variables, but not as attributes of `config`.
    """
    chosen = getattr(config, "CPU_FEATURES", os.environ.get("NUMBA_CPU_FEATURES"))
    if isinstance(chosen, str):
        return "+avx512f" in chosen
    try:
        features = binding.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot tell on this platform.
        return False
    return bool(features.get("avx512f") and getattr(config, "ENABLE_AVX", True))


# Six vectors fill three quarters of the registers: of AVX-512, or else of AVX2 and of NEON.
_BYTES = 256 if _has_avx512() else 64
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
    """Numba's type for `count` floats. `floats` and `integers` are LLVM's types of that size."""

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


def _as_vector(builder: Any, value: Any, count: int) -> Any:
    return value if isinstance(value.type, ir.VectorType) else _broadcast(builder, value, count)


def _filled(kind: Any, value: float) -> Any:
    return ir.Constant(kind, [value] * kind.count if isinstance(kind, ir.VectorType) else value)


def _vector_address(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    return builder.bitcast(address(context, builder, signature, arguments), kind.as_pointer())


@intrinsic
def value(typing: Any, array: Any, index: Any) -> Any:
    """``array[index]``, without the test for a negative index that slows a hot loop.

    A single index counts through all the values of a C-ordered array.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(address(context, builder, signature, arguments))

    return array.dtype(array, index_type(index)), build


@intrinsic
def width(typing: Any, array: Any) -> Any:
    """`lanes` for this array's type, as a constant."""
    count = Vector.of(array.dtype).count
    return types.intp(array), lambda *_: INTP(count)


@intrinsic
def as_matrix(typing: Any, array: Any, rows: Any, columns: Any) -> Any:
    """The first values of a contiguous array, in this shape."""
    matrix = types.Array(array.dtype, 2, "C")

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = fields(context, builder, array, arguments[0]).data
        return view(context, builder, matrix, data, arguments[1:])

    return matrix(array, types.intp, types.intp), build


@intrinsic(prefer_literal=True)
def scratch(typing: Any, array: Any, count: Any) -> Any:
    """A matrix on the stack: a constant number of rows, each a vector of the array's type."""
    vector, matrix = Vector.of(array.dtype), types.Array(array.dtype, 2, "C")

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with builder.goto_entry_block():
            room = builder.alloca(ir.ArrayType(vector.floats, count.literal_value))
        room.align = 64
        return view(context, builder, matrix, room, [INTP(count.literal_value), INTP(vector.count)])

    return matrix(array, count), build


@intrinsic
def splat(typing: Any, array: Any, scalar: Any) -> Any:
    """A vector of the array's type, with `scalar` in every lane."""
    vector = Vector.of(array.dtype)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _broadcast(builder, arguments[1], vector.count)

    return vector(array, array.dtype), build


def _load(vector: Vector, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = _vector_address(context, builder, signature, arguments, vector.floats)
        return builder.load(source, align=4)

    return vector(array, index_type(index)), build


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
    """Write a vector of the array's type, from ``array[index]`` on."""
    if array.dtype != vector.dtype:
        return None

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target = _vector_address(context, builder, signature, arguments, vector.floats)
        builder.store(arguments[2], target, align=4)

    return types.void(array, index_type(index), vector), build


@intrinsic
def accumulate(typing: Any, array: Any, index: Any, weight: Any, vector: Any) -> Any:
    """Add ``weight * vector`` to a float64 array from ``array[index]`` on, in float64."""
    wide = Vector(types.float64, vector.count)
    if array.dtype != wide.dtype:
        return None

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target = _vector_address(context, builder, signature, arguments, wide.floats)
        values = arguments[3] if vector == wide else builder.fpext(arguments[3], wide.floats)
        factor = _broadcast(builder, arguments[2], wide.count)
        total = _add(builder, builder.load(target, align=8), _multiply(builder, factor, values))
        builder.store(total, target, align=8)

    return types.void(array, index_type(index), types.float64, vector), build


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


_define(operator.add, _add)
_define(operator.mul, _multiply)
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(maximum, _greater)
# As Python's `max`, which keeps `a` unless `b` is greater. So a kernel's term is plain Python.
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
        steps = ir.Constant(integers, list(range(vector.count)))
        tags = builder.or_(_broadcast(builder, arguments[1], vector.count), steps)
        bits = builder.bitcast(arguments[0], integers)
        bits = builder.and_(bits, _filled(integers, -(2**TAG_BITS)))
        return builder.bitcast(builder.or_(bits, tags), vector.floats)

    return vector(vector, types.int32 if vector.dtype.bitwidth == 32 else types.int64), build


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
