"""Shipped and cached code is used where it fits, and nowhere else."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from maxmargin._core.native import store
from maxmargin._core.native.processor import INSTRUCTION_SETS, Processor, processor

ROOT = Path(__file__).parents[3]
CALL = "_core.rows.copy_rows(f8_2C_frozen, i8_1C, f8_1C, f8_2C)"
PROBE = """
import sys, numpy as np
from maxmargin._core.rows import copy_rows, frozen
out = np.empty((1, 2))
copy_rows(frozen(np.array([[1.0, 2.0]])), np.array([0]), np.zeros(2), out)
assert out.sum() == 3
print(*copy_rows.origins.values(), "with Numba" * ("numba" in sys.modules))
"""
STORED, COMPILED = "stored", "compiled with Numba"
USUAL = [each for each in INSTRUCTION_SETS if each.is_usual]
fits = pytest.mark.skipif(processor().best not in USUAL, reason="no wheel suits this processor")


def python(folder, *arguments, **variables):
    env = {k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "PYTHONPATH")}
    env |= {"HOME": str(folder / "home"), "XDG_CACHE_HOME": str(folder / "home")} | variables
    command = [sys.executable, "-W", "error", *arguments]
    done = subprocess.run(command, cwd=folder, env=env, text=True, capture_output=True)
    assert not done.returncode, done.stderr
    return (done.stdout + done.stderr).strip()


def probe(folder, **variables):
    return python(folder, "-c", PROBE, **variables)


def report(folder, **variables):
    return python(folder, "-m", "maxmargin", "compile", **variables)


def copy_source(folder):
    """With two calls to compile, of which one is rare."""
    shutil.copytree(
        ROOT / "src/maxmargin", folder / "maxmargin", ignore=shutil.ignore_patterns("__pycache__")
    )
    listed = f"{CALL}\n# rare\nkernels.row_cache._compact(f4_2C, i8_1C, i8_1C, f4_2C)\n"
    (folder / "maxmargin/_core/native/signatures.txt").write_text(listed)
    return folder


def build(folder, extent, hook="build_wheel"):
    if not (folder / "src").exists():
        copy_source(folder / "src")
        shutil.copytree(ROOT / "build_support", folder / "build_support")
        for name in ("pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(ROOT / name, folder)
    code = f"import backend; print(backend.{hook}('dist'))"
    said = python(folder, "-c", code, PYTHONPATH="build_support", MAXMARGIN_COMPILE=extent)
    return folder / "dist" / said.splitlines()[0]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build(tmp_path_factory.mktemp("project"), "release")


@pytest.fixture
def installed(wheel, tmp_path):
    shutil.unpack_archive(wheel, tmp_path, "zip")
    return tmp_path


@pytest.fixture
def source(tmp_path):
    return copy_source(tmp_path)


def shipped(folder):
    return folder / "maxmargin/_core/native/shipped" / processor().best.name


def in_wheel(wheel):
    names = [Path(name) for name in zipfile.ZipFile(wheel).namelist() if name.endswith(".code")]
    return sorted(name.parent.name for name in names)


def change_source(folder):
    with (folder / "maxmargin/_core/simd.py").open("a") as file:
        file.write("# changed\n")


def forbid_writing(folder):
    """A file where each folder would go stops even the superuser."""
    for package in [path.parent for path in folder.rglob("__init__.py")]:
        (package / "__pycache__").touch()
    (folder / "home").touch()


def test_a_release_holds_every_call_for_each_usual_instruction_set(wheel):
    assert in_wheel(wheel) == sorted(2 * [each.name for each in USUAL])
    assert "py3-none-" in wheel.name
    assert not wheel.name.endswith("any.whl")


def test_a_build_from_source_holds_the_usual_calls_for_this_machine(tmp_path):
    assert in_wheel(build(tmp_path, "")) == [processor().best.name]
    assert build(tmp_path, "none").name.endswith("py3-none-any.whl")
    assert not list((tmp_path / "src").rglob("*.code"))


@pytest.mark.slow
def test_a_build_that_cannot_compile_still_installs_but_is_no_release(tmp_path):
    build(tmp_path, "none")
    (tmp_path / "src/maxmargin/_core/native/signatures.txt").write_text("_core.rows.absent()")
    assert build(tmp_path, "").name.endswith("py3-none-any.whl")
    with pytest.raises(AssertionError, match="Could not compile _core.rows.absent"):  # noqa: RUF043
        build(tmp_path, "release")


@fits
def test_shipped_code_needs_no_numba_and_no_writable_folder_in_many_processes(installed):
    forbid_writing(installed)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(probe, [installed] * 4)) == [STORED] * 4
    said = report(installed)
    assert f"shipped code for {processor().best.name} is in use. It has 2 of the 2" in said


@fits
def test_shipped_code_is_read_from_a_zipped_package(wheel, tmp_path):
    assert probe(tmp_path, PYTHONPATH=str(wheel)) == STORED


@fits
def test_stale_code_is_never_loaded(installed):
    change_source(installed)
    assert probe(installed) == COMPILED
    assert "is not used: it was built for another source" in report(installed)


@fits
def test_stale_code_under_a_fresh_label_is_never_loaded(installed):
    change_source(installed)
    code = "import json, maxmargin._core.native.store as s; print(json.dumps(s.REQUIREMENTS))"
    (shipped(installed) / store.LABEL).write_text(python(installed, "-c", code))
    assert probe(installed) == COMPILED


@fits
@pytest.mark.parametrize("damage", [lambda b: b[:-99], lambda b: b[:900] + b"?" * 9 + b[909:]])
def test_damaged_code_is_never_loaded(installed, damage):
    (file,) = shipped(installed).glob("copy_rows.*")
    file.write_bytes(damage(file.read_bytes()))
    assert probe(installed) == COMPILED
    assert "Another 1 are damaged" in report(installed)


@fits
@pytest.mark.parametrize(
    "name", ["platform", "layout of Python's objects", "major version of NumPy"]
)
@pytest.mark.slow
def test_code_for_another_platform_is_never_loaded(installed, name):
    prefix = f"from maxmargin._core.native import store; store.REQUIREMENTS[{name!r}] = 'other'"
    assert python(installed, "-c", prefix + PROBE) == COMPILED
    for label in installed.rglob(store.LABEL):
        label.write_text(json.dumps(json.loads(label.read_text()) | {name: "other"}))
    assert f"built for another {name}" in report(installed, NUMBA_CACHE_DIR=str(installed / "new"))


@pytest.mark.skipif(processor().best is not USUAL[0] or len(USUAL) < 2, reason="it needs AVX-512")
def test_a_processor_gets_the_best_code_that_it_can_run(installed):
    script = PROBE + "from maxmargin._core.simd import lanes; print(lanes(float))"
    avx2 = {"NUMBA_CPU_NAME": "haswell"}
    avx2["NUMBA_CPU_FEATURES"] = ",".join(f"+{name}" for name in USUAL[1].features)
    assert python(installed, "-c", script).split() == [STORED, "32"]
    assert python(installed, "-c", script, **avx2).split() == [STORED, "8"]
    assert "avx512 is not used: the processor lacks avx512bw" in report(installed, **avx2)
    shutil.rmtree(shipped(installed))
    assert python(installed, "-c", script).split() == [STORED, "8"]


@pytest.mark.skipif(len(USUAL) < 2, reason="this platform has one instruction set")
def test_code_for_another_processor_is_never_loaded(installed):
    assert probe(installed, NUMBA_CPU_NAME="generic") == COMPILED
    assert Processor("knl", "+avx512f,-avx512vl").best.vector_bytes == 64
    # Nor is it if its files are put in the place of the right ones.
    folders = [installed / "maxmargin/_core/native/shipped" / each.name for each in USUAL]
    one, other = (next(folder.glob("copy_rows.*")) for folder in folders)
    contents = one.read_bytes(), other.read_bytes()
    other.write_bytes(contents[0]), one.write_bytes(contents[1])
    assert probe(installed) == COMPILED


@fits
@pytest.mark.slow
def test_code_that_needs_a_missing_symbol_is_compiled_again(installed):
    code = (
        "from maxmargin._core.native import store; folder = store.folder_for(store.SHIPPED);"
        f"folder.write({CALL!r}, folder.read({CALL!r})._replace(needs=['no_such_function']))"
    )
    assert python(installed, "-c", code + PROBE) == COMPILED


@pytest.mark.slow
def test_the_cache_is_used_until_it_is_damaged_or_any_compiled_source_changes(source):
    with ThreadPoolExecutor(2) as pool:
        assert COMPILED in pool.map(probe, [source] * 2)
    assert probe(source) == STORED
    (entry,) = source.rglob("*.code")
    entry.write_bytes(entry.read_bytes()[:-100])
    assert probe(source) == COMPILED
    change_source(source)
    assert probe(source) == COMPILED


@pytest.mark.slow
def test_the_command_fills_the_cache(source):
    assert "no shipped code.\nCommon work needs 2 compiled functions.\nCompiling 2" in report(
        source
    )
    assert probe(source) == STORED
    assert "has 2 of them.\nCompiled code is ready" in report(source)


@pytest.mark.slow
def test_the_cache_of_a_zipped_package_sees_a_change(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("zipped")
    path = shutil.make_archive(folder / "package", "zip", source)
    assert [probe(folder, PYTHONPATH=path) for _ in range(2)] == [COMPILED, STORED]
    change_source(source)
    shutil.make_archive(folder / "package", "zip", source)
    assert probe(folder, PYTHONPATH=path) == COMPILED


def test_code_is_compiled_where_no_folder_is_writable(source):
    forbid_writing(source)
    assert probe(source) == COMPILED
    assert not list(source.rglob("*.code"))
    with pytest.raises(AssertionError, match="Set NUMBA_CACHE_DIR"):
        report(source)


def test_nothing_is_stored_without_the_source(tmp_path, monkeypatch):
    folder, code = store.Folder(tmp_path, "any"), store.Code(b"\n1", "entry", ["a", "b"])
    monkeypatch.setattr(store, "caches", lambda: [folder])
    assert store.keep(CALL, code) == folder
    assert folder.read(CALL) == code
    monkeypatch.setattr(store, "_sources", lambda folder: [])
    monkeypatch.setitem(store.REQUIREMENTS, "source", store._source_digest())
    assert not store.keep(CALL, code)
    folder.write(CALL, code)
    assert folder.read(CALL) is None
