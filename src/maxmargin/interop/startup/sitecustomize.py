"""Patches scikit-learn as Python starts. `maxmargin run` puts this folder on PYTHONPATH."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec


def _start() -> None:
    folder = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    # The script may start the Python of another environment, which is to stay as it is.
    package = find_spec("maxmargin")
    if package and package.origin and folder.startswith(os.path.dirname(package.origin) + os.sep):
        import_module("maxmargin").patch_sklearn()
    # This file hides the installation's own, if there is one.
    this = sys.modules.pop("sitecustomize")
    if find_spec("sitecustomize"):
        import_module("sitecustomize")
    sys.modules.setdefault("sitecustomize", this)


_start()
