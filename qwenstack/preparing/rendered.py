"""`render`: writes a recipe's file. One that is kept finds its files from where it lies, and says how it was made."""

import difflib
import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from qwenstack.compose import names
from qwenstack.compose.exposure import exposure
from qwenstack.compose.render import WRITTEN_BY, render
from qwenstack.engines import checked, engine_for
from qwenstack.errors import InputError
from qwenstack.facts.models.gguf_names import split_parts
from qwenstack.findings import Finding
from qwenstack.hub.local import missing_files, path_of
from qwenstack.loading import recipe_layers, relative_paths, with_changes
from qwenstack.preparing.inputs import input_files
from qwenstack.preparing.prepare import prepare, with_local_files_read
from qwenstack.progress import Report
from qwenstack.recipe.builtins import named_recipes
from qwenstack.recipe.layers import Layer
from qwenstack.recipe.locations import names_a_model
from qwenstack.recipe.members import with_companions
from qwenstack.recipe.schema import Recipe
from qwenstack.state.output_file import OutputFile
from qwenstack.textfile import read_text

_AGAIN = "# `qwenstack render --check FILE` says whether it is stale. To make it again, run this in its folder:\n#   "
_AGAIN_LINES = re.compile(re.escape(_AGAIN) + r"(.*)\n")
_MAX_BYTES = 1024 * 1024


@dataclass(frozen=True)
class RenderRequest:
    """What `render` was given."""

    source: str
    settings: Sequence[str]
    engine_flags: Sequence[str]
    name: str | None = None
    addons: Sequence[str] = ()
    node: int | None = None
    pods: int | None = None
    """For Kubernetes manifests in place of a Compose file."""

    def recipe(self, report: Report) -> Recipe:
        source, settings, flags = self.source, self.settings, self.engine_flags
        return prepare(source, settings, flags, name=self.name, addons=self.addons, node=self.node, report=report)

    @property
    def options(self) -> list[str]:
        """The options other than `--set`, as words of a command."""
        given = {"--name": self.name, "--with": ",".join(self.addons) or None, "--node": self.node}
        if self.pods:
            given |= {"--format": "kubernetes", "--replicas": self.pods}
        return [word for option, value in given.items() if value is not None for word in (option, str(value))]

    @property
    def is_path(self) -> bool:
        """A recipe's file, or a model on disk."""
        is_there = os.path.exists if self.source and names_a_model(self.source) else os.path.isfile
        return self.source.strip().lower() not in named_recipes() and is_there(path_of(self.source))

    def layers(self, recipe: Recipe) -> list[Layer]:
        """A pipe cannot be read twice, and a stack remembers only absolute paths."""
        source: str | dict[str, str] = {"engine": recipe.engine}
        if self.is_path:
            source = {"engine": recipe.engine, "model": self.source} if names_a_model(self.source) else self.source
        return recipe_layers(source, self.settings, self.engine_flags, None)


def write_rendered(request: RenderRequest, destination: str | Path, report: Report) -> None:
    """Write the file, or print it for `-`, and report the recipe's warnings."""
    recipe = request.recipe(report)
    file = OutputFile(destination, [] if destination == "-" else input_files(request.source, recipe))
    recipe = with_local_files_read(recipe)
    findings = checked(recipe)
    warnings = [*findings, *exposure(recipe)]
    for missing in missing_files(recipe):
        warnings.append(Finding("warning", f"{missing} does not exist here.", "The stack will not start without it."))
    if file.is_stream:
        text = _text(recipe, request) if request.pods else render(recipe, findings=findings)
    else:
        recipe, request = _with_own_service(recipe, request, file.path, report)
        text = _with_command(_text(recipe, request, file.path), recipe, request, file.path)
    for warning in warnings:
        report(str(warning))
    file.write(text, report)


def stale_parts(request: RenderRequest, file: Path, report: Report) -> str:
    """A diff from the file to what the request gives now. Empty if the file holds that, as written or as printed."""
    recipe = with_local_files_read(request.recipe(report))
    printed = _text(recipe, request)
    written = _text(*_with_own_service(recipe, request, file, report), file)
    held = _AGAIN_LINES.sub("", read_text(file, _MAX_BYTES)) if file.exists() else ""
    if held in (written, printed):
        return ""
    return "".join(difflib.unified_diff(held.splitlines(True), written.splitlines(True), str(file), "rendered now"))


def _text(recipe: Recipe, request: RenderRequest, file: Path | None = None) -> str:
    if request.pods:
        from qwenstack.compose.kubernetes import render_kubernetes

        return render_kubernetes(recipe, request.pods)
    return _render_beside(recipe, request, file) if file else render(recipe)


def _with_own_service(
    recipe: Recipe, request: RenderRequest, file: Path, report: Report
) -> tuple[Recipe, RenderRequest]:
    """Compose merges included services of one name without a word, so a folder's second stack gets another."""
    if request.pods:
        return recipe, request
    if recipe.service != names.ENGINE_SERVICE or any("service" in layer.data for layer in request.layers(recipe)):
        return recipe, request
    if (before := _rendered_text(file)) and not _has_service(before, recipe.name):
        return recipe, request
    own_project = f"\nname: {names.project_name(recipe.name)}\n"
    neighbours = ((path, _rendered_text(path)) for path in sorted(file.parent.glob("*.y*ml")))
    rival = next((p for p, text in neighbours if _has_service(text, recipe.service) and own_project not in text), None)
    if not before and not rival:
        return recipe, request
    if rival and not before:
        report(
            f"{rival.name} has the service `{recipe.service}` already, so this one is `{recipe.name}`, and one project "
            f"can include both. `--set service={recipe.service}` keeps the usual name."
        )
    settings = [*request.settings, f"service={recipe.name}"]
    return with_changes(recipe, {"service": recipe.name}), replace(request, settings=settings)


def _render_beside(recipe: Recipe, request: RenderRequest, file: Path) -> str:
    """What the recipe names by a relative path is written relative to `file`."""
    written = relative_paths(request.layers(recipe))
    for model in (member.model for member in with_companions(recipe)):
        if written & {model, str(Path(model).parent)}:  # a folder stands for the model in it
            written |= set(split_parts(model))
    relative = {
        mount.source: _from(file.parent, mount.source)
        for mount in engine_for(recipe).launch(recipe).mounts
        if mount.source in written
    }
    return render(recipe, relative=relative)


def _with_command(text: str, recipe: Recipe, request: RenderRequest, file: Path) -> str:
    """Adds the command that makes `text` again to its header, unless no line of a shell could."""
    typed = replace(request, source="").layers(recipe)
    folder = Path.cwd() if relative_paths(typed) else file.parent
    source = _from(folder, str(path_of(request.source))) if request.is_path else request.source
    words = ["qwenstack", "render", source, *(word for each in request.settings for word in ("--set", each))]
    words += [*request.options, "-o", _from(folder, str(file))]
    command = shlex.join([*words, "--", *request.engine_flags] if request.engine_flags else words)
    if (way := _from(file.parent, str(folder))) != "./.":
        command = f"cd {shlex.quote(way)} && {command}"
    if not command.isprintable() or source == "-" or source.startswith("/"):
        return text
    header = re.match(r"(#.*\n)*", text)
    end = header.end() if header else 0
    return f"{text[:end]}{_AGAIN}{command}\n{text[end:]}"


def recorded_command(file: Path) -> tuple[Path, list[str]]:
    """The folder and the arguments of the `render` that the file's header names."""
    if found := _AGAIN_LINES.search(read_text(file, _MAX_BYTES)):
        with suppress(ValueError):
            match shlex.split(found[1]):
                case ["qwenstack", "render", *arguments]:
                    return file.parent, arguments
                case ["cd", way, "&&", "qwenstack", "render", *arguments] if (file.parent / way).is_dir():
                    return file.parent / way, arguments
    raise InputError(
        f"{file} does not say how it was made.",
        f"Name its recipe too: qwenstack render RECIPE -o {shlex.quote(str(file))} --check",
    )


def _from(folder: Path, path: str) -> str:
    way = os.path.relpath(path, folder)
    return way if f"{way}/".startswith("../") else f"./{way}"


def _rendered_text(path: Path) -> str:
    """Empty for whatever `render` did not write."""
    with suppress(InputError):
        if path.is_file() and WRITTEN_BY in (text := read_text(path, _MAX_BYTES)):
            return text
    return ""


def _has_service(text: str, service: str) -> bool:
    return re.search(rf'^services:\n  "?{re.escape(service)}"?:$', text, re.MULTILINE) is not None
