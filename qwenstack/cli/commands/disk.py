from typing import Annotated

import typer

from qwenstack.cli import disk_output, output
from qwenstack.cli.options import AsJson


def command(
    prune: Annotated[bool, typer.Option("--prune", help="Offer to remove what no stack or lock needs.")] = False,
    yes: disk_output.Yes = False,
    as_json: AsJson = False,
) -> None:
    """List the models, images, kernels, sources and volumes that qwenstack brought."""
    from qwenstack.runtime.daemon import connect
    from qwenstack.stack.disk import removal
    from qwenstack.stack.disk.inventory import DiskItems, inventory

    daemon = connect()
    removed = removal.prune(daemon, disk_output.asking(yes)) if prune else []
    if as_json:
        output.json(DiskItems(items=inventory(daemon), removed=[item.name for item in removed]))
    elif prune:
        disk_output.print_removed(removed)
    elif items := inventory(daemon):
        output.data(disk_output.table_of(items))
        spare = disk_output.total([item for item in items if item.is_prunable])
        output.progress(f"{disk_output.total(items)} in all. `qwenstack disk --prune` would free {spare}.")
    else:
        output.progress("qwenstack has brought nothing yet.")
    if not daemon.is_local:
        output.progress(f"For the models and kernels on {daemon.host_name}, run this there.")
