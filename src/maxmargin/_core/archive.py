"""The container of model files and checkpoints: a zip of a JSON header and ``.npy`` arrays."""

import json
import math
import os
import zipfile
from typing import IO, Any

import numpy as np
import scipy.sparse as sp
from numpy.lib import format as npy
from numpy.typing import NDArray

from maxmargin._core.errors import InputError
from maxmargin._core.files import PathLike, replacing
from maxmargin._core.rows import normal_matrix

Header = dict[str, Any]
Arrays = dict[str, NDArray[Any]]
_HEADER = "header.json"


def write(path: PathLike, header: Header, arrays: Arrays) -> None:
    text = json.dumps(header, indent=1, allow_nan=False)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so equal models make equal files.
        archive.writestr(zipfile.ZipInfo(_HEADER), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, np.ascontiguousarray(array), (1, 0), allow_pickle=False)


def read(file: IO[bytes]) -> tuple[Header, Arrays]:
    """Allocates no more than a small multiple of the file's size, whatever the file claims."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    if file.read(2) != b"PK":
        other = "it is not a maxmargin model file, nor one of LIBSVM, LIBLINEAR or SVMlight"
        raise InputError("it is empty" if size == 0 else other)
    try:
        with zipfile.ZipFile(file) as archive:
            return _contents(archive, size)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # zipfile, json and NumPy raise many kinds on damaged bytes.
        raise InputError(f"the file is truncated or damaged ({error})") from error


def _contents(archive: zipfile.ZipFile, size: int) -> tuple[Header, Arrays]:
    members = archive.infolist()
    if _HEADER not in archive.namelist():
        raise InputError(f"it is not a maxmargin model file, or is damaged: {_HEADER} is missing")
    # Members may have been deflated by a zip tool, but not beyond all proportion.
    stored = all(member.compress_type == zipfile.ZIP_STORED for member in members)
    if sum(member.file_size for member in members) > (size if stored else 100 * size):
        raise InputError("the file is damaged: it claims more data than it holds")
    header = json.loads(archive.read(_HEADER))
    if not isinstance(header, dict):
        raise InputError("the file is damaged: its header is not a JSON object")
    arrays = {
        member.filename.removesuffix(".npy"): _array(archive, member)
        for member in members
        if member.filename.endswith(".npy")
    }
    return header, arrays


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(member) as stream:
        old = npy.read_magic(stream) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
        if dtype.hasobject:
            raise InputError(f"{member.filename} holds Python objects, which are never loaded")
        claimed = math.prod(shape) * max(dtype.itemsize, 1)
        if claimed != member.file_size - stream.tell():
            raise InputError(
                f"the file is damaged: {member.filename} claims {claimed} bytes, and holds "
                f"{member.file_size - stream.tell()}"
            )
    with archive.open(member) as stream:  # Reading to the end checks the CRC.
        array = npy.read_array(stream, allow_pickle=False)
    return np.ascontiguousarray(array, dtype.newbyteorder("="))


class Damaged(InputError):
    def __str__(self) -> str:
        return f"the file is damaged: {self.args[0]}"


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise Damaged(fault)


class Checked:
    """Hands out arrays of a stated type and shape, in which None is any length."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays

    def _shaped(self, name: str, kinds: str, shape: tuple[int | None, ...]) -> NDArray[Any]:
        array = self.arrays[name]
        fits = array.ndim == len(shape) and all(
            wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
        )
        require(array.dtype.kind in kinds, f"{name} has type {array.dtype}")
        require(fits, f"{name} has shape {array.shape}, which does not fit the rest")
        return array

    def floats(self, name: str, *shape: int | None, finite: bool = True) -> NDArray[Any]:
        array = self._shaped(name, "f", shape)
        require(not finite or np.isfinite(array).all(), f"{name} holds NaN or infinity")
        return array

    def integers(self, name: str, size: int | None, below: int = 2**63 - 1) -> NDArray[Any]:
        array = self._shaped(name, "iu", (size,))
        require(((array >= 0) & (array < below)).all(), f"{name} holds a number out of range")
        return array.astype(np.int64)

    def flags(self, name: str, *shape: int | None) -> NDArray[np.bool_]:
        return np.asarray(self._shaped(name, "b", shape).view(np.uint8) != 0)

    def labels(self, name: str, size: int | None, kinds: str = "biufUSMm") -> NDArray[Any]:
        return self._shaped(name, kinds, (size,))

    def matrix(self, name: str, rows: int, columns: int) -> Any:
        if name in self.arrays:
            return normal_matrix(self.floats(name, rows, columns))
        data = self.floats(f"{name}.data", None)
        indices = self.integers(f"{name}.indices", len(data), columns)
        indptr = self.integers(f"{name}.indptr", rows + 1)
        ordered = indptr[0] == 0 and indptr[-1] == len(data) and (np.diff(indptr) >= 0).all()
        require(ordered, f"{name}.indptr does not divide its data into rows")
        index = np.int32 if max(len(data), columns) < 2**31 else np.int64
        parts = (data, indices.astype(index), indptr.astype(index))
        return normal_matrix(sp.csr_array(parts, shape=(rows, columns)))

    def classes(self, header: Header) -> NDArray[Any]:
        classes = self.labels("classes", None)
        require(len(classes) > 1, "it has fewer than two classes")
        return classes.astype(object) if header["classes_are_objects"] else classes


def encode_matrix(name: str, matrix: Any) -> Arrays:
    if not sp.issparse(matrix):
        return {name: matrix}
    return {f"{name}.{part}": getattr(matrix, part) for part in ("data", "indices", "indptr")}


def encode_classes(classes: NDArray[Any], header: Header, arrays: Arrays) -> None:
    header["classes_are_objects"] = boxed = classes.dtype.kind in "OT"
    arrays["classes"] = np.array(classes.tolist()) if boxed else classes
