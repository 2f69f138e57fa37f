"""Hand a result to the user: as text or JSON on stdout, with notices on stderr."""

import shutil
import textwrap

from gramian.cli.console import notice, show, show_json
from gramian.cli.files import Files
from gramian.report import text
from gramian.report.record import as_record
from gramian.workflow.results import Result

_WIDEST_LINE = 100


def present(result: Result, written: Files, *, as_json: bool) -> None:
    """Print the result, what to be careful about, and the files that were `written`."""
    files = {kind: str(path) for kind, path in written._asdict().items() if path is not None}
    for note in text.notes(result):
        notice(note)
    if as_json:
        show_json(as_record(result) | files)
    else:
        width = min(shutil.get_terminal_size((_WIDEST_LINE, 0)).columns, _WIDEST_LINE)
        for line in text.lines(result):
            is_table = line.startswith(" ")
            show(line if is_table else textwrap.fill(line, width, break_on_hyphens=False))
        if files:
            show("\n" + "\n".join(f"{kind.title() + ':':7} {path}" for kind, path in files.items()))
    for caution in result.cautions:
        notice(f"Careful: {caution}")
