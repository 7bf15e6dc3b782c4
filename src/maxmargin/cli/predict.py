"""maxmargin predict"""

from argparse import Namespace

from maxmargin._core.errors import InputError
from maxmargin._core.parameters import check_n_jobs
from maxmargin.cli.messages import require_writable, say, warn
from maxmargin.cli.predicted import in_batches, label_text, predict_file
from maxmargin.io.models import read_model
from maxmargin.io.streams import write_lines
from maxmargin.svm.model import KernelFit


def run(options: Namespace) -> None:
    check_n_jobs(options.n_jobs)
    fit = read_model(options.model)
    if options.probability and not (
        fit.settings.probability if isinstance(fit, KernelFit) else fit.model.link
    ):
        raise InputError(
            f"{options.model} has no probabilities. Train a classifier with --probability, "
            "or use --model logistic."
        )
    if options.output:
        require_writable(options.output, options.model, options.data)
    found = predict_file(fit, options, warn)
    columns = [found.predictions.tolist()]
    if options.probability:
        columns += in_batches(found.model.probabilities, found.X, options).T.tolist()
    summary = "" if options.quiet else found.summary()
    lines = (" ".join(map(label_text, row)) for row in zip(*columns, strict=True))
    write_lines(options.output or "-", lines)
    if summary:
        say(summary)
