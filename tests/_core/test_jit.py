import ast
import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import maxmargin
from maxmargin._core import rows, simd
from maxmargin._core.native.store import is_stamped
from tests._core.private_names import OWNERS

PACKAGE = Path(maxmargin.__file__).parent


def test_layouts_and_flags_of_the_input_compile_nothing_new():
    X = np.random.default_rng(0).normal(size=(40, 6))
    y = np.arange(40) % 2
    maxmargin.SVC().fit(X, y).predict(X)
    before = len(rows.copy_rows.origins)
    for variant in np.asfortranarray(X), X[:, ::2], rows.frozen(X), X.astype(int), X.astype(">f8"):
        maxmargin.SVC().fit(variant, y).predict(variant)
    assert len(rows.copy_rows.origins) == before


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
print(value, lanes(float))
"""


def test_compiled_code_runs_without_any_private_name(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(EVERY_FACILITY)
    paths = os.pathsep.join([str(PACKAGE.parent), str(Path(__file__).parents[2])])
    command = [sys.executable, "-W", "error", script, *OWNERS]
    value, lanes = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": paths}).split()
    assert (float(value), int(lanes)) == (9.0, simd.lanes(float))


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
        (r"\b_nrt\b|no_c\w+_wrapper|CPUTargetOptions|cpu_target|fndesc", "native.compiler"),
        (r"instance_class", "jit"),
        (r"cgutils|_getvalue", "memory"),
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
