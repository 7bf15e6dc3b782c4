"""maxmargin train"""

import sys
import time
from argparse import Namespace
from dataclasses import replace

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._progress import progress
from maxmargin.cli.messages import Narrator, certificate, require_writable, say
from maxmargin.formats.native import write_model
from maxmargin.formats.sparse_text import read_training_data
from maxmargin.formats.streams import display_name
from maxmargin.training.kernel import train
from maxmargin.training.settings import CLASSIFIERS, SETTING_NAMES, Settings

_ONLY_FOR = {
    "C": ("svc", "svr", "nusvr"),
    "nu": ("nusvc", "nusvr", "oneclass"),
    "epsilon": ("svr",),
    "class_weight": ("svc",),
    "multi_class": CLASSIFIERS,
    "probability": CLASSIFIERS,
}


def run(options: Namespace) -> None:
    settings = _settings(options)
    require_writable(options.output, options.data)
    X, y, base = read_training_data(options.data, labelled=settings.machine != "oneclass")
    if settings.machine in CLASSIFIERS:
        fractional = (y != np.round(y)) | (np.abs(y) > 2**53)
        if fractional.any():
            raise InputError(
                f"{display_name(options.data)}: the label {y[fractional][0]:g} is not a whole "
                "number that can name a class. For regression, use --model svr."
            )
        y = y.astype(np.int64)

    start = time.perf_counter()
    shown = not options.quiet and (options.verbose or sys.stderr.isatty())
    with progress("Training", shown=shown) as report:
        fit = train(settings, X, y, listener=Narrator(report), name=lambda k: f"feature {k + base}")
    seconds = time.perf_counter() - start
    write_model(replace(fit, index_base=base), options.output)
    if not options.quiet:
        vectors = len(fit.model.expansion.support)
        say(
            f"Trained {settings.machine} on {X.shape[0]} rows of {X.shape[1]} features "
            f"in {seconds:.2f} s."
        )
        say(f"{vectors} support vectors, {certificate(fit)}.")


def _settings(options: Namespace) -> Settings:
    given = {k: v for k, v in vars(options).items() if k in SETTING_NAMES and v is not None}
    for name, machines in _ONLY_FOR.items():
        if name in given and options.model not in machines:
            flag = "-C" if name == "C" else "--" + name.replace("_", "-")
            raise InputError(f"{flag} is for --model {' or '.join(machines)}, not {options.model}.")
    given.setdefault("random_state", 0)
    del given["verbose"]
    return Settings(options.model, **given)
