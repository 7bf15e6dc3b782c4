"""The memory of arrays, for compiled code: addresses, views, prefetching and atomic counters.

The first functions emit LLVM instructions for an intrinsic. They reach an array through the struct
proxy of Numba's guide to extensions, since Numba's own helpers for arrays are private.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxmargin._core.jit import intrinsic, ir, types
from maxmargin._core.lazy import lazy_module

cgutils = lazy_module("numba.core.cgutils")
_NEXT, _DONE = 0, 1


def intp(value: int) -> Any:
    """LLVM's constant for an index or a size."""
    return ir.IntType(types.intp.bitwidth)(value)


def fields(context: Any, builder: Any, kind: Any, array: Any = None) -> Any:
    """The `data`, `shape` and `strides` of an array of this Numba type, or of an empty one."""
    return cgutils.create_struct_proxy(kind)(context, builder, array)


def summed(builder: Any, count: Any, kind: Any, term: Callable[[Any], Any]) -> Any:
    """The sum of `term(k)` for k below `count`. The terms are integers, or vectors of them."""
    total = cgutils.alloca_once(builder, kind)
    builder.store(ir.Constant(kind, None), total)
    with cgutils.for_range(builder, count) as loop:
        builder.store(builder.add(builder.load(total), term(loop.index)), total)
    return builder.load(total)


def view(context: Any, builder: Any, kind: Any, data: Any, shape: Sequence[Any]) -> Any:
    """A C-ordered array at the address `data`. It does not own its memory."""
    array = fields(context, builder, kind)
    array.data = builder.bitcast(data, array.data.type)
    array.itemsize = stride = intp(kind.dtype.bitwidth // 8)
    count = intp(1)
    for axis in reversed(range(kind.ndim)):
        array.shape = builder.insert_value(array.shape, shape[axis], axis)
        array.strides = builder.insert_value(array.strides, stride, axis)
        stride = builder.mul(shape[axis], stride)
        count = builder.mul(count, shape[axis], flags=["nsw"])
    array.nitems = count
    return array._getvalue()


def index_type(index: Any) -> Any:
    """The type to which a signature converts an integer, or a tuple of them, for `address`."""
    is_tuple = isinstance(index, types.BaseTuple)
    return types.UniTuple(types.intp, len(index)) if is_tuple else types.intp


def address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of ``array[index]``, which are the first two arguments. There is no negative index, and a
    single one counts through all the values of a C-ordered array."""
    kind, index = signature.args[0], arguments[1]
    array = fields(context, builder, kind, arguments[0])
    if not isinstance(signature.args[1], types.BaseTuple):
        assert kind.layout == "C"
        return builder.gep(array.data, [index])
    offset = intp(0)
    for axis in range(kind.ndim):
        if kind.layout == "C":  # Steps count values.
            step = intp(1)
            for later in range(axis + 1, kind.ndim):
                step = builder.mul(step, builder.extract_value(array.shape, later))
        else:  # Steps count bytes.
            step = builder.extract_value(array.strides, axis)
        offset = builder.add(offset, builder.mul(builder.extract_value(index, axis), step))
    if kind.layout == "C":
        return builder.gep(array.data, [offset])
    first_byte = builder.bitcast(array.data, ir.IntType(8).as_pointer())
    return builder.bitcast(builder.gep(first_byte, [offset]), array.data.type)


def task_queue() -> NDArray[np.int64]:
    """Counters with which threads share numbered tasks in compiled code. The first task is 0."""
    return np.zeros(2, np.int64)


def _counter(context: Any, builder: Any, signature: Any, arguments: Any, which: int) -> Any:
    queue = fields(context, builder, signature.args[0], arguments[0])
    return builder.gep(queue.data, [intp(which)])


def _incrementer(which: int) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        counter = _counter(context, builder, signature, arguments, which)
        return builder.atomic_rmw("add", counter, ir.IntType(64)(1), "acq_rel")

    return build


@intrinsic
def claim(typing: Any, queue: Any) -> Any:
    """The number of a task that no other thread has; the caller knows where the numbers end."""
    return types.int64(queue), _incrementer(_NEXT)


@intrinsic
def complete(typing: Any, queue: Any) -> Any:
    """Count a task as done, and publish what it wrote."""
    return types.int64(queue), _incrementer(_DONE)


@intrinsic
def completed(typing: Any, queue: Any) -> Any:
    """How many tasks are done."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        counter = _counter(context, builder, signature, arguments, _DONE)
        return builder.load_atomic(counter, "acquire", 8)

    return types.int64(queue), build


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
