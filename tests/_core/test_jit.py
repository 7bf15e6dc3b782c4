import ast
import os
import re
import shutil
import subprocess
import sys
from collections import namedtuple
from functools import cache
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import caching, codegen

import maxmargin
from maxmargin._core import jit as compiler
from maxmargin._core import rows, simd
from maxmargin._core.jit import is_stamped, jit
from tests._core.private_names import OWNERS

PACKAGE = Path(maxmargin.__file__).parent

PROBE = """
import numpy as np
from maxmargin._core.rows import copy_rows
out = np.empty((1, 2))
copy_rows(np.array([[1.0, 2.0]]), np.array([0]), np.zeros(2), out)
print(out.sum(), len(copy_rows.stats.cache_hits))
"""


@pytest.fixture
def install(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "maxmargin", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def probe(install, **variables):
    env = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-W", "error", "-c", PROBE]
    return subprocess.check_output(command, cwd=install, env=env, text=True).split()


def test_the_cache_is_used_until_it_is_damaged_or_any_compiled_source_changes(install):
    assert probe(install) == ["3.0", "0"]
    assert probe(install) == ["3.0", "1"]
    (entry,) = install.rglob("*.nbc")
    entry.write_bytes(entry.read_bytes()[:-100])
    assert probe(install) == ["3.0", "0"]
    with (install / "maxmargin/_core/simd.py").open("a") as file:
        file.write("# changed\n")
    assert probe(install) == ["3.0", "0"]


def test_the_cache_of_a_zipped_package_sees_a_change(install, tmp_path_factory):
    folder = tmp_path_factory.mktemp("zipped")
    variables = {"PYTHONPATH": str(folder / "package.zip"), "XDG_CACHE_HOME": str(folder)}
    shutil.make_archive(folder / "package", "zip", install)
    assert probe(folder, HOME=str(folder), **variables) == ["3.0", "0"]
    assert list(folder.rglob("*.nbc"))
    with (install / "maxmargin/_core/simd.py").open("a") as file:
        file.write("# changed\n")
    shutil.make_archive(folder / "package", "zip", install)
    assert probe(folder, HOME=str(folder), **variables) == ["3.0", "0"]


def test_code_runs_where_no_folder_is_writable(install):
    # A file where each folder would go stops even the superuser.
    for package in [path.parent for path in install.rglob("__init__.py")]:
        (package / "__pycache__").touch()
    (install / "home").touch()
    home = str(install / "home")
    assert probe(install, HOME=home, XDG_CACHE_HOME=home) == ["3.0", "0"]
    assert not list(install.rglob("*.nbc"))


def test_layouts_and_flags_of_the_input_compile_nothing_new():
    X = np.random.default_rng(0).normal(size=(40, 6))
    y = np.arange(40) % 2
    maxmargin.SVC().fit(X, y).predict(X)
    before = len(rows.copy_rows.signatures)
    for variant in np.asfortranarray(X), X[:, ::2], rows.frozen(X), X.astype(int), X.astype(">f8"):
        maxmargin.SVC().fit(variant, y).predict(variant)
    assert len(rows.copy_rows.signatures) == before


EVERY_FACILITY = """
import sys
from tests._core.private_names import hide
hide(*sys.argv[1:])

import numpy as np
import maxmargin
from maxmargin._core.jit import jit
from maxmargin._core.memory import claim, prefetch, task_queue
from maxmargin._core.outputs import row
from maxmargin._core.simd import as_matrix, lanes, load, store
from maxmargin._core.threads import single_threaded_blas
from maxmargin.kernels.functions import IDENTITY
from maxmargin.kernels.tiles import term

@jit
def triple(formula, queue, x):
    prefetch(x, 0)
    store(x, 0, term(formula, 3, load(x, 0)))
    return row(as_matrix(x, 4, 2), claim(queue) + 1)[1]

with single_threaded_blas():
    value = triple(IDENTITY, task_queue(), np.arange(64.0))
print(value, lanes(float), len(triple.stats.cache_hits))
"""


def run_without(names, folder):
    script = folder / "script.py"
    script.write_text(EVERY_FACILITY)
    paths = os.pathsep.join([str(PACKAGE.parent), str(Path(__file__).parents[2])])
    env = os.environ | {"NUMBA_CACHE_DIR": str(folder), "PYTHONPATH": paths}
    command = [sys.executable, "-W", "error", script, *names]
    value, lanes, hits = subprocess.check_output(command, env=env).split()
    assert (float(value), int(lanes)) == (9.0, simd.lanes(float))
    return int(hits)


def test_compiled_code_runs_without_any_private_name(tmp_path):
    assert run_without(OWNERS, tmp_path) == 0
    assert not list(tmp_path.rglob("*.nb?"))


def test_cached_code_loads_where_numba_insists_on_its_allocator(tmp_path):
    assert [run_without(["_nrt"], tmp_path) for _ in range(2)] == [0, 1]


def first(pair):
    return pair[0]


def hits_of_a_new_dispatcher(pair=(3, 4)):
    compiled = jit(first)
    assert compiled(pair) == 3
    return len(compiled.stats.cache_hits)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    numba.config.reload_config()
    yield tmp_path
    monkeypatch.undo()
    numba.config.reload_config()


@pytest.mark.parametrize("change", ["missing", "other arguments"])
@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (caching, "FunctionCache"),
        (caching.Cache, "cache_path"),
        (caching.CompileResultCacheImpl, "check_cachable"),
        (caching.CompileResultCacheImpl, "reduce"),
        (caching.CompileResultCacheImpl, "rebuild"),
        (codegen.CPUCodegen, "magic_tuple"),
    ],
)
def test_a_change_in_numbas_cache_is_only_a_miss(owner, name, change, empty_cache, monkeypatch):
    assert [hits_of_a_new_dispatcher() for _ in range(2)] == [0, 1]
    if change == "missing":
        monkeypatch.delattr(owner, name)
    else:
        monkeypatch.setattr(owner, name, lambda: None)
    for entry in empty_cache.rglob("*.nbc") if name in ("check_cachable", "reduce") else []:
        entry.unlink()
    assert [hits_of_a_new_dispatcher() for _ in range(2)] == [0, 0]
    assert not list(empty_cache.rglob("*.nbi")), "Numba's own cache can hold stale code"


def test_nothing_is_cached_without_the_source(empty_cache, monkeypatch):
    monkeypatch.setattr(compiler, "_sources", lambda folder: [])
    monkeypatch.setattr(compiler, "_source_stamp", compiler._source_stamp.__wrapped__)
    assert [hits_of_a_new_dispatcher() for _ in range(2)] == [0, 0]


def test_the_dispatcher_may_call_the_cache_in_new_ways(empty_cache):
    disk_cache = jit(first)._cache
    assert disk_cache.load_overload("a", "new", signature=True) is None
    disk_cache.save_overload("another")
    disk_cache.enable()


Left, Right = namedtuple("Pair", "a b"), namedtuple("Pair", "b a")


def test_two_named_tuples_with_one_name_do_not_share_code(empty_cache):
    assert [hits_of_a_new_dispatcher(pair(3, 4)) for pair in (Left, Right)] == [0, 0]


@cache
def sources():
    """The text of each of the package's modules, by its name."""
    return {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path.read_text("utf-8")
        for path in PACKAGE.rglob("*.py")
    }


@pytest.mark.parametrize(
    ("pattern", "home"),
    [
        (r"FunctionCache|\._impl\b|dispatcher\._cache|cache_path|_overload\b|magic_tuple", "jit"),
        (r"\b_nrt\b|no_c\w+_wrapper|CPUTargetOptions|instance_class|numba\.core\.\w", "jit"),
        (r"CPU_FEATURES|ENABLE_AVX|get_host_cpu_features", "simd"),
        (r"cgutils|_getvalue|from numba\.core import (?!event\n)", "memory"),
        (r"_real_set_num_threads|lib_controllers", "threads"),
        (r"populate_array|make_array|numba\.np|_cache_file|context\.(cast|get_constant)", None),
    ],
)
def test_each_private_name_occurs_in_one_file(pattern, home):
    users = [module for module, text in sources().items() if re.search(pattern, text)]
    assert users == ([f"maxmargin._core.{home}"] if home else [])


COMPILERS = {"jit", "inline", "helper", "jitable", "method", "overload", "intrinsic"}


@cache
def statements(module):
    return ast.parse(sources()[module]).body


@cache
def definitions(module):
    """For each global name: the dotted path from which it is imported, or its statement."""
    found = {}
    for statement in statements(module):
        if isinstance(statement, ast.ImportFrom):
            found |= {a.asname or a.name: f"{statement.module}.{a.name}" for a in statement.names}
        elif isinstance(statement, ast.FunctionDef | ast.ClassDef):
            found[statement.name] = statement
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
            found |= {name.id: statement for name in names if isinstance(name.ctx, ast.Store)}
    return found


def definition_of(module, name, attribute=None):
    """The module and the statement behind ``name`` or ``name.attribute``, if they are ours."""
    found = definitions(module).get(name) if module in sources() else None
    if not isinstance(found, str):
        return found and (module, found)
    if found in sources():
        return definition_of(found, attribute)
    return definition_of(*found.rsplit(".", 1), attribute)


def decorators(statement):
    nodes = getattr(statement, "decorator_list", [])
    return {ast.unparse(getattr(node, "func", node)).rpartition(".")[2] for node in nodes}


def compiled_statements():
    """The compiled functions, and the named tuples with a method that `@method` can choose."""
    everything = [(module, item) for module in sources() for item in statements(module)]
    stubs = {item.name for _, item in everything if "method" in decorators(item)}
    for module, item in everything:
        used = decorators(item) & COMPILERS
        if any(definitions(module).get(name) != "typing.overload" for name in used):
            yield module, item
        for node in (node for node in ast.walk(item) if isinstance(node, ast.ClassDef)):
            methods = {getattr(member, "name", None) for member in node.body}
            if methods & stubs and is_named_tuple(module, node):
                yield module, node


def is_named_tuple(module, node):
    bases = [ast.unparse(base) for base in getattr(node, "bases", [])]
    parents = filter(None, (definition_of(module, base) for base in bases))
    return "NamedTuple" in bases or any(is_named_tuple(*parent) for parent in parents)


def names_read(statement):
    """As (name, attribute). Annotations count, since they name the tuples that are passed in."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Name):
            yield node.id, None
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            yield node.value.id, node.attr


def test_the_stamp_covers_every_file_that_reaches_the_compiler():
    pending, reached = list(compiled_statements()), set()
    while pending:
        module, statement = item = pending.pop()
        if item not in reached and module != "maxmargin._core.jit":
            reached.add(item)
            pending += filter(None, (definition_of(module, *n) for n in names_read(statement)))
    assert {"maxmargin.kernels.functions", "maxmargin._core.simd"} <= {name for name, _ in reached}
    missed = [
        f"{module}, line {statement.lineno}"
        for module, statement in reached
        if not is_stamped(sources()[module].encode())
    ]
    assert not missed, "Move these into compiled files, or name `_core.jit` in their docstrings."
