"""The kinds of arguments for which `_core.jit` compiles a function, and their spelling as text."""

import ast
import pkgutil
from typing import Any, NamedTuple, TypeAlias

import numpy as np

SCALARS: dict[str, tuple[type, ...]] = {
    "bool": (bool, np.bool_),
    "int": (int, np.integer),
    "float": (float, np.floating),
    "none": (type(None),),
}
"""The first that fits counts. Every integer is passed in 64 bits, and so is every float."""
_PACKAGE = "maxmargin."


class Array(NamedTuple):
    dtype: str
    """As in ``f8`` or ``b1``."""
    ndim: int
    layout: str
    """C, F, or A for any other."""
    is_writable: bool


class Record(NamedTuple):
    """A tuple, named or not."""

    cls: type
    fields: tuple[Any, ...]


Kind: TypeAlias = str | Array | Record
Signature: TypeAlias = tuple[Kind, ...]


def kind_of(value: Any) -> Kind:
    if isinstance(value, tuple):
        return Record(type(value), tuple(map(kind_of, value)))
    if isinstance(value, np.ndarray):
        dtype, flags = value.dtype, value.flags
        if dtype.kind in "biuf" and dtype.isnative:
            layout = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
            return Array(dtype.str[1:], value.ndim, layout, flags.writeable)
    for name, classes in SCALARS.items():
        if isinstance(value, classes):
            return name
    raise TypeError(f"Compiled code cannot take {value!r}.")


def classes_in(signature: Signature) -> list[Any]:
    """The objects that the entry of compiled code refers to, in the order that it expects."""
    found: list[Any] = [NotImplemented, RuntimeError, np.ndarray, *SCALARS.values()]
    pending = list(signature)
    for kind in pending:
        if isinstance(kind, Record):
            found += [kind.cls] * (kind.cls not in found)
            pending += kind.fields
    return found


def spelt(owner: Any, kinds: Signature) -> str:
    """A call of a function or a class, such as ``_core.rows.Csr(f8_1C, i4_1C, i8_1C_frozen)``."""
    name = f"{owner.__module__}.{owner.__qualname__}".removeprefix(_PACKAGE)
    return f"{'tuple' if owner is tuple else name}({', '.join(map(_spelt_kind, kinds))})"


def _spelt_kind(kind: Kind) -> str:
    if isinstance(kind, Array):
        return f"{kind.dtype}_{kind.ndim}{kind.layout}{'' if kind.is_writable else '_frozen'}"
    return spelt(*kind) if isinstance(kind, Record) else kind


def parsed(text: str) -> tuple[Any, Signature]:
    """The inverse of `spelt`. It imports the modules that the text names."""
    owner, kinds = _parsed_kind(ast.parse(text, mode="eval").body)
    return owner, kinds


def _parsed_kind(node: ast.expr) -> Any:
    if isinstance(node, ast.Call):
        name = ast.unparse(node.func)
        owner = tuple if name == "tuple" else pkgutil.resolve_name(_PACKAGE + name)
        return Record(owner, tuple(map(_parsed_kind, node.args)))
    if (name := ast.unparse(node)) in SCALARS:
        return name
    dtype, shape, *frozen = name.split("_")
    return Array(dtype, int(shape[:-1]), shape[-1], not frozen)
