from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import Addons, EngineFlags, NodeOption, OptionalRecipe, SetOption, StackName, required_recipe
from qwenstack.errors import InputError


class RenderFormat(StrEnum):
    compose = "compose"
    kubernetes = "kubernetes"


def command(
    context: typer.Context,
    recipe: OptionalRecipe = None,
    engine_flags: EngineFlags = None,
    settings: SetOption = None,
    file: Annotated[Path | None, typer.Option("--output", "-o", help="Write here, not to stdout.")] = None,
    name: StackName = None,
    addons: Addons = None,
    node: NodeOption = None,
    kind: Annotated[
        RenderFormat, typer.Option("--format", case_sensitive=False, help="What to write.")
    ] = RenderFormat.compose,
    replicas: Annotated[int, typer.Option(min=1, help="Pods, with --format kubernetes.")] = 1,
    check: Annotated[bool, typer.Option("--check", help="Write nothing; exit 1 if the file is stale.")] = False,
) -> None:
    """Write a recipe's Compose file. Needs no Docker.

    With -o, relative paths stay relative to that file, and its header holds the command that makes it again.
    `render --check FILE` compares the file with what that command gives now.
    """
    from qwenstack.preparing.rendered import RenderRequest, stale_parts, write_rendered
    from qwenstack.userpath import user_path

    recipe, engine_flags = required_recipe(recipe, engine_flags)
    pods = replicas if kind is RenderFormat.kubernetes else None
    if replicas > 1 and not pods:
        raise InputError("A Compose file runs one replica.", "Add --format kubernetes, or leave --replicas out.")
    request = RenderRequest(recipe, settings or [], engine_flags, name, addons or [], node, pods)
    if not check:
        write_rendered(request, file or "-", output.progress)
    elif file:
        _say_whether_stale(user_path(file), stale_parts(request, user_path(file), output.progress))
    else:
        _check_by_header(context, user_path(recipe), is_alone=not (settings or engine_flags or name or addons))


def _check_by_header(context: typer.Context, file: Path, *, is_alone: bool) -> None:
    from contextlib import chdir

    from qwenstack.preparing.rendered import recorded_command

    if not is_alone or not file.is_file():
        raise InputError("--check needs the rendered file.", "qwenstack render --check FILE, or add -o FILE")
    folder, arguments = recorded_command(file := file.absolute())
    with chdir(folder), context.command.make_context("render", arguments, context.parent) as recorded:
        recorded.params |= {"file": str(file), "check": True}
        context.command.invoke(recorded)


def _say_whether_stale(file: Path, changes: str) -> None:
    if not changes:
        output.progress(f"{file} is up to date.")
        return
    output.data(changes, end="")
    output.progress(f"{file} is stale. Render it again." if file.exists() else f"{file} does not exist.")
    raise typer.Exit(1)
