import subprocess
import sys
from pathlib import Path

from maxmargin._core.native.build import RARE, listed_calls


def test_all_common_work_is_listed_for_shipping(tmp_path):
    command = [sys.executable, "-m", "tests.common_work", tmp_path / "calls"]
    subprocess.run(command, cwd=Path(__file__).parents[3], check=True)
    usual, rare = (set(part.split("\n")) for part in (tmp_path / "calls").read_text().split(RARE))
    assert len(usual) > 100
    assert not usual - {"", *listed_calls(with_rare=False)}, "Run `make signatures`."
    assert not rare - {"", *listed_calls()}, "Run `make signatures`."
