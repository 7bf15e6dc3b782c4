"""From a case to one page of HTML."""

import os
import re
from importlib.resources import files

import jinja2

from maxmargin import __version__
from maxmargin.cli.reporting import about
from maxmargin.cli.reporting.blocks import counted
from maxmargin.cli.reporting.case import Case
from maxmargin.cli.reporting.kinds import results_of

# Control characters, marks that would reverse the text after them, and undecodable bytes.
_UNSHOWABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def page_of(case: Case) -> str:
    fit, results, notes = case.fit, results_of(case), list(case.notes)
    if not fit.converged:
        notes.append("Training stopped short of the optimum: see the certificate.")
    if results.is_training:
        notes.append("These seem to be the training rows. New rows usually fare worse.")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    template = files("maxmargin.cli.reporting").joinpath("page.html.jinja").read_text("utf-8")
    page = environment.from_string(template).render(
        # A page gets passed around, and the folders of its maker are no part of it.
        model=os.path.basename(case.name),
        data=os.path.basename(case.source.name),
        machine=about.MACHINES[fit.settings.kind.name],
        rows=counted(len(case.predictions), "row"),
        summary=case.summary,
        notes=[_without_folders(note, case.source.name) for note in notes],
        sections=[*results.sections, about.evidence(fit), about.description(fit)],
        version=__version__,
    )
    return _UNSHOWABLE.sub("\ufffd", page)


def _without_folders(text: str, path: str) -> str:
    return text.replace(path, os.path.basename(path))
