from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import Addons, EngineFlags, NodeOption, OptionalRecipe, SetOption, StackName, required_recipe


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
    from qwenstack.compose.exposure import exposure
    from qwenstack.engines import checked
    from qwenstack.findings import Finding
    from qwenstack.hub.local import missing_files, resolve_local
    from qwenstack.preparing import rendered
    from qwenstack.preparing.inputs import input_files
    from qwenstack.preparing.prepare import prepare, render
    from qwenstack.state.output_file import OutputFile
    from qwenstack.userpath import user_path

    recipe, engine_flags = required_recipe(recipe, engine_flags)
    if check and not file:
        _check_by_header(context, user_path(recipe), is_alone=not (settings or engine_flags or name or addons))
        return
    loaded = prepare(recipe, settings, engine_flags, name=name, addons=addons, node=node, report=output.progress)
    target = OutputFile(file, input_files(recipe, loaded)) if file and not check else OutputFile("-")
    path = user_path(file) if file and (check or not target.is_stream) else None
    given = {"--name": name, "--with": ",".join(addons or []) or None, "--node": node}
    given |= {"--format": kind, "--replicas": replicas} if kind is RenderFormat.kubernetes else {}
    options = [word for option, value in given.items() if value is not None for word in (option, str(value))]
    request = rendered.RenderRequest(recipe, settings or [], engine_flags, options)
    local = resolve_local(loaded)
    warnings = [*checked(local), *exposure(local)]
    for missing in missing_files(local):
        warnings.append(Finding("warning", f"{missing} does not exist here.", "The stack will not start without it."))
    if kind is RenderFormat.kubernetes:
        from qwenstack.compose.kubernetes import render_kubernetes

        text = plain = render_kubernetes(local, replicas)
    else:
        text = plain = render(loaded)
        if path:
            local, request = rendered.with_own_service(local, request, path, output.progress)
            text = rendered.render_beside(local, request, path)
    if check and path:
        _say_whether_stale(path, rendered.changes_to(path, text, plain))
        return
    output.findings(warnings)
    target.write(rendered.with_command(text, local, request, path) if path else text, output.progress)


def _check_by_header(context: typer.Context, file: Path, *, is_alone: bool) -> None:
    from contextlib import chdir

    from qwenstack.errors import InputError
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
