"""Working with other libraries: standing in for them, and converting models to and from theirs.

This is the only folder that may import scikit-learn's SVM classes.
"""

from typing import Any


def __getattr__(name: str) -> Any:
    """Pickles name the classes of the patch as attributes of this module, in every release."""
    from maxmargin.interop.originals import MODULES

    if name not in MODULES:
        raise AttributeError(f"module 'maxmargin.interop' has no attribute {name!r}")
    from maxmargin.interop.patched import patched_class

    return patched_class(name)
