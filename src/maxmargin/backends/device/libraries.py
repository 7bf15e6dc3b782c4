"""What the Array API standard leaves to each library: finding a GPU, its free memory, copies to the
host, and the precision of its matrix products."""

import os
import sys
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import array_api_compat
import numpy as np
from numpy.typing import NDArray

from maxmargin._core.errors import InputError

_PROBE = 256  # the order of a matrix that is large enough for tensor cores
_TO_HOST: dict[str, Any] = {} if np.__version__.startswith("2.0.") else {"device": "cpu"}


@dataclass(frozen=True)
class Device:
    """A library's namespace, and one of its devices. Every transfer is `upload` or `download`."""

    xp: Any
    place: Any

    @property
    def is_cuda(self) -> bool:
        return False

    def upload(self, values: Any, dtype: Any = None) -> Any:
        # PyTorch takes no negative strides, and a device on the CPU would share the memory.
        return self.xp.asarray(np.array(values, dtype, order="C"), device=self.place)

    def download(self, array: Any) -> NDArray[Any]:
        return self._to_host(array)

    def _to_host(self, array: Any) -> NDArray[Any]:
        return np.array(np.from_dlpack(array, **_TO_HOST))

    def plain(self, array: Any) -> Any:
        """A user's array, as one that the standard's functions take."""
        return array

    def free_bytes(self) -> int:
        """The standard cannot tell, so this much is assumed."""
        return 2**28

    def require_float64(self) -> None:
        try:
            self.xp.zeros(1, dtype=self.xp.float64, device=self.place)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"The device {self.place} has no float64, which the certificate needs. "
                "Copy X to the host."
            ) from error

    def has_true_float32(self) -> bool:
        """Whether a float32 matrix product uses all 24 bits of its factors. Under TF32 it uses 11.

        Libraries choose their routines by shape, so their settings count as well as a trial.
        """
        if self.allows_tf32():
            return False
        xp, options = self.xp, {"dtype": self.xp.float32, "device": self.place}
        values = xp.full((_PROBE, _PROBE), 1 + 2.0**-23, **options)
        product = xp.matmul(values, xp.eye(_PROBE, **options))
        return bool(product.dtype == xp.float32 and self.download(xp.all(product == values)))

    def allows_tf32(self) -> bool:
        return False


class _PyTorch(Device):
    title = "PyTorch"

    @staticmethod
    def current_gpu(torch: Any) -> Any:
        if not torch.cuda.is_available():
            raise RuntimeError("" if torch.version.cuda else "it was built without CUDA")
        return torch.zeros(1, device="cuda")

    @property
    def is_cuda(self) -> bool:
        return bool(self.place.type == "cuda")

    def _to_host(self, array: Any) -> NDArray[Any]:
        array = array.float() if array.dtype == sys.modules["torch"].bfloat16 else array
        return np.asarray(array.to("cpu", copy=True).numpy())

    def plain(self, array: Any) -> Any:
        if array.layout != sys.modules["torch"].strided:
            raise _sparse_error("to_dense()")
        return array.detach()

    def free_bytes(self) -> int:
        if not self.is_cuda:
            return super().free_bytes()
        cuda, place = sys.modules["torch"].cuda, self.place
        cached = cuda.memory_reserved(place) - cuda.memory_allocated(place)
        return int(cuda.mem_get_info(place)[0] + cached)

    def allows_tf32(self) -> bool:
        if not self.is_cuda:
            return False
        products = sys.modules["torch"].backends.cuda.matmul
        if hasattr(products, "fp32_precision"):  # Once it is set, reading the older flag raises.
            return bool(products.fp32_precision == "tf32")
        return bool(products.allow_tf32)


class _CuPy(Device):
    title = "CuPy"

    @staticmethod
    def current_gpu(cupy: Any) -> Any:
        if not cupy.cuda.runtime.getDeviceCount():  # Without a driver, it raises a RuntimeError.
            raise RuntimeError
        return cupy.zeros(1)

    @property
    def is_cuda(self) -> bool:
        return True

    def _to_host(self, array: Any) -> NDArray[Any]:
        return np.asarray(array.get())

    def plain(self, array: Any) -> Any:
        if self.place.id != (current := sys.modules["cupy"].cuda.runtime.getDevice()):
            raise InputError(
                f"The array lies on GPU {self.place.id}, and CuPy's current device is {current}. "
                "Work within `with X.device:`."
            )
        return array

    def free_bytes(self) -> int:
        pool = sys.modules["cupy"].get_default_memory_pool()
        free, limit = self.place.mem_info[0] + pool.free_bytes(), pool.get_limit()
        return int(min(free, limit - pool.used_bytes()) if limit else free)

    def allows_tf32(self) -> bool:
        return os.environ.get("CUPY_TF32", "0") != "0"


_LIBRARIES: dict[str, type[_CuPy | _PyTorch]] = {"cupy": _CuPy, "torch": _PyTorch}


def device_of(array: Any) -> Device:
    if type(array).__module__.startswith("cupyx."):
        raise _sparse_error("toarray()")
    xp, place = array_api_compat.array_namespace(array), array_api_compat.device(array)
    if array_api_compat.is_torch_array(array):
        return _PyTorch(xp, place)
    return (_CuPy if array_api_compat.is_cupy_array(array) else Device)(xp, place)


def cuda() -> Device:
    """The current GPU of a library that has one. One that is already imported goes first."""
    faults = []
    for name in sorted(_LIBRARIES, key=lambda name: not sys.modules.get(name)):
        library = _LIBRARIES[name]
        try:
            return device_of(library.current_gpu(import_module(name)))
        except (ImportError, OSError) as error:
            if not (isinstance(error, ModuleNotFoundError) and error.name == name):
                faults.append(f"{library.title} cannot be imported{_reason(error)}")
        except RuntimeError as error:
            faults.append(f"{library.title} finds none{_reason(error)}")
    if faults:
        raise InputError(f"The device 'cuda' needs a GPU, and {', and '.join(faults)}.")
    raise InputError("The device 'cuda' needs CuPy or PyTorch, and neither is installed.")


def _reason(error: BaseException) -> str:
    """One line. CuPy wraps the cause of a failed import in a page of advice."""
    line = str(error.__cause__ or error).strip().partition("\n")[0]
    return f" ({line})" * bool(line)


def _sparse_error(method: str) -> InputError:
    return InputError(
        f"The Array API has no sparse arrays, so one on a device cannot be read. Pass X.{method}, "
        "or a SciPy matrix."
    )
