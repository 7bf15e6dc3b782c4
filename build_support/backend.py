"""Hatchling's build backend, with a hook that puts compiled code into a wheel.

The environment variable MAXMARGIN_COMPILE says how much:

    usual     the usual calls, for this machine's instruction set (the default)
    all       every listed call, for this machine's instruction set
    release   every listed call, for all the usual instruction sets of this platform
    none      nothing: the wheel suits any platform, and compiles on demand

An editable installation compiles nothing, as its source is expected to change.
"""

import os
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling import build
from hatchling.build import *  # noqa: F403
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_EXTENTS = ("usual", "all", "release", "none")
_COMPILER = ["numba>=0.61", "numpy>=2.0", "scipy>=1.14", "threadpoolctl>=3.5"]


def _extent() -> str:
    if (extent := os.environ.get("MAXMARGIN_COMPILE") or "usual") not in _EXTENTS:
        raise SystemExit(f"MAXMARGIN_COMPILE is {extent!r}. Use one of: {', '.join(_EXTENTS)}.")
    return extent


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    return build.get_requires_for_build_wheel(config_settings) + _COMPILER * (_extent() != "none")


def _platform_tag() -> str:
    """The code takes only a few standard functions from the C library, by name."""
    tag = sysconfig.get_platform().replace("-", "_").replace(".", "_")
    return tag.replace("linux", "manylinux_2_17") if _extent() == "release" else tag


class CompileHook(BuildHookInterface):
    _folder: Path | None = None

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable" or _extent() == "none":
            return
        self._folder = Path(tempfile.mkdtemp())
        try:
            self._compile(self._folder)
        except Exception as error:
            if _extent() != "usual":
                raise
            self.app.display_warning(f"maxmargin will compile on demand instead: {error}")
            return
        build_data["force_include"][str(self._folder)] = "maxmargin/_core/native/shipped"
        build_data.update(pure_python=False, tag=f"py3-none-{_platform_tag()}")

    def _compile(self, folder: Path) -> None:
        sys.path.insert(0, str(Path(self.root, "src")))
        from maxmargin._core.native.build import listed_calls, ship
        from maxmargin._core.native.processor import INSTRUCTION_SETS, processor

        calls = listed_calls(with_rare=_extent() != "usual")
        usual = [each for each in INSTRUCTION_SETS if each.is_usual]
        for instructions in usual if _extent() == "release" else [processor().best]:
            self.app.display_info(f"Compiling {len(calls)} functions for {instructions.name}.")
            ship(folder, instructions, calls)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if self._folder:
            shutil.rmtree(self._folder)
