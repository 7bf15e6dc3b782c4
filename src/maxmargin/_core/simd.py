"""A vector type for compiled code, so that a hot loop is vectorised by construction.

A vector holds `lanes(dtype)` floats and may span several registers: LLVM splits it for the
processor at hand. ``+ - * /`` and `max` work on vectors, and a scalar operand is broadcast.
"""

import ctypes
import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from maxmargin._core.jit import before_compilation, intrinsic, ir, types
from maxmargin._core.lazy import lazy_module
from maxmargin._core.memory import address, fields, index_type, intp, view
from maxmargin._core.native.store import VECTOR_BYTES

_vectors = lazy_module("maxmargin._core.vector_type")
before_compilation(lambda: _vectors.define_operations(maximum))


TAG_BITS = 11
"""`tagged` can number 2**TAG_BITS values."""
SHORT = 8
"""The lanes of a short vector: one cache line of float64."""


def lanes(dtype: DTypeLike) -> int:
    """How many numbers of this type a vector holds."""
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def padded(count: int) -> int:
    """`count`, rounded up to whole vectors of either precision."""
    return count + -count % (VECTOR_BYTES // 4)


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An uninitialised array on a cache-line boundary: other vector loads cost double."""
    raw = np.empty(math.prod(shape) + 16, dtype)
    return np.ndarray(
        shape, dtype, raw, -ctypes.addressof(ctypes.c_char.from_buffer(raw.data)) % 64
    )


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
    count = _vectors.Vector.of(array.dtype).count
    return types.intp(array), lambda *_: intp(count)


@intrinsic
def as_matrix(typing: Any, array: Any, rows: Any, columns: Any) -> Any:
    """The first values of a contiguous array, in this shape."""
    matrix = types.Array(array.dtype, 2, "C")

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = fields(context, builder, array, arguments[0]).data
        return view(context, builder, matrix, data, arguments[1:])

    return matrix(array, types.intp, types.intp), build


@partial(intrinsic, prefer_literal=True)
def scratch(typing: Any, array: Any, count: Any) -> Any:
    """A matrix on the stack: a constant number of rows, each a vector of the array's type."""
    vector, matrix = _vectors.Vector.of(array.dtype), types.Array(array.dtype, 2, "C")

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with builder.goto_entry_block():
            room = builder.alloca(ir.ArrayType(vector.floats, count.literal_value))
        room.align = 64
        return view(context, builder, matrix, room, [intp(count.literal_value), intp(vector.count)])

    return matrix(array, count), build


@intrinsic
def splat(typing: Any, array: Any, scalar: Any) -> Any:
    """A vector of the array's type, with `scalar` in every lane."""
    vector = _vectors.Vector.of(array.dtype)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _vectors.broadcast(builder, arguments[1], vector.count)

    return vector(array, array.dtype), build


def _load(vector: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = _vector_address(context, builder, signature, arguments, vector.floats)
        return builder.load(source, align=4)

    return vector(array, index_type(index)), build


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The vector that starts at ``array[index]``."""
    return _load(_vectors.Vector.of(array.dtype), array, index)


@intrinsic
def load_short(typing: Any, array: Any, index: Any) -> Any:
    """As `load`, with `SHORT` lanes."""
    return _load(_vectors.Vector(array.dtype, SHORT), array, index)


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
    wide = _vectors.Vector(types.float64, vector.count)
    if array.dtype != wide.dtype:
        return None

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target = _vector_address(context, builder, signature, arguments, wide.floats)
        values = arguments[3] if vector == wide else builder.fpext(arguments[3], wide.floats)
        factor = _vectors.broadcast(builder, arguments[2], wide.count)
        total = _vectors.add(
            builder, builder.load(target, align=8), _vectors.multiply(builder, factor, values)
        )
        builder.store(total, target, align=8)

    return types.void(array, index_type(index), types.float64, vector), build


def maximum(a: Any, b: Any) -> Any:
    """The greater of each pair of lanes; `b` where `a` is NaN."""
    raise TypeError("maximum() runs only in compiled code")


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
        integers = vector.integers if isinstance(vector, _vectors.Vector) else ir.IntType(bits)
        x = _vectors.greater(builder, arguments[0], _filled(floats, floor))
        # This sum rounds x to a whole number, and leaves that number in the low bits.
        rounder = _filled(floats, 1.5 * 2**mantissa)
        rounded = builder.fadd(x, rounder)
        rest = builder.fsub(x, builder.fsub(rounded, rounder))
        terms = [_filled(floats, coefficient) for coefficient in _exp2_polynomial(degree)]
        value = terms.pop()
        while terms:
            value = _vectors.add(builder, _vectors.multiply(builder, value, rest), terms.pop())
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
        tags = builder.or_(_vectors.broadcast(builder, arguments[1], vector.count), steps)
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
            halves = (_vectors.shuffle(builder, value, range(at, at + half)) for at in (0, half))
            value, half = _vectors.greater(builder, *halves), half // 2
        best = builder.extract_element(value, ir.IntType(32)(0))
        bits = builder.bitcast(best, vector.integers.element)
        return builder.zext(builder.trunc(bits, ir.IntType(TAG_BITS)), ir.IntType(64))

    return types.int64(vector), build
