"""The flags of every command. It imports nothing heavy, so that --help is quick."""

import argparse
from typing import Any

from maxmargin import __version__
from maxmargin.cli.old.flags import COMMANDS

_QID = "a table's queries or sequences (default: the column named qid)"
_SEVERAL: dict[str, Any] = {"action": "append", "default": [], "metavar": "COLUMN"}


def parser(only: str | None = None) -> argparse.ArgumentParser:
    """With `only`, just that command gets its flags. Those of `train` take a while to load."""
    # An abbreviation that works today could be ambiguous after the next flag is added.
    top = argparse.ArgumentParser(
        prog="maxmargin", description="Fast support vector machines.", allow_abbrev=False
    )
    top.add_argument("--version", action="version", version=f"maxmargin {__version__}")
    commands = top.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, add_flags: Any = None) -> None:
        own = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if add_flags and only in (None, name):
            add_flags(own)

    command("demo", "Train on bundled pictures of digits, and show the result.")
    command("train", "Train a model on sparse text, a table, a workbook or an .npz.", _train)
    command("predict", "Write one prediction for each row; scores go to standard error.", _predict)
    command("tune", "Scale, search for C and gamma by cross-validation, and save the best.", _tune)
    command("report", "Write one HTML page on how well a model does, and why.", _report)
    command("run", "Run a Python script with our estimators in place of scikit-learn's.", _run)
    command("compile", "Say which compiled code is in use, and compile what it lacks.")
    command("convert", "Write a model or a data file in another format.", _convert)
    command("shims", "Write executables under the old tools' names into a folder.", _shims)
    for name, old in COMMANDS.items():  # Only for the list: they read their own flags.
        command(name, old.summary)
    return top


def _train(command: argparse.ArgumentParser) -> None:
    help = "in place of --label: give it for each of several targets of svr or nusvr"
    command.add_argument("--target", **_SEVERAL, help=help)
    _training(command, default="svc; svr for a table of measured labels", searched=())
    command.add_argument(
        "--scale", action="store_true", help="scale the features, here and in every prediction"
    )


def _tune(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("the search").add_argument
    add("--Cs", type=_grid, metavar="GRID", help="as in 1,10,100; or LOW:HIGH:COUNT; or a count")
    add("--gammas", type=_grid, metavar="GRID", help="the same (default: 8 that suit the data)")
    add("--epsilons", type=_grid, metavar="GRID", help="the same, for svr (default: no search)")
    add("--folds", type=int, default=5, metavar="N", help="default: 5")
    add("--scoring", metavar="NAME", help="one of scikit-learn's (default: accuracy, or r2)")
    add("--no-scale", dest="scale", action="store_false", help="take the features as they are")
    _training(command, default="by the labels", searched=("C", "gamma"))
    command.set_defaults(C=None, eval_set=None, unlabeled=None, costs=None, target=())


def _training(command: argparse.ArgumentParser, default: str, searched: tuple[str, ...]) -> None:
    """What `train` and `tune` share. A parameter that is `searched` for has no flag."""
    from maxmargin.cli.model_flags import add_model_flags

    command.usage = "%(prog)s DATA -o MODEL [options]"
    add = command.add_argument
    add("data", metavar="DATA", help="the training file, or - for standard input")
    add("-o", "--output", metavar="MODEL", required=True, help="the model file to write")
    add_model_flags(command, default, searched)
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler; local starts one on this machine")
    add("-v", "--verbose", action="store_true", help="show progress even without a terminal")
    _shared(command)
    _tables(command, learns=True)


def _predict(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("model", metavar="MODEL", help="the model file")
    add("data", metavar="DATA", help="the rows, with or without labels; - is standard input")
    add("-o", "--output", metavar="FILE", help="default: standard output")
    add("--probability", action="store_true", help="follow each class with all probabilities")
    add("--scores", action="store_true", help="write CSV with a header and the decision values")
    add("--keep", **_SEVERAL, help="the same, and copy this column of DATA; may be repeated")
    add("--threshold", type=float, metavar="T", help="predict the second class above this score")
    _shared(command)
    _tables(command, learns=False)
    add("--qid", metavar="COLUMN", help=_QID)


def _report(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("model", metavar="MODEL", help="the model file")
    add("data", metavar="DATA", help="labelled rows; the training rows also give bounds")
    add("-o", "--output", metavar="FILE", required=True, help="the page to write")
    add("--qid", metavar="COLUMN", help=_QID)
    _shared(command)
    _tables(command, learns=False)


def _convert(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("input", metavar="IN", help="a model or data; - is standard input")
    add("output", metavar="OUT")
    models = ("native", "libsvm", "liblinear", "svmlight", "svmrank", "svmstruct", "onnx")
    tables = ("csv", "tsv", "npz", "parquet")
    add("--to", choices=models + tables, help="default: by the extension of OUT")
    _tables(command, learns=True, infers=False)


def _run(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    command.usage = "%(prog)s [-m] SCRIPT [ARGS]"
    add("-m", action="store_true", help="SCRIPT names a module, as with python -m")
    add("script", metavar="SCRIPT", help="the file to run")
    add("rest", metavar="ARGS", nargs=argparse.REMAINDER, help="its arguments").required = False


def _shims(command: argparse.ArgumentParser) -> None:
    command.add_argument("folder", metavar="DIR")


def _tables(command: argparse.ArgumentParser, *, learns: bool, infers: bool = True) -> None:
    group = command.add_argument_group("tables", "A column is its name, or its number from 1.")
    add = group.add_argument
    add("--label", metavar="COLUMN", help="default: one named label, class or target, or the last")
    if learns:
        add("--ignore", **_SEVERAL, help="leave it out; may be repeated, as may the next three")
        add("--categorical", **_SEVERAL, help="take each different cell as a category")
        add("--text", **_SEVERAL, help="take its cells as sentences, and use their words' tf-idf")
        add("--numeric", **_SEVERAL, help="take it as numbers, though it looks like an identifier")
        help = "look for dates, identifiers, codes and sentences (default: yes, but not in convert)"
        add("--infer", action=argparse.BooleanOptionalAction, default=infers, help=help)
    order: dict[str, Any] = {"dest": "day_first", "default": None}
    one = group.add_mutually_exclusive_group().add_argument
    one("--day-first", **order, action="store_true", help="01/02/2024 is in February, if in doubt")
    one("--month-first", **order, action="store_false", help="it is in January")
    add("--sheet", help="a workbook's, by name or number (default: the first with a table)")
    add("--separator", type=_separator, help="one character, tab or space (default: from the file)")
    add("--decimal", choices=(".", ","), metavar="MARK", help=". or , (default: from the file)")
    add("--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns")


def _separator(text: str) -> str:
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)


def _shared(command: argparse.ArgumentParser) -> None:
    command.add_argument("-j", "--n-jobs", type=int, metavar="N", help="threads (default: all)")
    command.add_argument("-q", "--quiet", action="store_true", help="only warnings and errors")


def _grid(text: str) -> Any:
    try:
        if text.isdecimal():
            return int(text)
        if ":" not in text:
            return [float(value) for value in text.split(",") if value.strip()]
        low, high, count = map(float, text.split(":"))
        if 0 < low < high and count.is_integer() and 1 < count <= 1000:
            steps = range(int(count))
            return [float(f"{low * (high / low) ** (k / (count - 1)):.6g}") for k in steps]
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not like 1,10,100 or 0.01:100:5, nor a count")
