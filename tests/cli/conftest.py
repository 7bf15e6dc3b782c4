import functools

import pytest
from sklearn.datasets import dump_svmlight_file

from maxmargin.cli.arguments import parser
from maxmargin.cli.main import main
from tests.oracles import blobs

_PARSER = functools.cache(parser)


@pytest.fixture(autouse=True)
def one_parser(monkeypatch):
    """Building it takes longer than most of these commands."""
    monkeypatch.setattr("maxmargin.cli.main.parser", _PARSER)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder; returns its status, output and messages."""
    monkeypatch.chdir(tmp_path)
    return lambda line: (main(line.split()), *capsys.readouterr())


@pytest.fixture
def run(command):
    """As `command`, in a folder that has the file "train"."""
    dump_svmlight_file(*blobs(150, classes=3), "train", zero_based=False)
    return command
