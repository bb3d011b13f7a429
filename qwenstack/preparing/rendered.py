"""A Compose file that is kept in a project: it finds its files from where it lies, and says how it was made."""

import difflib
import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from qwenstack.compose import names
from qwenstack.compose.render import WRITTEN_BY, render
from qwenstack.engines import engine_for
from qwenstack.errors import InputError
from qwenstack.facts.models.gguf_names import split_parts
from qwenstack.hub.local import path_of
from qwenstack.loading import recipe_layers, relative_paths, with_changes
from qwenstack.progress import Report
from qwenstack.recipe.builtins import builtin_names
from qwenstack.recipe.layers import Layer
from qwenstack.recipe.locations import names_a_model
from qwenstack.recipe.members import members
from qwenstack.recipe.schema import Recipe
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
    options: Sequence[str]
    """The other options, as words."""

    @property
    def is_path(self) -> bool:
        """A recipe's file, or a model on disk."""
        is_there = os.path.exists if self.source and names_a_model(self.source) else os.path.isfile
        return self.source.strip().lower() not in builtin_names() and is_there(path_of(self.source))

    def layers(self, recipe: Recipe) -> list[Layer]:
        """A pipe cannot be read twice, and a stack remembers only absolute paths."""
        source: str | dict[str, str] = {"engine": recipe.engine}
        if self.is_path:
            source = {"engine": recipe.engine, "model": self.source} if names_a_model(self.source) else self.source
        return recipe_layers(source, self.settings, self.engine_flags, None)


def with_own_service(
    recipe: Recipe, request: RenderRequest, file: Path, report: Report
) -> tuple[Recipe, RenderRequest]:
    """Compose merges included services of one name without a word, so a folder's second stack gets another."""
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


def render_beside(recipe: Recipe, request: RenderRequest, file: Path) -> str:
    """What the recipe names by a relative path is written relative to `file`."""
    written = relative_paths(request.layers(recipe))
    for model in (member.model for member in members(recipe)):
        if written & {model, str(Path(model).parent)}:  # a folder stands for the model in it
            written |= set(split_parts(model))
    relative = {
        mount.source: _from(file.parent, mount.source)
        for mount in engine_for(recipe).launch(recipe).mounts
        if mount.source in written
    }
    return render(recipe, relative=relative)


def with_command(text: str, recipe: Recipe, request: RenderRequest, file: Path) -> str:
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


def changes_to(file: Path, *wanted: str) -> str:
    """A diff to the first text, unless the file holds one of them. The header's command is left out."""
    held = _AGAIN_LINES.sub("", read_text(file, _MAX_BYTES)) if file.exists() else ""
    if held in wanted:
        return ""
    return "".join(difflib.unified_diff(held.splitlines(True), wanted[0].splitlines(True), str(file), "rendered now"))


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
