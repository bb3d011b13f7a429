from typing import Annotated

import typer

from qwenstack.cli import disk_output


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="As `qwenstack disk` lists it, or a Hub id.")],
    yes: disk_output.Yes = False,
) -> None:
    """Remove a model, an image, kernels, a source or a volume. What a stack or a lock needs is refused."""
    from qwenstack.runtime.daemon import connect
    from qwenstack.stack.disk.removal import remove_named

    disk_output.print_removed(remove_named(connect(), name, disk_output.asking(yes)))
