"""Turns an object file into a built-in function of Python, with llvmlite's linker."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import binding

from maxmargin._core.native.processor import processor
from maxmargin._core.native.signatures import Signature, classes_in
from maxmargin._core.native.store import Code

_FASTCALL = 0x80


class _Method(ctypes.Structure):
    """CPython's `PyMethodDef`."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.POINTER(_Method), ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


def _kept_for_ever(value: Any) -> Any:
    """Another thread may still run the code while the interpreter shuts down."""
    ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))(value)
    return value


@cache
def _linker() -> Any:
    empty = binding.parse_assembly("")
    return _kept_for_ever(binding.create_mcjit_compiler(empty, processor().machine()))


@cache
def _address(machine_code: bytes, entry: str) -> int:
    linker = _linker()
    linker.add_object_file(binding.ObjectFileRef.from_data(_kept_for_ever(machine_code)))
    linker.finalize_object()
    return int(linker.get_function_address(entry))


def loaded(code: Code, name: str, signature: Signature) -> Callable[..., Any] | None:
    """It returns `NotImplemented` for arguments of another signature.

    There is none if the process lacks a symbol, at which the linker would abort.
    """
    _linker()  # Until there is one, LLVM does not search the process.
    if not all(map(binding.address_of_symbol, code.needs)):
        return None
    if not (address := _address(code.machine_code, code.entry)):
        return None
    method = _kept_for_ever(_Method(name.encode(), address, _FASTCALL))
    function: Callable[..., Any] = _new_function(method, tuple(classes_in(signature)), None)
    return function
