"""A queue of numbered tasks that threads share from within compiled code."""

from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from maxmargin._core.rows import Indices

_NEXT, _DONE = 0, 1


def tickets() -> Indices:
    """A queue whose next task is number 0."""
    return np.zeros(2, np.int64)


def _counter(context: Any, builder: Any, signature: Any, arguments: Any, which: int) -> Any:
    queue = context.make_array(signature.args[0])(context, builder, arguments[0])
    return cgutils.gep(builder, queue.data, which)


def _incrementer(which: int) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        counter = _counter(context, builder, signature, arguments, which)
        return builder.atomic_rmw("add", counter, context.get_constant(types.int64, 1), "acq_rel")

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
