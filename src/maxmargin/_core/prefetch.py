"""Prefetching: asking for memory early, where the processor cannot foresee the order."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from maxmargin._core.jit import generic
from maxmargin._core.memory import fields

_START = 64  # values; the processor follows a longer row by itself


@intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Start loading the element that lies `at` places after the array's first. It may not exist."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name, int32, pointer = "llvm.prefetch.p0", ir.IntType(32), ir.IntType(8).as_pointer()
        try:
            function = builder.module.get_global(name)
        except KeyError:
            kind = ir.FunctionType(ir.VoidType(), [pointer, int32, int32, int32])
            function = ir.Function(builder.module, kind, name)
        element = builder.gep(fields(context, builder, array, arguments[0]).data, [arguments[1]])
        for_reading, into_every_cache, as_data = int32(0), int32(3), int32(1)
        element = builder.bitcast(element, pointer)
        builder.call(function, [element, for_reading, into_every_cache, as_data])

    return types.void(array, types.intp), build


@generic
def prefetch_start(X: Any, i: Any) -> Any:
    """Load the address of row `i`, some time before `prefetch_row`."""
    return (lambda X, i: None) if isinstance(X, types.Array) else lambda X, i: prefetch(X.indptr, i)


@generic
def prefetch_row(X: Any, i: Any) -> Any:
    """Start loading the first values of row `i`."""

    def dense(X, i):  # type: ignore[no-untyped-def]
        for at in range(0, min(X.shape[1] + 7, _START), 8):
            prefetch(X, i * X.shape[1] + at)

    def sparse(X, i):  # type: ignore[no-untyped-def]
        first = X.indptr[i]
        for at in range(first, min(X.indptr[i + 1] + 7, first + _START), 8):
            prefetch(X.data, at)
            prefetch(X.indices, at)

    return dense if isinstance(X, types.Array) else sparse
