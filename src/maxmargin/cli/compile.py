"""maxmargin compile"""

import os
import time
from argparse import Namespace
from pathlib import Path

from maxmargin._core.errors import InputError
from maxmargin._core.native import store
from maxmargin._core.native.build import compile_into, listed_calls
from maxmargin._core.native.processor import INSTRUCTION_SETS, processor
from maxmargin.cli.messages import say


def run(options: Namespace) -> None:
    """Say which code is in use, and compile the common functions that it lacks."""
    start, calls = time.perf_counter(), listed_calls()
    say(
        f"The processor is {processor().cpu}, and its best instruction set {processor().best.name}."
    )
    missing = _not_shipped(calls)
    for folder in store.caches():
        if cached := {call for call in missing if folder.read(call)}:
            say(f"The cache in {folder.path} has {len(cached)} of them.")
            missing = [call for call in missing if call not in cached]
    if missing:
        folder = _writable_cache()
        say(f"Compiling {len(missing)} of them into {folder.path}. That can take a few minutes.")
        compile_into(folder, missing)
    say(f"Compiled code is ready, after {time.perf_counter() - start:.0f} s.")


def _not_shipped(calls: list[str]) -> list[str]:
    present = [each for each in INSTRUCTION_SETS if store.folder_for(each).path.is_dir()]
    for each in present:
        if each != store.SHIPPED:
            reason = store.objection_to(each) or "there is better"
            say(f"The shipped code for {each.name} is not used: {reason}.")
    if not present:
        say("This installation has no shipped code.")
    if not store.SHIPPED:
        say(f"Common work needs {len(calls)} compiled functions.")
        return calls
    folder = store.folder_for(store.SHIPPED)
    missing = [call for call in calls if not folder.read(call)]
    say(
        f"The shipped code for {store.SHIPPED.name} is in use. It has "
        f"{len(calls) - len(missing)} of the {len(calls)} functions that common work needs."
    )
    if damaged := sum(folder.file(call).is_file() for call in missing):
        say(f"Another {damaged} are damaged. To restore them, install maxmargin again.")
    return missing


def _writable_cache() -> store.Folder:
    if not store.REQUIREMENTS["source"]:
        raise InputError("No code can be cached, as maxmargin is installed without its .py files.")
    for folder in store.caches():
        try:
            Path(str(folder.path)).mkdir(parents=True, exist_ok=True)
        except OSError:
            continue
        if os.access(str(folder.path), os.W_OK):
            return folder
    raise InputError("No folder for the cache is writable. Set NUMBA_CACHE_DIR to one that is.")
