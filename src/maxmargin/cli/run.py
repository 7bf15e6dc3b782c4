"""maxmargin run

The script runs in a new Python, and so exactly as `python` runs it. That Python, and any that the
script starts, finds `interop/startup/sitecustomize.py` on its path, and so starts patched.
"""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

from maxmargin.interop.patching import STARTUP


def run(words: list[str], *, replace_process: bool) -> int:
    """`words` are Python's arguments. Returns the exit status."""
    folders = [STARTUP, *filter(None, [os.environ.get("PYTHONPATH")])]
    if (parent := str(Path(__file__).parents[2])) == sys.path[0]:  # as with `python -m maxmargin`
        folders.append(parent)
    line, variables = (
        [sys.executable, *words],
        os.environ | {"PYTHONPATH": os.pathsep.join(folders)},
    )
    if replace_process and os.name == "posix":
        os.execve(sys.executable, line, variables)
    with subprocess.Popen(line, env=variables) as process:
        while process.poll() is None:
            with contextlib.suppress(KeyboardInterrupt):  # The script gets it too, and decides.
                process.wait()
    return process.returncode
