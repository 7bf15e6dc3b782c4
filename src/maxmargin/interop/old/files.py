"""Reading a model file for the old tools' Python modules."""

import os

from maxmargin._core.errors import InputError
from maxmargin._core.files import PathLike
from maxmargin._core.fit import Fit
from maxmargin.io.models import format_of, read_source
from maxmargin.io.streams import open_source


def read_old_model(path: PathLike, tool: str) -> tuple[Fit, dict[str, str]] | None:
    """The model, and the values in the first lines of its header. Scripts test for the None with
    which the originals answer a missing file."""
    if not os.path.exists(path):
        print(f"can't open model file {os.fspath(path)}")
        return None
    with open_source(path) as source:
        if format_of(source) != tool:
            raise InputError(
                f"{source.name} is not a {tool.upper()} model. maxmargin.load reads every format."
            )
        lines = [line.split() for line in source.first_lines() if line.strip()][:8]
        return read_source(source), {words[0]: words[-1] for words in lines}
