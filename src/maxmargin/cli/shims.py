"""maxmargin shims"""

import os
import shlex
import sys
from argparse import Namespace
from pathlib import Path

from maxmargin._core.errors import InputError
from maxmargin._core.files import replacing
from maxmargin.cli.old.flags import COMMANDS

_MARK = "Written by maxmargin shims."


def run(options: Namespace) -> None:
    folder, is_windows = Path(options.folder), os.name == "nt"
    paths = {name: folder / (name + ".cmd" * is_windows) for name in COMMANDS}
    for path in paths.values():
        is_shim = path.is_file() and _MARK.encode() in path.read_bytes()[:200]
        if os.path.lexists(path) and not is_shim:
            raise InputError(
                f"{path} exists, and is not a shim. Remove it, or give another folder."
            )
    folder.mkdir(parents=True, exist_ok=True)
    for name, path in paths.items():
        # -P keeps files of the current folder from standing in for modules.
        if is_windows:
            script = f'@rem {_MARK}\r\n@"{sys.executable}" -P -m maxmargin {name} %*\r\n'
        else:
            python = shlex.quote(sys.executable)
            script = f'#!/bin/sh\n# {_MARK}\nexec {python} -P -m maxmargin {name} "$@"\n'
        with replacing(path) as file:
            file.write(os.fsencode(script))
        path.chmod(0o755)
    print(f"Wrote {', '.join(COMMANDS)}. Put {folder} early on your PATH.", file=sys.stderr)
