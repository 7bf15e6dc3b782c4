"""What the commands say about a fit, and the check that they make before starting one."""

import os
import sys
from argparse import Namespace

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.files import require_writable_folder
from maxmargin._core.fit import Fit
from maxmargin._core.progress import Listener
from maxmargin._core.registry import Task
from maxmargin.io.data.dataset import ColumnUse
from maxmargin.io.data.delimited import Layout
from maxmargin.io.data.preparation import Say
from maxmargin.svm.model import KernelFit, approximation_of, cells_of


def say(message: str) -> None:
    print(message, file=sys.stderr)


def warn(message: str) -> None:
    say(f"warning: {message}")


def teller(options: Namespace) -> Say:
    """`say`, for the notes that --quiet leaves out."""
    return (lambda message: None) if options.quiet else say


class Narrator(Listener):
    warn = stopped = staticmethod(warn)


def layout_of(options: Namespace) -> Layout:
    return Layout(
        options.separator, options.decimal, options.header, options.sheet, options.day_first
    )


def column_use(options: Namespace) -> ColumnUse:
    named = options.label, options.ignore, options.categorical
    return ColumnUse(*named, infer=options.infer, text=options.text, numeric=options.numeric)


def certificate(fit: Fit) -> str:
    outputs = len(fit.objectives)
    objective = f"objective {fit.objectives.sum():.8g}"
    if outputs > 1:
        objective += f" over {outputs} subproblems"
    if np.isnan(fit.gaps).any():
        cause = "the kernel is indefinite" if isinstance(fit, KernelFit) else "there is no penalty"
        gap = f"no duality gap, as {cause}"
    else:
        gap = f"duality gap {'at most ' * (outputs > 1)}{fit.gaps.max():.1e}"
    return f"{objective}, {gap}, {'converged' if fit.converged else 'not converged'}"


def coverage(fit: Fit) -> str:
    """What the certificate of an approximation is of. It is empty for an exact fit."""
    if not approximation_of(fit):
        return ""
    if cells := cells_of(fit.model):
        problems = f"the problem of each of {cells.partition.cells} cells"
    else:
        problems = f"the problem on {len(fit.model.expansion.support)} Nyström landmarks"
    return f"This is an approximation: the gap is that of {problems}, and not of the exact SVM."


def has_support_vectors(fit: Fit) -> bool:
    """A ranking with the linear kernel keeps only w."""
    if not isinstance(fit, KernelFit):
        return False
    return not (fit.settings.kind.task is Task.RANKING and fit.model.expansion.kernel.is_linear)


def outcome(fit: Fit) -> str:
    """The size of the model, and its certificate."""
    if has_support_vectors(fit):
        size = len(fit.model.expansion.support)
        return f"{size} support vectors, {certificate(fit)}. {coverage(fit)}".rstrip()
    weights = fit.model.expansion.weights if isinstance(fit, KernelFit) else fit.model.coef
    return f"{np.count_nonzero(weights)} non-zero weights, {certificate(fit)}."


def require_writable(output: str, *inputs: str) -> None:
    """Fail now rather than after the work, and never write over an input."""
    if os.path.isdir(output):
        raise InputError(f"{output} is a folder. Give the name of a file.")
    if os.path.exists(output) and not os.path.isfile(output):
        return
    for path in inputs:
        if os.path.exists(output) and os.path.exists(path) and os.path.samefile(output, path):
            raise InputError(f"{output} is also an input. Give the output another name.")
    require_writable_folder(output)
