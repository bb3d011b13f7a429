import sys
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import AsJson, StackArgument
from qwenstack.clients.names import client_named, client_names
from qwenstack.errors import InputError

if TYPE_CHECKING:
    from qwenstack.clients.writing import Written


class ClientPlace(StrEnum):
    HERE = "here"
    CONTAINER = "container"
    REMOTE = "remote"


def command(
    client: Annotated[
        str, typer.Argument(metavar="CLIENT", help=f"One of {', '.join(client_names())}.", autocompletion=client_names)
    ],
    stack: StackArgument = None,
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[-- CLIENT ARGUMENTS]", help="For --run.", show_default=False)
    ] = None,
    place: Annotated[
        ClientPlace | None,
        typer.Option("--from", help="Where the client runs; by default here, or a container for open-webui and n8n."),
    ] = None,
    url: Annotated[
        str | None, typer.Option(help="The address that the client uses. Without STACK, the server there is asked.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="Of several models, the one to use; by default the first.")] = None,
    merge: Annotated[bool, typer.Option("--write", help="Merge into the client's file, and keep a backup.")] = False,
    undo: Annotated[bool, typer.Option("--remove", help="Undo --write, for STACK or for all stacks.")] = False,
    file: Annotated[Path | None, typer.Option(help="Use this file instead; alone, it implies --write.")] = None,
    start: Annotated[bool, typer.Option("--run", help="Start the client with the settings, and write none.")] = False,
    template: Annotated[
        Path | None, typer.Option(help="Write the stack's chat template, made to suit agents, to this file.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print or write a client's settings for a stack, or start the client with them."""
    from qwenstack.cli.json_outputs import ChangedFiles, ClientSettings, WrittenFile
    from qwenstack.clients.connect import connection, write_template
    from qwenstack.clients.definition import load_definition
    from qwenstack.clients.running import launch_of, run
    from qwenstack.clients.writing import findings_after_write, remove, write

    definition, arguments = load_definition(client_named(client)), arguments or []
    # The parser drops the `--`, and so takes the client's first argument for a stack that was left out.
    if stack is not None and "--" in sys.argv and len(sys.argv) - sys.argv.index("--") - 1 == len(arguments) + 1:
        arguments, stack = [stack, *arguments], None
    merge = merge or bool(file and not undo)
    _refuse_two({"--write": merge, "--remove": undo, "--run": start, "--template": template})
    _refuse_two({"--run": start, "--json": as_json})
    _refuse_two({"--url": url, "--from": place, "--remove": undo, "--template": template})
    if arguments and not start:
        raise InputError(f"{arguments[0]!r} is one argument too many.", "A client's own arguments need --run.")
    if start:
        launch_of(definition)

    if template:
        path, backup = write_template(stack, template, output.progress)
        if as_json:
            output.json(ChangedFiles(written=[WrittenFile(path=path, changed=True, backup=backup)]))
        output.progress(f"Wrote {path}. Start the stack with --set chat_template={path}")
        return
    if undo:
        written = remove(definition, stack, file)
        if as_json:
            output.json(ChangedFiles(written=[*map(WrittenFile.of, written)]))
        else:
            _print_files(written, "Took the settings out of")
        return
    made = connection(definition, stack, place and place.value, url, model)
    if start:
        output.findings(each for each in made.findings if each.severity != "info" or each.code == "reach")
        raise typer.Exit(run(made, arguments))
    written = write(made, file) if merge else []
    if merge:
        made = replace(made, findings=findings_after_write(made, file))
    if as_json:
        about = {"context": made.target.context, "needs_api_key": made.target.has_key}
        output.json(
            ClientSettings.of(
                made, **about, models=[*made.target.served] or [made.model], settings=made.text, written=written
            )
        )
        return
    _print_files(written, "Wrote")
    if not written:
        output.data(made.text, end="")
    output.findings(made.findings)


def _refuse_two(options: dict[str, object]) -> None:
    if len(given := [name for name, value in options.items() if value]) > 1:
        raise InputError(f"{given[0]} and {given[1]} do not go together.", "Leave one of them out.")


def _print_files(written: "list[Written]", deed: str) -> None:
    for each in written:
        kept = f"; the old one is {each.backup}" if each.backup else ""
        output.data(f"{deed} {each.path}{kept}" if each.changed else f"{each.path} is up to date")
