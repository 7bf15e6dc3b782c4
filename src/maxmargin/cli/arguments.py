"""The flags of every command. It imports nothing heavy, so that --help is quick."""

import argparse
from typing import Any

from maxmargin import __version__
from maxmargin.cli.old.flags import COMMANDS

MODELS: tuple[str, ...] = ("svc", "nusvc", "svr", "nusvr", "oneclass")
MODELS += ("linearsvc", "linearsvr", "logistic", "linearclassifier")
MODELS += ("structured", "sequence", "multilabel", "rank", "tsvc")
_ALIASES = {
    "logisticregression": "logistic",
    "linear": "linearclassifier",
    "multiclass": "structured",
    "transductive": "tsvc",
    "transductivesvc": "tsvc",
    "tsvm": "tsvc",
}
_SCHEDULES = ("constant", "inverse_time", "bold_driver", "on_plateau")
_QID = "a table's queries or sequences (default: the column named qid)"
_KERNELS = ("linear", "poly", "rbf", "sigmoid", "laplacian", "chi2")


def parser() -> argparse.ArgumentParser:
    # An abbreviation that works today could be ambiguous after the next flag is added.
    top = argparse.ArgumentParser(
        prog="maxmargin", description="Fast support vector machines.", allow_abbrev=False
    )
    top.add_argument("--version", action="version", version=f"maxmargin {__version__}")
    commands = top.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    command("demo", "Train on bundled pictures of digits, and show the result.")
    _train(command("train", "Train a model on sparse text, a table, an .npz or Parquet."))
    _predict(command("predict", "Write one prediction for each row; scores go to standard error."))
    _tune(command("tune", "Scale, search for C and gamma by cross-validation, and save the best."))
    _report(command("report", "Write one HTML page on how well a model does, and why."))
    command("compile", "Fill the cache of compiled code, as for a container image.")
    _convert(command("convert", "Write a model or a data file in another format."))
    shims = command("shims", "Write executables under the old tools' names into a folder.")
    shims.add_argument("folder", metavar="DIR")
    for name, old in COMMANDS.items():  # Only for the list: they read their own flags.
        command(name, old.summary)
    return top


def _train(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add(
        "--model",
        choices=MODELS,
        type=_machine,
        help="default: svc; svr for a table of measured labels",
    )
    add("--scale", action="store_true", help="scale the features, here and in every prediction")
    add("-C", type=float, help="the cost of an error; inf is the hard margin (default: 1)")
    add("--nu", type=float, help="for nusvc, nusvr and oneclass (default: 0.5)")
    add("--gamma", type=_gamma, help="a number, scale or auto (default: scale)")
    _training(command)
    add("--qid", metavar="COLUMN", help=_QID)

    add = command.add_argument_group("linear models").add_argument
    switch: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
    add(
        "--loss",
        type=_word,
        help="hinge, squared_hinge; epsilon_insensitive, squared_epsilon_insensitive; "
        "weston_watkins, crammer_singer, softmax",
    )
    add("--penalty", choices=("l2", "l1"), help="default: l2")
    add("--l1-ratio", type=float, help="of logistic's elastic net (default: 0)")
    add("--fit-intercept", **switch, help="default: yes")
    add("--penalize-intercept", **switch, help="default: yes for linearsvc and linearsvr")
    add("--intercept-scaling", type=float, help="a penalised intercept's feature (default: 1)")

    add = command.add_argument_group("linearclassifier").add_argument
    add("--reg", type=float, help="the weight of the penalty (default: 0.0001)")
    add("--delta", type=float, help="the margin (default: 1)")
    add(
        "--solver",
        type=_word,
        choices=("auto", "sgd", "frank_wolfe", "cutting_plane"),
        help="auto is exact (default); the last two are for the structured models",
    )
    add("--learning-rate", type=float, metavar="RATE", help="the first (default: from the data)")
    add("--schedule", type=_word, choices=_SCHEDULES, help="default: inverse_time")
    add("--batch-size", type=int, metavar="ROWS", help="0 is all (default: 32)")
    add("--max-epochs", type=int, metavar="N", help="default: 500")
    add("--patience", type=int, metavar="N", help="epochs without gain before a stop (default: 20)")
    add("--eval-set", metavar="DATA", help="held-out rows, to score each epoch on")
    add("--early-stopping", action="store_true", default=None, help="stop by their loss")

    add = command.add_argument_group("structured, sequence and multilabel").add_argument
    add("--costs", metavar="FILE", help="of structured: a matrix of true class × predicted class")
    add("--rescaling", choices=("margin", "slack"), help="default: margin")
    add("--transitions", **switch, help="of sequence (default: yes)")
    add("--interactions", choices=("auto", "full", "tree", "none"), help="of multilabel")

    add = command.add_argument_group("rank and tsvc").add_argument
    add("--normalize", action="store_true", default=None, help="count every query alike")
    add("--unlabeled", metavar="DATA", help="more rows without labels")
    add("--C-unlabeled", type=float, metavar="C", help="their cost (default: C)")
    add("--positive-fraction", type=float, metavar="SHARE", help="default: as among the labelled")


def _training(command: argparse.ArgumentParser) -> None:
    """What `train` and `tune` share."""
    add = command.add_argument
    add("data", metavar="DATA", help="the training file, or - for standard input")
    add("-o", "--output", metavar="MODEL", required=True, help="the model file to write")
    add("--epsilon", type=float, help="the half-width of the tube (default: 0.1; for linearsvr, 0)")
    add("--kernel", choices=_KERNELS, help="default: rbf")
    add("--degree", type=int, help="of the poly kernel (default: 3)")
    add("--coef0", type=float, help="of the poly and sigmoid kernels (default: 0)")
    add("--class-weight", type=_weights, metavar="WEIGHTS", help="balanced, or as in 1=5,2=0.5")
    add(
        "--multi-class",
        type=_word,
        choices=("ovo", "ovr", "weston_watkins", "crammer_singer"),
        help="default: ovo; for linearsvc, ovr",
    )
    add("--probability", action="store_true", default=None, help="also fit probabilities")
    add("--random-state", type=int, metavar="SEED", help="of folds and minibatches (default: 0)")
    add("--tol", type=float, help="the stopping tolerance (default: 0.001; linear: 0.0001)")
    add("--max-iter", type=int, metavar="STEPS", help="stop a subproblem after this many steps")
    add("--max-time", type=float, metavar="SECONDS", help="stop after this long")
    add("--cache-size", type=float, metavar="MB", help="for kernel rows (default: 200)")
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler; local starts one on this machine")
    add("--checkpoint", metavar="FILE", help="keep the progress here, and resume from it")
    add("-v", "--verbose", action="store_true", help="show progress even without a terminal")
    _shared(command)
    _tables(command, learns=True)


def _predict(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("model", metavar="MODEL", help="the model file")
    add("data", metavar="DATA", help="the rows, with or without labels; - is standard input")
    add("-o", "--output", metavar="FILE", help="default: standard output")
    add("--probability", action="store_true", help="follow each class with all probabilities")
    _shared(command)
    _tables(command, learns=False)
    add("--qid", metavar="COLUMN", help=_QID)


def _tune(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--model", choices=("svc", "svr"), type=_machine, help="default: by the labels")
    add("--Cs", type=_grid, metavar="GRID", help="as in 1,10,100; or LOW:HIGH:COUNT; or a count")
    add("--gammas", type=_grid, metavar="GRID", help="the same (default: 8 that suit the data)")
    add("--folds", type=int, default=5, metavar="N", help="default: 5")
    add("--scoring", metavar="NAME", help="one of scikit-learn's (default: accuracy, or r2)")
    add("--no-scale", dest="scale", action="store_false", help="take the features as they are")
    _training(command)
    command.set_defaults(C=None, eval_set=None, unlabeled=None)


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
    models = ("native", "libsvm", "liblinear", "svmlight", "svmrank", "svmstruct")
    add(
        "--to",
        choices=(*models, "csv", "tsv", "npz", "parquet"),
        help="default: by the extension of OUT",
    )
    _tables(command, learns=True)


def _tables(command: argparse.ArgumentParser, *, learns: bool) -> None:
    add = command.add_argument_group(
        "tables", "A column is its name, or its number from 1."
    ).add_argument
    add("--label", metavar="COLUMN", help="default: one named label, class or target, or the last")
    if learns:
        several: dict[str, Any] = {"action": "append", "default": [], "metavar": "COLUMN"}
        add("--ignore", **several, help="leave it out; may be repeated")
        add("--categorical", **several, help="take its cells as text; may be repeated")
    add("--separator", type=_separator, help="one character, tab or space (default: from the file)")
    add("--decimal", choices=(".", ","), metavar="MARK", help=". or , (default: from the file)")
    add("--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns")


def _separator(text: str) -> str:
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)


def _shared(command: argparse.ArgumentParser) -> None:
    command.add_argument("-j", "--n-jobs", type=int, metavar="N", help="threads (default: all)")
    command.add_argument("-q", "--quiet", action="store_true", help="only warnings and errors")


def _machine(text: str) -> str:
    name = _word(text).replace("_", "")
    return "linearsvc" if name == "linearsvm" else _ALIASES.get(name, name.removesuffix("svm"))


def _word(text: str) -> str:
    return text.lower().replace("-", "_")


def _gamma(text: str) -> float | str:
    try:
        return text if text in ("scale", "auto") else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, scale or auto") from None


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


def _weights(text: str) -> Any:
    if text == "balanced":
        return text
    try:
        pairs = (item.split("=") for item in text.split(","))
        return {label.strip(): float(weight) for label, weight in pairs}
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not balanced, nor like 1=5,2=0.5") from None
