"""The old commands' flags. It imports nothing heavy, so that --help is quick.

They do not follow the conventions that argparse reads: a value may start with a dash, and -w runs
into its label.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from maxmargin._core.errors import InputError


class Flag(NamedTuple):
    kind: Any
    """A type; the allowed values; `bool` for a flag without a value; `tuple` for two numbers."""
    default: Any
    help: str


class Command(NamedTuple):
    module: str
    """That of this folder whose `run` takes its `Arguments`."""
    summary: str
    files: str
    flags: dict[str, Flag]


class Arguments(NamedTuple):
    command: str
    values: dict[str, Any]
    """By letter, with the defaults."""
    files: list[str]


_SWITCH = (0, 1)
_QUIET = Flag(bool, False, "print nothing but warnings")
_WEIGHT = Flag(dict, {}, "-wLABEL WEIGHT multiplies the C of that class")
_FOLDS = Flag(int, None, "cross-validate with this many folds, and write no model")
_PREDICT = {"b": Flag(_SWITCH, 0, "write probabilities too"), "q": _QUIET}
_TWO, _THREE = "DATA [MODEL]", "DATA MODEL OUTPUT"
_UNUSED = "tunes only the original solver; no effect"
_LIGHT_KERNEL = {
    "t": Flag(range(4), 0, "kernel: 0 linear, 1 (s a.b + r)^d, 2 RBF, 3 tanh(s a.b + r)"),
    "d": Flag(int, 3, "the degree"),
    "g": Flag(float, 1.0, "gamma of the RBF kernel"),
    "s": Flag(float, 1.0, "s of kernels 1 and 3"),
    "r": Flag(float, 1.0, "r of kernels 1 and 3"),
}
_SILENT = "0 prints nothing but warnings"
_STRUCT = {
    "c": Flag(float, None, "C, for the mean loss of an example; required"),
    "e": Flag(float, 0.1, "the objective ends within C times this of its least"),
    "p": Flag((1,), 1, "the norm of the slacks"),
    "o": Flag((2,), 2, "2 is margin rescaling"),
    "t": Flag((0,), 0, "the kernel is linear"),
    "v": Flag(int, 1, _SILENT),
    **dict.fromkeys("wkfbhnqm#ydgsr", Flag(float, None, _UNUSED)),
    "u": Flag(str, None, _UNUSED),
}

COMMANDS = {
    "svm-train": Command("svm_train", "Train as LIBSVM does.", _TWO, {
        "s": Flag(range(5), 0, "0 C-SVC, 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR"),
        "t": Flag(range(5), 2, "kernel: 0 linear, 1 polynomial, 2 RBF, 3 sigmoid, 4 precomputed"),
        "d": Flag(int, 3, "degree"),
        "g": Flag(float, None, "gamma; by default 1 / the number of features"),
        "r": Flag(float, 0.0, "coef0"),
        "c": Flag(float, 1.0, "C"),
        "n": Flag(float, 0.5, "nu"),
        "p": Flag(float, 0.1, "the half-width of epsilon-SVR's tube"),
        "m": Flag(float, 200.0, "megabytes for kernel rows"),
        "e": Flag(float, 1e-3, "the stopping tolerance"),
        "h": Flag(_SWITCH, 1, "shrink"),
        "b": Flag(_SWITCH, 0, "also fit probabilities"),
        "w": _WEIGHT, "v": _FOLDS, "q": _QUIET,
    }),
    "svm-predict": Command("predict", "Predict as LIBSVM does.", _THREE, _PREDICT),
    "svm-scale": Command("svm_scale", "Scale features as LIBSVM does.", "DATA", {
        "l": Flag(float, -1.0, "the lower limit of a feature"),
        "u": Flag(float, 1.0, "the upper limit"),
        "y": Flag(tuple, None, "LOWER UPPER: scale the labels too"),
        "s": Flag(str, None, "save the ranges to this file"),
        "r": Flag(str, None, "take the ranges from this file"),
    }),
    "liblinear-train": Command("liblinear_train", "Train as LIBLINEAR does.", _TWO, {
        "s": Flag(
            (*range(8), 11, 12, 13, 21), None,
            "0, 7 logistic; 1 (default), 2 squared hinge; 3 hinge; 4 Crammer-Singer; 5 squared "
            "hinge with L1; 6 logistic with L1; 11, 12 squared SVR; 13 SVR; 21 one-class",
        ),
        "c": Flag(float, None, "C (default: 1); with -C, the first to try"),
        "p": Flag(float, None, "the half-width of the tube (default: 0.1); with -C, the largest"),
        "n": Flag(float, None, "nu, for -s 21 (default: 0.5)"),
        "e": Flag(float, 0.01, "below 0.01, its square is the duality gap to stop at"),
        "B": Flag(float, -1.0, "if 0 or more, a constant feature of this value"),
        "R": Flag(bool, False, "leave the weight of that feature unpenalised"),
        "C": Flag(bool, False, "search for C, and p, by cross-validation; write no model"),
        "m": Flag(int, None, "threads"),
        "w": _WEIGHT, "v": _FOLDS, "q": _QUIET,
    }),
    "liblinear-predict": Command("predict", "Predict as LIBLINEAR does.", _THREE, _PREDICT),
    "svm_learn": Command("svm_learn", "Train as SVMlight does.", _TWO, {
        "z": Flag(("c", "r", "p"), "c", "c classification, r regression, p ranking within a qid"),
        "c": Flag(float, 0.0, "C; 0 is 1 / (the rows' mean distance from the origin)^2"),
        "j": Flag(float, 1.0, "multiplies the C of positive rows"),
        "w": Flag(float, 0.1, "the half-width of the tube"),
        "b": Flag(_SWITCH, 1, "fit a threshold"),
        "i": Flag(_SWITCH, 0, "remove the rows whose alpha is at its bound, and train again"),
        **_LIGHT_KERNEL,
        "e": Flag(float, 1e-3, "the stopping tolerance"),
        "m": Flag(float, 200.0, "megabytes for kernel rows"),
        "a": Flag(str, None, "write each row's alpha*y to this file"),
        "v": Flag(int, 1, _SILENT),
        "x": Flag(_SWITCH, 0, "also give the exact leave-one-out error, recall and precision"),
        "o": Flag(float, 1.0, "rho of the XiAlpha estimates"),
        "p": Flag(float, None, "the share of positives among rows of label 0; else as labelled"),
        "l": Flag(str, "trans_predictions", "write the classes of those rows to this file"),
        **dict.fromkeys("qnhf#k", Flag(float, None, _UNUSED)),
        **dict.fromkeys("yu", Flag(str, None, _UNUSED)),
    }),
    "svm_classify": Command("classify", "Predict as SVMlight does.", "DATA MODEL [OUTPUT]", {
        "v": Flag(int, 2, _SILENT),
        "f": Flag((1,), 1, "the output is decision values"),
    }),
    "svm_multiclass_learn": Command("struct_learn", "Train as SVMmulticlass does.", _TWO, {
        **_STRUCT,
        "o": Flag((1, 2), 2, "1 slack rescaling, 2 margin rescaling"),
        "l": Flag((0,), 0, "the loss: an error costs 100"),
    }),
    "svm_hmm_learn": Command("struct_learn", "Train as SVMhmm does.", _TWO, {
        **_STRUCT,
        "l": Flag((1,), 1, "the loss counts wrong tags"),
        "-t": Flag(_SWITCH, 1, "the order of transitions"),
        "-e": Flag((0,), 0, "the order of emissions"),
        "-b": Flag(int, None, _UNUSED),
    }),
    "svm_rank_learn": Command("struct_learn", "Train as SVMrank does.", _TWO, {
        **_STRUCT, **_LIGHT_KERNEL,
        "e": _STRUCT["e"]._replace(default=1e-3),
        "l": Flag((1, 2), 1, "the loss: 1 the number of swapped pairs, 2 their share"),
    }),
    **{
        f"svm_{kind}_classify": Command(
            "classify", f"Predict as SVM{kind} does.", "DATA MODEL [OUTPUT]",
            {"v": Flag(int, 2, _SILENT), **dict.fromkeys(unused, Flag(int, None, _UNUSED))},
        )
        for kind, unused in (("multiclass", ["y"]), ("hmm", ["y", "-b"]), ("rank", ["y"]))
    },
}  # fmt: skip


def usage(name: str) -> str:
    command = COMMANDS[name]
    lines = [f"usage: maxmargin {name} [options] {command.files}", "", command.summary, ""]
    for letter, flag in command.flags.items():
        is_shown = flag.default is not None and flag.kind not in (bool, dict)
        lines.append(f"  -{letter}  {flag.help}" + f" (default: {flag.default})" * is_shown)
    return "\n".join(lines)


def wants_help(words: Sequence[str]) -> bool:
    return "--help" in words or list(words) in (["-h"], ["-?"])


def parse(name: str, words: Sequence[str]) -> Arguments:
    command, arguments = COMMANDS[name], _parse(name, words)
    wanted, given = command.files.split(), len(arguments.files)
    if not sum("[" not in part for part in wanted) <= given <= len(wanted):
        raise InputError(
            f"{name} takes {command.files}; got {given} names. See maxmargin {name} --help."
        )
    return arguments


def options(name: str, given: str | Sequence[str] | None) -> dict[str, Any]:
    """The values of a command's flags, as the old tools' Python modules take them: no files."""
    if not isinstance(given, str | list | tuple | None):
        raise TypeError(f"The options must be a string or a list; got {type(given).__name__}.")
    words = given.split() if isinstance(given, str) else [*map(str, given or ())]
    _, values, others = _parse(name, words)
    if others:
        raise InputError(f"{others[0]!r} is neither a flag of {name} nor the value of one.")
    return values


def _parse(name: str, words: Sequence[str]) -> Arguments:
    command, rest, files = COMMANDS[name], list(words), []
    values = {letter: flag.default for letter, flag in command.flags.items()}

    def take(word: str, kind: Any) -> Any:
        if not rest:
            raise InputError(f"{word} needs a value.")
        return _value(word, rest.pop(0), kind)

    while rest:
        word = rest.pop(0)
        if word == "-" or not word.startswith("-"):
            files.append(word)
            continue
        letter = word[1:] if word[1] == "-" else word[1]
        flag = command.flags.get(letter)
        if flag is None or (len(word) > 1 + len(letter)) != (flag.kind is dict):
            raise InputError(f"{name} has no flag {word}. See maxmargin {name} --help.")
        if flag.kind is dict:
            label = _value(word, word[2:], int)  # As in the originals, its weights multiply.
            weight = values[letter].get(label, 1.0) * take(word, float)
            values[letter] = values[letter] | {label: weight}
        elif flag.kind is tuple:
            values[letter] = take(word, float), take(word, float)
        else:
            values[letter] = flag.kind is bool or take(word, flag.kind)
    return Arguments(name, values, files)


def _value(word: str, text: str, kind: Any) -> Any:
    if kind is str or (kind not in (int, float) and text in kind):
        return text
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if kind is float and math.isfinite(number):
        return number
    if number.is_integer() and (kind is int or (kind is not float and int(number) in kind)):
        return int(number)
    names = {float: "a number", int: "a whole number"}
    expected = names.get(kind) or "one of " + ", ".join(map(str, kind))
    raise InputError(f"{word} takes {expected}; got {text!r}.")
