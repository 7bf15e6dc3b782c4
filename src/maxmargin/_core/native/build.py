"""Compiling ahead of time, in several processes: for a wheel, or for the cache.

`signatures.txt` lists the calls to compile. The line `RARE` divides the usual ones from the others.
"""

import gc
import json
import os
import signal
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import resources
from itertools import groupby
from pathlib import Path
from queue import Empty, SimpleQueue
from subprocess import PIPE, Popen
from typing import Any

from maxmargin._core.native import store
from maxmargin._core.native.processor import InstructionSet
from maxmargin._core.native.signatures import parsed
from maxmargin._core.threads import thread_count

RARE = "# rare"
_MOST_PROCESSES = 8  # Each takes some 500 MB.


def listed_calls(*, with_rare: bool = True) -> list[str]:
    text = (resources.files("maxmargin._core.native") / "signatures.txt").read_text()
    usual, _, rare = text.partition(RARE)
    return [line for line in (usual + rare * with_rare).splitlines() if line]


def ship(root: Path, instructions: InstructionSet, calls: Sequence[str]) -> None:
    """Write code for any processor with these instructions. This one need not have them."""
    features = ",".join(f"+{name}" for name in sorted(instructions.features))
    variables = {"NUMBA_CPU_NAME": instructions.cpu, "NUMBA_CPU_FEATURES": features}
    # Without SVML, the code needs no library of Intel's. A user's settings must not slow it.
    variables |= {"NUMBA_DISABLE_INTEL_SVML": "1", "NUMBA_OPT": "3", "NUMBA_BOUNDSCHECK": "0"}
    folder = store.folder_for(instructions, root)
    compile_into(folder, calls, variables)
    Path(str(folder.path), store.LABEL).write_text(json.dumps(store.REQUIREMENTS, indent=2))


def compile_into(
    folder: store.Folder,
    calls: Sequence[str],
    variables: dict[str, str] | None = None,
) -> None:
    """`variables` join the environment of the processes."""
    batches: SimpleQueue[list[str]] = SimpleQueue()
    groups = [list(own) for _, own in groupby(sorted(calls, key=_batch), _batch)]
    for group in sorted(groups, key=lambda own: not own[0].startswith("svm.solver")):  # the longest
        batches.put(group)
    command = [sys.executable, "-P", "-m", __name__, str(folder.path), folder.target]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    environment |= variables or {}

    def work(_: int) -> None:
        child: Any = Popen(command, stdin=PIPE, stdout=PIPE, env=environment, text=True)
        with child, suppress(Empty):
            while batch := batches.get_nowait():
                for call in batch:
                    print(call, file=child.stdin, flush=True)
                    if not child.stdout.readline():
                        raise ChildProcessError(f"Could not compile {call.partition('(')[0]}.")

    count = max(min(thread_count(None), _MOST_PROCESSES, len(groups)), 1)
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(work, range(count)))


def _batch(call: str) -> str:
    """The functions of a folder share helpers, which a process compiles only once."""
    return call.partition("(")[0].rsplit(".", 2)[0]


def _serve(folder: store.Folder) -> None:
    if not folder.target.endswith(f" {store.VECTOR_BYTES}"):
        raise SystemExit("Build from a source folder, which holds no shipped code.")
    for line in sys.stdin:
        function, signature = parsed(line)
        if (code := function.compile(signature)) is None:
            raise SystemExit("This version of Numba has another calling convention.")
        folder.write(line.strip(), code)
        print(flush=True)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The parent reports a Ctrl-C.
    gc.set_threshold(500_000)  # Numba's objects live long.
    _serve(store.Folder(Path(sys.argv[1]), sys.argv[2]))
