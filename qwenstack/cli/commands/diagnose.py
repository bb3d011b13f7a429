import sys
from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import AsJson
from qwenstack.findings import errors_in

LogArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="[FILE | STACK | -]", help="By default what is piped in, or else the only stack.", show_default=False
    ),
]


def command(source: LogArgument = None, as_json: AsJson = False) -> None:
    """Read a log and name the cause of a failure, with its fix."""
    from qwenstack.cli.json_outputs import Findings
    from qwenstack.stack.diagnose import diagnose

    found = diagnose(source, piped=sys.stdin is not None and not sys.stdin.isatty())
    if as_json:
        output.json(Findings(ok=not errors_in(found), findings=found))
    else:
        output.findings(found, to_stdout=True)
    raise typer.Exit(1 if errors_in(found) else 0)
