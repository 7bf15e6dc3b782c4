import errno
import io
import os
import sys

import pytest

from maxmargin._core.files import replacing
from maxmargin.cli.main import main


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "model"
    path.write_text("old")

    def write():
        with replacing(path) as file:
            file.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write()
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_replacing_keeps_a_link_and_the_mode(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o600)
    link.symlink_to(target)
    with replacing(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert target.read_text() == "new"
    assert target.stat().st_mode & 0o777 == 0o600


def test_an_error_names_the_path_that_the_user_gave(tmp_path):
    with (
        pytest.raises(FileNotFoundError, match="absent/model'"),
        replacing(tmp_path / "absent/model"),
    ):
        pass


def test_a_full_disk_names_the_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model'"), replacing(tmp_path / "model"):
        pass
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("target", ["libsvm", "csv", "npz", "parquet", "-"])
def test_a_command_names_the_output_that_is_full(target, tmp_path, monkeypatch, capsys):
    (path := tmp_path / "data").write_text("1 1:1\n-1 2:1\n")
    if target == "-":
        with io.TextIOWrapper(open("/dev/full", "wb", 0), write_through=True) as full:
            monkeypatch.setattr(sys, "stdout", full)
            assert main(["convert", str(path), "-"]) == 1
    else:
        assert main(["convert", str(path), "/dev/full", "--to", target]) == 1
    name = "standard output" if target == "-" else "/dev/full"
    assert f"{name}: No space left" in capsys.readouterr().err
