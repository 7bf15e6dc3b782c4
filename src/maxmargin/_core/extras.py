"""Importing a module of ours that needs optional packages."""

from importlib import import_module
from typing import Any

from maxmargin._core.errors import InputError


def import_extra(module: str, extra: str, user: str) -> Any:
    """`user` is what a message says needs the package."""
    try:
        return import_module(f"maxmargin.{module}")
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        raise InputError(
            f"{user} needs {package}, of the extra {extra}: pip install {package}"
        ) from error
