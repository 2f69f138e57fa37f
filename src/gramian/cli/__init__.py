"""The `gramian` command. Commands import the libraries they need only once they run."""

import os
import sys
from collections.abc import Sequence

from cyclopts import CycloptsError

from gramian.cli.app import run
from gramian.cli.console import notice, to_stdout
from gramian.runtime.errors import InputError

BAD_INPUT = 2
INTERRUPTED = 130
PIPE_CLOSED = 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line on `arguments` (by default the process's) and return the exit status."""
    try:
        run(sys.argv[1:] if arguments is None else arguments)
        with to_stdout():
            sys.stdout.flush()
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would otherwise fail again on its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (CycloptsError, InputError, OSError) as error:
        notice(f"Error: {error}")
        return BAD_INPUT
    except KeyboardInterrupt:
        notice("Interrupted.")
        return INTERRUPTED
    return 0
