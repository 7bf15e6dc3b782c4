"""maxmargin report"""

from argparse import Namespace
from dataclasses import replace
from importlib.util import find_spec

from maxmargin._core.errors import InputError
from maxmargin._core.parameters import check_n_jobs
from maxmargin.cli.evaluation import evaluate
from maxmargin.cli.messages import require_writable, say, warn
from maxmargin.io.models import read_model
from maxmargin.io.streams import display_name, write_lines


def run(options: Namespace) -> None:
    if not (find_spec("jinja2") and find_spec("matplotlib")):
        raise InputError(
            "A report needs Matplotlib and Jinja2, the extra plot: pip install matplotlib jinja2"
        )
    from maxmargin.cli.reporting.page import page_of

    check_n_jobs(options.n_jobs)
    require_writable(options.output, options.model, options.data)
    warnings: list[str] = []

    def note(message: str) -> None:
        warnings.append(message)
        warn(message)

    fit = read_model(options.model)
    fit = replace(fit, settings=fit.settings.replace(n_jobs=options.n_jobs))
    evaluation = evaluate(fit, options, note)
    summary = evaluation.summary
    write_lines(options.output, [page_of(evaluation, display_name(options.model), warnings)])
    if not options.quiet and options.output != "-":
        say(f"{summary}\nWrote {options.output}.".lstrip())
