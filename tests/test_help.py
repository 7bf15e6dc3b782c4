"""Every public name explains itself: a complete numpydoc docstring, and an example that runs."""

import doctest
import enum
import inspect
import pickle
import re

import matplotlib
import pytest
from matplotlib import pyplot
from numpydoc.docscrape import NumpyDocString

import maxmargin


def public_objects(module, names, prefix=""):
    for name in names:
        found = getattr(module, name)
        is_shared = prefix == "liblinearutil." and name in maxmargin.svmutil.__all__
        if is_shared or isinstance(found, enum.Enum):  # Each is described where it belongs.
            continue
        if not inspect.ismodule(found):
            yield prefix + name, found
        elif name != "svm":  # It has the same objects again.
            yield from public_objects(found, found.__all__, f"{name}.")


def own_methods(name, found):
    """Those that we wrote, and not scikit-learn."""
    for cls in found.__mro__ if inspect.isclass(found) else ():
        if cls.__module__.startswith("maxmargin"):
            for key, member in vars(cls).items():
                member = getattr(member, "fn", member)  # under scikit-learn's `available_if`
                if key[0] != "_" and inspect.isfunction(member) and "request" not in key:
                    yield f"{name}.{key}", member


PUBLIC = dict(public_objects(maxmargin, [*maxmargin.__all__, "plot"]))
METHODS = dict(reversed([each for pair in PUBLIC.items() for each in own_methods(*pair)]))
each_public = pytest.mark.parametrize("name", PUBLIC)


def described(section):
    """Each name's type and description. `X, y : ...` describes two."""
    return {name: entry for entry in section for name in entry.name.split(", ")}


@pytest.mark.parametrize("name", PUBLIC | METHODS)
def test_every_parameter_is_described_with_its_default(name):
    found = (PUBLIC | METHODS)[name]
    doc = NumpyDocString(inspect.cleandoc(found.__doc__ or ""))
    assert doc["Summary"]
    if name == "Structure" or isinstance(found, enum.EnumType):  # They have no constructor.
        return
    arguments = {k: v for k, v in inspect.signature(found).parameters.items() if k != "self"}
    entries = described(doc["Parameters"] or doc["Attributes"] * (name.endswith("Generalization")))
    assert set(entries) == set(arguments)
    for key, argument in arguments.items():
        assert entries[key].type, key
        assert entries[key].desc, key
        if argument.default is not argument.empty and doc["Parameters"]:
            stated = re.search(r"default=(.+)", entries[key].type)
            assert stated, key
            assert eval(stated[1]) == argument.default, key
            if entries[key].type.startswith("{"):  # The API page takes the first for the default.
                assert re.fullmatch(rf"{{{stated[1]}.*}}, default=.*", entries[key].type), key
    if not inspect.isclass(found) and inspect.signature(found).return_annotation is not None:
        assert doc["Returns"]


@each_public
def test_the_example_runs_and_its_estimators_have_only_documented_attributes(
    name, tmp_path, monkeypatch
):
    found = PUBLIC[name]
    doc = NumpyDocString(inspect.cleandoc(found.__doc__))
    test = doctest.DocTestParser().get_doctest("\n".join(doc["Examples"]), {}, name, None, 0)
    assert test.examples
    monkeypatch.chdir(tmp_path)
    matplotlib.use("Agg")
    runner = doctest.DocTestRunner(False, False, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    failed = runner.run(test, clear_globs=False).failed
    pyplot.close("all")
    assert not failed
    if hasattr(found, "fit"):
        models = [value for value in test.globs.values() if isinstance(value, found)]
        fitted = {key for model in models for key in vars(model) if re.fullmatch(r"[^_].*_", key)}
        assert fitted, "The example should keep a fitted estimator in a variable."
        assert fitted <= set(described(doc["Attributes"]))


@each_public
def test_the_source_can_be_read(name):
    found = PUBLIC[name]
    assert re.search(rf"(?m)^(class|def) {found.__name__}\b", inspect.getsource(found))


@each_public
def test_a_pickle_names_it_by_its_public_path(name):
    home, _, own = f"maxmargin.{name}".rpartition(".")
    assert pickle.dumps(PUBLIC[name], 0).startswith(f"c{home}\n{own}\n".encode())
    assert pickle.loads(pickle.dumps(PUBLIC[name])) is PUBLIC[name]
