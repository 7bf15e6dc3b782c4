"""The entry point: parse the arguments, run a command, and turn bad input into one message."""

import errno
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from maxmargin._core.errors import InputError
from maxmargin._core.lazy import lazy_module
from maxmargin.cli.arguments import parser
from maxmargin.cli.old import flags

_owns_process = False


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        if words[:1] == ["run"]:
            return _run_script(words)
        _run(words)
        sys.stdout.flush()
    except InputError as error:
        return _fail(str(error))
    except BrokenPipeError:  # The reader has had enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):  # Our own files have a name.
            error.filename = error.filename or "standard output"
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except MemoryError:
        return _fail("Out of memory. Use fewer rows, or lower --cache-size.")
    except KeyboardInterrupt as interrupt:
        return _fail(f"Interrupted. {interrupt}".rstrip(), 130)
    return 0


def console() -> int:
    """As a process of its own. The objects that imports make all live to the end, and searching
    them for garbage would take much of a small job's time."""
    global _owns_process
    _owns_process = True
    gc.set_threshold(500_000)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Labels may be outside the locale's alphabet.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return main()
    finally:
        gc.freeze()


def _run(words: list[str]) -> None:
    if not words or words[0] not in flags.COMMANDS:
        command = next((word for word in words if not word.startswith("-")), "")
        options = parser(only=command).parse_args(words)
        _command(options.command).run(options)
    elif flags.wants_help(words[1:]):
        print(flags.usage(words[0]))
    elif len(words) == 1:
        raise InputError(flags.usage(words[0]))
    else:
        parsed = flags.parse(words[0], words[1:])
        _command(f"old.{flags.COMMANDS[words[0]].module}").run(parsed)


def _run_script(words: list[str]) -> int:
    """What follows the script's name is the script's, so argparse does not see it."""
    from maxmargin.cli.run import run

    parser(only="run").parse_args(words[: 3 if words[1:2] in (["-m"], ["--"]) else 2])
    return run(words[1:], replace_process=_owns_process)


def _command(name: str) -> Any:
    """Its module. SciPy fetches every attribute of NumPy, and so would import these large parts."""
    numpy = vars(import_module("numpy"))
    for part in ("f2py", "testing") if _owns_process else ():
        numpy.setdefault(part, lazy_module(f"numpy.{part}"))
    return import_module(f"maxmargin.cli.{name}")


def _fail(message: str, status: int = 1) -> int:
    print(f"maxmargin: {message}", file=sys.stderr)
    return status
