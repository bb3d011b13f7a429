"""Somebody's launch command, script, Compose file or Spark recipe, as a recipe. Nothing in it is run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from qwenstack.engines import lint
from qwenstack.errors import InputError
from qwenstack.findings import Finding
from qwenstack.importing.convert import recipe_data
from qwenstack.importing.found import FoundLaunch
from qwenstack.importing.launches import find_launches
from qwenstack.importing.reading import Reading
from qwenstack.importing.secrets import scrubbed
from qwenstack.importing.several import several_models
from qwenstack.loading import recipe_from_data
from qwenstack.textfile import read_text
from qwenstack.userpath import user_path

_MOST_FINDINGS = 100


@dataclass(frozen=True)
class Imported:
    data: dict[str, Any]
    findings: list[Finding]
    """What was not carried over, then what is wrong or risky in the recipe itself."""


def import_file(path: str, variables: Mapping[str, str] | None = None, pick: str | None = None) -> Imported:
    """`path` may be `-`. `variables` override the file's own, and `pick` chooses among several launches."""
    source, folder = ("standard input", None) if path == "-" else (path, user_path(path).parent)
    return import_text(read_text(path), Reading(source, folder, variables or {}), pick)


def import_text(text: str, reading: Reading, pick: str | None = None) -> Imported:
    for name, value in reading.given.items():
        reading.watch(name, value)
    try:
        chosen = _picked(_with_a_model(find_launches(text, reading)), pick, reading)
        if len(chosen) > 1:
            data = several_models(chosen, reading)
        else:
            reading.notes += chosen[0].notes
            data = recipe_data(chosen[0], reading)
        findings = reading.notes + lint(recipe_from_data(data, reading.source))
    except InputError as error:
        error.findings = [scrubbed(found, reading.secrets) for found in error.findings]
        error.args = (error.findings[0].cause,)
        raise
    kept = sorted(dict.fromkeys(findings), key=lambda found: found.severity != "error")[:_MOST_FINDINGS]
    return Imported(data, [scrubbed(found, reading.secrets) for found in kept])


def _with_a_model(launches: list[FoundLaunch]) -> list[FoundLaunch]:
    """A command that names no model is a check or a mention, unless there is no other."""
    return [launch for launch in launches if launch.group or launch.may_name_model] or launches


def _picked(launches: list[FoundLaunch], pick: str | None, reading: Reading) -> list[FoundLaunch]:
    """One launch, or all the models on one port."""
    listed = ", ".join(f"{number} ({launch.label})" for number, launch in enumerate(launches, 1))
    if pick is None:
        group = launches[0].group
        chosen = [launch for launch in launches if launch.group == group] if group else launches[:1]
        if len(chosen) < len(launches):
            reading.note(
                f"Imported the first of {len(launches)} launches: {listed}.",
                f"`--pick {len(chosen) + 1}` takes the next.",
                code="several-launches",
            )
        return chosen
    if chosen := [launch for launch in launches if launch.group and pick == launch.group]:
        return chosen
    for number, launch in enumerate(launches, 1):
        if pick in {str(number), launch.label}:
            return [launch]
    raise InputError(f"{reading.source} has no launch {pick!r}.", f"Pick by number or name: {listed}.")
