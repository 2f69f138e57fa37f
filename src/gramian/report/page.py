"""Fill the report's template."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from gramian.report import summary, wording
from gramian.report.figures import pictures
from gramian.runtime.options import option
from gramian.stats.intervals import UNKNOWN
from gramian.workflow.results import Result

_LIBRARIES = ("gramian", "numpy", "numba", "scikit-learn")


def render(result: Result, command: str) -> str:
    """Return the whole report as HTML. `command` is what reproduces it."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gramian.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        say=wording, summary=summary, zip=zip, option=option, unknown=UNKNOWN
    )
    environment.filters["mark_options"] = _mark_options
    versions = {"Python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
    return environment.get_template("report.html").render(
        result=result,
        data=result.data,
        test=result.test,
        target=result.model.target,
        pictures=pictures(result),
        file_name=Path(result.data.source).name,
        command=command,
        versions=versions,
    )


def _mark_options(text: str) -> Markup:
    """Escape a sentence, and set the command-line options in it as code."""
    return Markup(
        re.sub(r"--[a-z][a-z-]*", r'<code class="option">\g<0></code>', str(escape(text)))
    )
