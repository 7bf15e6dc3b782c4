"""From a Python function to an object file, through Numba. Only compilation imports this."""

import hashlib
import re
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba import types
from numba.core.registry import cpu_target
from numba.extending import is_jitted, typeof_impl

from maxmargin._core.jit import Deferred
from maxmargin._core.native.entry import entry_module
from maxmargin._core.native.processor import processor
from maxmargin._core.native.signatures import Array, Kind, Record, Signature
from maxmargin._core.native.store import Code

if not is_jitted(numba.njit(lambda: None)):
    raise ImportError("maxmargin's vector loops run only when compiled. Unset NUMBA_DISABLE_JIT.")


def _if_supported(**options: bool) -> dict[str, Any]:
    """Those of these undocumented options that Numba has. It refuses to compile with any other."""
    try:
        from numba.core.cpu import CPUTargetOptions
    except ImportError:
        return {}
    return {name: value for name, value in options.items() if hasattr(CPUTargetOptions, name)}


WRAPPED = _if_supported(_nrt=False) | {"error_model": "numpy", "no_cfunc_wrapper": True}
"""The options of a function that Python calls through Numba."""
HELPER = WRAPPED | _if_supported(no_cpython_wrapper=True)
INLINE = HELPER | {"forceinline": True}
_SCALARS = {"bool": types.boolean, "int": types.int64, "float": types.float64, "none": types.none}


@typeof_impl.register(Deferred)
def _type_of_deferred(value: Deferred, _: Any) -> Any:
    made, context = value.made, cpu_target.typing_context
    context.refresh()
    return context.resolve_value_type(made)


def numba_type(kind: Kind) -> Any:
    if isinstance(kind, Array):
        dtype = numba.from_dtype(np.dtype(kind.dtype))
        return types.Array(dtype, kind.ndim, kind.layout, readonly=not kind.is_writable)
    if isinstance(kind, Record):
        return types.BaseTuple.from_types([*map(numba_type, kind.fields)], kind.cls)
    return _SCALARS[kind]


def _result(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return tuple(map(_result, kind))
    return None if kind == types.none else np.dtype(types.unliteral(kind).name)


def _parameters(function: Any) -> list[str]:
    kinds = (str(argument.type) for argument in function.arguments)
    return ["ptr" if kind.endswith("*") else kind for kind in kinds]


def object_code(dispatcher: Any, signature: Signature) -> Code | None:
    """None if Numba's code is not of the form that `entry` expects."""
    kinds = tuple(map(numba_type, signature))
    dispatcher.compile(kinds)
    try:
        text, compiled = dispatcher.inspect_llvm(kinds), dispatcher.overloads[kinds]
        callee, result = compiled.fndesc.mangled_name, _result(compiled.signature.return_type)
    except AttributeError:
        return None
    # Numba lists the addresses of Python objects that it has built in, and their use is the risk.
    if len(re.findall("@numba.dynamic.globals", text)) > text.count("\n@numba.dynamic.globals"):
        return None
    name = f"maxmargin_{hashlib.sha256(text.encode()).hexdigest()[:32]}"
    module = binding.parse_assembly(text)
    entry = binding.parse_assembly(str(entry_module(name, callee, signature, result)))
    if _parameters(entry.get_function(callee)) != _parameters(module.get_function(callee)):
        return None
    entry.triple, entry.data_layout = module.triple, module.data_layout
    module.link_in(entry)
    needs = []
    for value in (*module.functions, *module.global_variables):
        if value.name.startswith("llvm.") or value.name == name:
            continue
        if value.is_declaration:
            needs.append(value.name)
        elif value.linkage.name != "private":
            value.linkage = "internal"
    return Code(processor().machine().emit_object(module), name, needs)
