"""The LLVM code through which Python calls a function that Numba has compiled.

It checks the kinds of the arguments, takes them apart, and releases the GIL. Numba's own wrapper
needs Numba in the process. This one needs only Python's stable ABI and that of NumPy 2.

Its `self` is the tuple of `classes_in` the signature.
"""

import sys
from typing import Any

import numpy as np
from llvmlite import ir

from maxmargin._core.native.signatures import SCALARS, Array, Kind, Record, Signature, classes_in

_BIT, _BYTE, _INT, _LONG = map(ir.IntType, (1, 8, 32, 64))
_SIZE, _DOUBLE = ir.IntType(sys.maxsize.bit_length() + 1), ir.DoubleType()
_POINTER = _BYTE.as_pointer()
_NULL = _POINTER(None)
_HEAD = ir.ArrayType(_BYTE, object.__basicsize__ - _SIZE.width // 8)
_OBJECT = ir.LiteralStructType([_HEAD, _POINTER])  # It ends with its class.
_DTYPE = ir.LiteralStructType([_OBJECT, _POINTER, *[_BYTE] * 4, _INT, _LONG, _SIZE])
_LETTER, _BYTE_ORDER, _ITEMSIZE = 2, 4, 8
_ARRAY = ir.LiteralStructType(
    [_OBJECT, _POINTER, _INT, *[_SIZE.as_pointer()] * 2, _POINTER, _DTYPE.as_pointer(), _INT]
)
_DATA, _NDIM, _SHAPE, _STRIDES, _DESCRIPTION, _FLAGS = 1, 2, 3, 4, 6, 7
_C, _F, _WRITABLE = 0x1, 0x2, 0x400
_LAYOUTS = {"C": (_C, _C), "F": (_C | _F, _F), "A": (_C | _F, 0)}  # flags to look at, and to find
_SWAPPED = ">" if sys.byteorder == "little" else "<"
_RETURNED_NONE = -2  # a status of Numba's that is no error, as 0 is none


def entry_module(name: str, callee: str, signature: Signature, result: Any) -> Any:
    """A module with the function `name`. The `result` is None, a NumPy type, or a tuple of such."""
    module = ir.Module()
    entry = _Entry(module, name, signature)
    builder, (_, arguments, count) = entry.builder, entry.function.args
    entry.require(builder.icmp_signed("==", count, _SIZE(len(signature))))
    values = []
    for position, kind in enumerate(signature):
        values += entry.unpacked(builder.load(builder.gep(arguments, [_SIZE(position)])), kind)

    with builder.goto_entry_block():
        out, exception = builder.alloca(_stored_type(result)), builder.alloca(_POINTER)
    thread = entry.call("PyEval_SaveThread", _POINTER)
    status = entry.call(callee, _INT, out, exception, *values)
    entry.call("PyEval_RestoreThread", ir.VoidType(), thread)
    has_failed = [builder.icmp_signed("!=", status, _INT(good)) for good in (0, _RETURNED_NONE)]
    with builder.if_then(builder.and_(*has_failed), likely=False):
        error = entry.constant(RuntimeError)
        entry.call("PyErr_SetString", ir.VoidType(), error, entry.text("Compiled code failed."))
        builder.ret(_NULL)
    spelling, parts = entry.packed(builder.load(out), result)
    build = ir.Function(module, ir.FunctionType(_POINTER, [_POINTER], True), "Py_BuildValue")
    builder.ret(builder.call(build, [entry.text(spelling), *parts]))
    return module


def _stored_type(result: Any) -> Any:
    if isinstance(result, tuple):
        return ir.LiteralStructType([*map(_stored_type, result)])
    if result is None:
        return _POINTER
    if result.kind == "f":
        return _DOUBLE if result.itemsize == 8 else ir.FloatType()
    return ir.IntType(8 * result.itemsize)


class _Entry:
    def __init__(self, module: Any, name: str, signature: Signature) -> None:
        kind = ir.FunctionType(_POINTER, [_POINTER, _POINTER.as_pointer(), _SIZE])
        self.module, self.function = module, ir.Function(module, kind, name)
        self.builder = builder = ir.IRBuilder(self.function.append_basic_block())
        self._classes = classes_in(signature)
        self._constants = [self._item(self.function.args[0], k) for k in range(len(self._classes))]
        self._refusal = self.function.append_basic_block()
        with builder.goto_block(self._refusal):
            self.call("Py_IncRef", ir.VoidType(), self.constant(NotImplemented))
            builder.ret(self.constant(NotImplemented))
        self._check_array = self._define_array_check()

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        if name not in self.module.globals:
            ir.Function(self.module, ir.FunctionType(result, [a.type for a in arguments]), name)
        return self.builder.call(self.module.globals[name], arguments)

    def text(self, content: str) -> Any:
        value = ir.ArrayType(_BYTE, len(content) + 1)(bytearray(content.encode() + b"\0"))
        variable = ir.GlobalVariable(self.module, value.type, self.module.get_unique_name("text"))
        variable.initializer, variable.global_constant, variable.linkage = value, True, "private"
        return self.builder.bitcast(variable, _POINTER)

    def require(self, condition: Any) -> None:
        rest = self.builder.append_basic_block()
        self.builder.cbranch(condition, rest, self._refusal)
        self.builder.position_at_end(rest)

    def unpacked(self, value: Any, kind: Kind) -> list[Any]:
        """The arguments that stand for a Python object, in Numba's calling convention."""
        builder = self.builder
        if isinstance(kind, Array):
            return self._unpacked_array(value, kind)
        if isinstance(kind, Record):
            own = self._field(builder.bitcast(value, _OBJECT.as_pointer()), 1)
            self.require(builder.icmp_unsigned("==", own, self.constant(kind.cls)))
            size = self.call("PyTuple_Size", _SIZE, value)
            self.require(builder.icmp_signed("==", size, _SIZE(len(kind.fields))))
            parts = (self.unpacked(self._item(value, k), one) for k, one in enumerate(kind.fields))
            return [each for part in parts for each in part]
        self.require(self._is_instance(value, self.constant(SCALARS[kind])))
        if kind == "int":
            own = self._field(builder.bitcast(value, _OBJECT.as_pointer()), 1)
            plain_bool = self._item(self.constant(SCALARS["bool"]), 0)
            self.require(builder.icmp_unsigned("!=", own, plain_bool))
            number = self.call("PyLong_AsLongLong", _LONG, value)
            is_overflow = builder.icmp_unsigned("!=", self.call("PyErr_Occurred", _POINTER), _NULL)
            with builder.if_then(is_overflow, likely=False):
                builder.ret(_NULL)
            return [number]
        if kind == "bool":
            return [builder.trunc(self.call("PyObject_IsTrue", _INT, value), _BYTE)]
        return [self.call("PyFloat_AsDouble", _DOUBLE, value) if kind == "float" else _NULL]

    def packed(self, value: Any, result: Any) -> tuple[str, list[Any]]:
        """The format and the arguments of `Py_BuildValue`."""
        builder = self.builder
        if result is None:
            return "", []
        if isinstance(result, tuple):
            parts = [self.packed(builder.extract_value(value, k), r) for k, r in enumerate(result)]
            return f"({''.join(text for text, _ in parts)})", [v for _, own in parts for v in own]
        if result.kind == "f":
            return "d", [builder.fpext(value, _DOUBLE)]
        if result.kind == "b":
            long = ir.IntType(8 * np.dtype("long").itemsize)
            return "N", [self.call("PyBool_FromLong", _POINTER, builder.zext(value, long))]
        if result.kind == "u":
            return "K", [builder.zext(value, _LONG)]
        return "L", [builder.sext(value, _LONG)]

    def _unpacked_array(self, value: Any, kind: Array) -> list[Any]:
        builder, itemsize = self.builder, _SIZE(int(kind.dtype[1:]))
        mask, flags = _LAYOUTS[kind.layout]
        mask, flags = mask | _WRITABLE, flags | _WRITABLE * kind.is_writable
        wanted = itemsize, *map(_INT, (ord(kind.dtype[0]), kind.ndim, mask, flags))
        self.require(builder.call(self._check_array, [value, self.constant(np.ndarray), *wanted]))
        array = builder.bitcast(value, _ARRAY.as_pointer())
        shape, strides = (
            [builder.load(builder.gep(first, [_SIZE(axis)])) for axis in range(kind.ndim)]
            for first in (self._field(array, _SHAPE), self._field(array, _STRIDES))
        )
        count = _SIZE(1)
        for length in shape:
            count = builder.mul(count, length)
        return [_NULL, _NULL, count, itemsize, self._field(array, _DATA), *shape, *strides]

    def _define_array_check(self) -> Any:
        kind = ir.FunctionType(_BIT, [_POINTER, _POINTER, _SIZE, *[_INT] * 4])
        function, outer = ir.Function(self.module, kind, "is_such_an_array"), self.builder
        value, ndarray, itemsize, letter, ndim, mask, flags = function.args
        self.builder = builder = ir.IRBuilder(function.append_basic_block())
        with builder.if_then(builder.not_(self._is_instance(value, ndarray))):
            builder.ret(_BIT(0))
        array = builder.bitcast(value, _ARRAY.as_pointer())
        dtype = self._field(array, _DESCRIPTION)
        fits = builder.icmp_unsigned("!=", self._field(dtype, _BYTE_ORDER), _BYTE(ord(_SWAPPED)))
        for found, wanted in (
            (self._field(dtype, _ITEMSIZE), itemsize),
            (builder.zext(self._field(dtype, _LETTER), _INT), letter),
            (self._field(array, _NDIM), ndim),
            (builder.and_(self._field(array, _FLAGS), mask), flags),
        ):
            fits = builder.and_(fits, builder.icmp_unsigned("==", found, wanted))
        builder.ret(fits)
        self.builder = outer
        return function

    def constant(self, value: Any) -> Any:
        return self._constants[self._classes.index(value)]

    def _item(self, items: Any, position: int) -> Any:
        return self.call("PyTuple_GetItem", _POINTER, items, _SIZE(position))

    def _field(self, record: Any, number: int) -> Any:
        return self.builder.load(self.builder.gep(record, [_INT(0), _INT(number)]))

    def _is_instance(self, value: Any, classes: Any) -> Any:
        found = self.call("PyObject_IsInstance", _INT, value, classes)
        return self.builder.icmp_signed(">", found, _INT(0))
