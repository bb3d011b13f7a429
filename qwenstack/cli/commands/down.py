from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import StackArgument


def command(
    stack: StackArgument = None,
    volumes: Annotated[bool, typer.Option("--volumes", help="Also delete the add-ons' chats and metrics.")] = False,
) -> None:
    """Stop and remove a stack. Models and images stay."""
    from qwenstack.stack.down import down

    removed = down(stack, volumes=volumes, report=output.progress)
    output.progress(f"Removed {removed}." if removed else f"There is no stack {stack or 'to remove'}.")
