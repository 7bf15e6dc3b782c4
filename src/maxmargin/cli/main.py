"""The entry point: parse the arguments, run a command, and turn bad input into one message."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from maxmargin._core.errors import InputError
from maxmargin.cli.arguments import parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    try:
        import_module(f"maxmargin.cli.{options.command}").run(options)
        sys.stdout.flush()
    except InputError as error:
        return _fail(str(error))
    except BrokenPipeError:  # The reader has had enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except MemoryError:
        return _fail("Out of memory. Use fewer rows, or lower --cache-size.")
    except KeyboardInterrupt:
        return _fail("Interrupted.", 130)
    return 0


def _fail(message: str, status: int = 1) -> int:
    print(f"maxmargin: {message}", file=sys.stderr)
    return status
