from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import StackArgument


def command(
    stack: StackArgument = None,
    volumes: Annotated[bool, typer.Option("--volumes", help="Also delete the add-ons' chats and metrics.")] = False,
    forget_key: Annotated[bool, typer.Option("--forget-key", help="Also forget its API key.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Forget a node whose machine does not answer.")] = False,
) -> None:
    """Stop and remove a stack. Models, images and its API key stay."""
    from qwenstack.stack.down import down

    removed = down(stack, volumes=volumes, forget_key=forget_key, force=force, report=output.progress)
    output.progress(f"Removed {removed}." if removed else f"There is no stack {stack or 'to remove'}.")
