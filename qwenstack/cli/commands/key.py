from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import StackArgument


def command(
    stack: StackArgument = None,
    rotate: Annotated[
        bool, typer.Option("--rotate", help="Make a new key first. A running stack starts again with it.")
    ] = False,
) -> None:
    """Print a stack's API key."""
    from qwenstack.clients.renewing import renew_client_keys
    from qwenstack.stack.key import key

    output.data(key(stack, rotate=rotate, report=output.progress))
    if rotate:
        renew_client_keys(output.progress)
