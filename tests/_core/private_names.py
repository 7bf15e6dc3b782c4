"""The private names of Numba and threadpoolctl that the package uses or once used, and a way to
take them from it. Numba itself keeps them, as it would after renaming them."""

import inspect
import pkgutil
import sys
from types import ModuleType

import numba
import numba.extending

OWNERS = {
    "fndesc": "numba.core.compiler.CompileResult",
    "_nrt": "numba.core.cpu.CPUTargetOptions",
    "no_cpython_wrapper": "numba.core.cpu.CPUTargetOptions",
    "CPU_FEATURES": "numba.core.config",
    "ENABLE_AVX": "numba.core.config",
    "DISABLE_JIT": "numba.core.config",
    "get_host_cpu_features": "numba.core.codegen",
    "populate_array": "numba.np.arrayobj",
    "make_array": "numba.core.base.BaseContext",
    "get_constant": "numba.core.base.BaseContext",
    "cast": "numba.core.base.BaseContext",
    "instance_class": "numba.core.types.BaseNamedTuple",
    "_real_set_num_threads": "threadpoolctl.OpenBLASController",
}


def _is_asked_by_the_package():
    return sys._getframe(2).f_globals["__name__"].startswith("maxmargin")


class _Hidden:
    def __init__(self, name, original):
        self.name, self.original = name, original

    def __get__(self, instance, owner):
        if _is_asked_by_the_package():
            raise AttributeError(self.name)
        if self.name in getattr(instance, "__dict__", ()):
            return vars(instance)[self.name]
        is_method = hasattr(self.original, "__get__")
        return self.original.__get__(instance, owner) if is_method else self.original

    def __set__(self, instance, value):
        vars(instance)[self.name] = value


def _refusing(decorator, option):
    def decorate(*arguments, **options):
        if _is_asked_by_the_package() and option in {*options, *options.get("jit_options", ())}:
            raise KeyError(f"Unrecognized options: {option}")
        return decorator(*arguments, **options)

    return decorate


def hide(*names):
    """For the rest of the process. Call it before the package is imported."""
    for name in names:
        owner = pkgutil.resolve_name(OWNERS[name])
        if isinstance(owner, ModuleType):
            owner.__class__ = type("Module", (type(owner),), {})
            owner = type(owner)
        setattr(owner, name, _Hidden(name, inspect.getattr_static(owner, name, None)))
        if OWNERS[name].endswith("Options"):
            numba.njit = _refusing(numba.njit, name)
            numba.extending.overload = _refusing(numba.extending.overload, name)
