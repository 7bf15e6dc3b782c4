"""maxmargin report"""

from argparse import Namespace
from importlib.util import find_spec

from maxmargin._core.errors import InputError
from maxmargin._core.parameters import check_n_jobs
from maxmargin.cli.messages import require_writable, say
from maxmargin.io.streams import write_lines


def run(options: Namespace) -> None:
    if not (find_spec("jinja2") and find_spec("matplotlib")):
        raise InputError(
            "A report needs Matplotlib and Jinja2, the extra plot: pip install matplotlib jinja2"
        )
    from maxmargin.cli.reporting.case import read_case
    from maxmargin.cli.reporting.page import page_of

    check_n_jobs(options.n_jobs)
    require_writable(options.output, options.model, options.data)
    case = read_case(options)
    write_lines(options.output, [page_of(case)])
    if not options.quiet and options.output != "-":
        say(f"{case.summary}\nWrote {options.output}.".lstrip())
