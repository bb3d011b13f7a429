from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import Addons, EngineFlags, Node, RecipeArgument, Settings, StackName


class Format(StrEnum):
    compose = "compose"
    kubernetes = "kubernetes"


def command(
    recipe: RecipeArgument,
    engine_flags: EngineFlags = None,
    settings: Settings = None,
    file: Annotated[Path | None, typer.Option("--output", "-o", help="Write here, not to stdout.")] = None,
    name: StackName = None,
    addons: Addons = None,
    node: Node = None,
    kind: Annotated[Format, typer.Option("--format", case_sensitive=False, help="What to write.")] = Format.compose,
    replicas: Annotated[int, typer.Option(min=1, help="Pods, with --format kubernetes.")] = 1,
) -> None:
    """Write a recipe's Compose file. Needs no Docker."""
    from qwenstack.compose.exposure import exposure
    from qwenstack.engines import checked
    from qwenstack.findings import Finding
    from qwenstack.hub.local import missing_files, resolve_local
    from qwenstack.stack.inputs import input_files
    from qwenstack.stack.prepare import prepare, render
    from qwenstack.state.output_file import OutputFile

    loaded = prepare(recipe, settings, engine_flags, name=name, addons=addons, node=node, report=output.progress)
    target = OutputFile(file, input_files(recipe, loaded)) if file else OutputFile("-")
    local = resolve_local(loaded)
    warnings = [*checked(local), *exposure(local)]
    for path in missing_files(local):
        warnings.append(Finding("warning", f"{path} does not exist here.", "The stack will not start without it."))
    if kind is Format.kubernetes:
        from qwenstack.compose.kubernetes import render_kubernetes

        text = render_kubernetes(local, replicas)
    else:
        text = render(loaded)
    output.findings(warnings)
    target.write(text, output.progress)
