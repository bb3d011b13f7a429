from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import AsJson, StackArgument
from qwenstack.clients.names import client_names


class Place(StrEnum):
    HERE = "here"
    CONTAINER = "container"
    REMOTE = "remote"


def command(
    client: Annotated[
        str, typer.Argument(metavar="CLIENT", help=f"One of {', '.join(client_names())}.", autocompletion=client_names)
    ],
    stack: StackArgument = None,
    place: Annotated[
        Place | None,
        typer.Option("--from", help="Where the client runs; by default here, or a container for open-webui and n8n."),
    ] = None,
    merge: Annotated[bool, typer.Option("--write", help="Merge into the client's file, and keep a backup.")] = False,
    file: Annotated[Path | None, typer.Option(help="Merge into this file instead; implies --write.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print or write a client's settings for a stack."""
    from qwenstack.cli.json_outputs import ClientSettings
    from qwenstack.clients.connect import connection, write

    made = connection(client, stack, place and place.value)
    written = write(made, file) if merge or file else []
    if as_json:
        about = {"context": made.target.context, "needs_api_key": made.target.has_key}
        output.json(ClientSettings.of(made, **about, settings=made.text, written=written))
        return
    for each in written:
        kept = f"; the old one is {each.backup}" if each.backup else ""
        output.data(f"Wrote {each.path}{kept}" if each.changed else f"{each.path} is up to date")
    if not written:
        output.data(made.text, end="")
    output.findings(made.findings)
