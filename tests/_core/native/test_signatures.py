import subprocess
import sys
from pathlib import Path

import pytest

from maxmargin._core.native.build import RARE, listed_calls
from maxmargin._core.native.signatures import parsed


def test_every_listed_call_fits_a_function_of_the_source():
    for call in listed_calls():
        compiled, kinds = parsed(call)
        assert compiled.function.__code__.co_argcount == len(kinds), "Run `make signatures`."


@pytest.mark.slow
def test_all_common_work_is_listed_for_shipping(tmp_path):
    command = [sys.executable, "-m", "tests.common_work", tmp_path / "calls"]
    subprocess.run(command, cwd=Path(__file__).parents[3], check=True)
    usual, rare = (set(part.split("\n")) for part in (tmp_path / "calls").read_text().split(RARE))
    assert len(usual) > 100
    assert not usual - {"", *listed_calls(with_rare=False)}, "Run `make signatures`."
    assert not rare - {"", *listed_calls()}, "Run `make signatures`."
