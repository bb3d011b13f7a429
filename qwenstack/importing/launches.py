"""Finds the launches in a text, whichever format it has."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePath

from qwenstack.errors import InputError
from qwenstack.findings import Finding
from qwenstack.importing.compose_file import ComposeFile
from qwenstack.importing.found import FoundLaunch
from qwenstack.importing.own_file import own_helpers, without_our_parts
from qwenstack.importing.paste import PasteLanguage, narrowings, sections
from qwenstack.importing.presets import preset_launches, routed_models
from qwenstack.importing.reading import OverLimit, Reading
from qwenstack.importing.refusals import no_launch
from qwenstack.importing.service import mapping_of
from qwenstack.importing.shells.cmd import read_cmd
from qwenstack.importing.shells.powershell import read_powershell
from qwenstack.importing.shells.script import Command
from qwenstack.importing.shells.sh import read_sh
from qwenstack.importing.spark_recipe import SparkRecipe, is_spark_recipe
from qwenstack.importing.starts import of_script, of_service
from qwenstack.importing.swap_config import is_swap_config, swap_launches
from qwenstack.yamlio import Document

_READERS: dict[str, Callable[[str, Reading], list[Command]]] = {
    "sh": read_sh,
    "cmd": read_cmd,
    "powershell": read_powershell,
}


def find_launches(text: str, reading: Reading) -> list[FoundLaunch]:
    """Those that a plain run would reach come first."""
    launches: list[FoundLaunch] = []
    failures: list[InputError] = []
    reading.spend(4 * text.count("\n"))
    for dialect, code in sections(text, PurePath(reading.source).suffix.lower()):
        was_read = False
        for attempt in dict.fromkeys([code, *narrowings(dialect, code)]):
            notes: list[Finding] = []
            try:
                with reading.aside(notes):
                    found = list(_launches_in(dialect, attempt, reading))
                    _note_skipped(code, attempt, reading)
            except OverLimit:
                raise
            except InputError as failure:
                if not was_read:  # or else the narrowing made the fault, and not the text
                    failures.append(failure)
                continue
            was_read = True
            launches += [replace(launch, notes=notes + launch.notes) for launch in found]
            if found:
                break
    if not launches:
        raise failures[0] if failures else no_launch(text, reading)
    models = [model for launch in launches for model in routed_models(launch, reading)]
    return sorted(models, key=lambda launch: not launch.reached)


def _note_skipped(code: str, attempt: str, reading: Reading) -> None:
    read = {number for number, line in enumerate(attempt.split("\n"), 1) if line.strip()}
    lines = enumerate(code.split("\n"), 1)
    if skipped := [str(number) for number, line in lines if line.strip() and number not in read]:
        reading.note(
            f"The text did not read as a whole, so these lines were taken for prose: {', '.join(skipped[:30])}.",
            "If one of them holds a setting, add it to the recipe.",
            severity="info",
            code="lines-skipped",
        )


def _launches_in(dialect: PasteLanguage, code: str, reading: Reading) -> list[FoundLaunch]:
    if dialect == "ini":
        return preset_launches(code, reading)
    if dialect != "yaml":
        return of_script(_READERS[dialect](code, reading), reading, in_container=False)
    reading.spend(characters=4 * len(code))
    document = Document(code, reading.source)
    if is_swap_config(mapping_of(document.data)):
        return swap_launches(document, reading)
    if is_spark_recipe(mapping_of(document.data)):
        return [_of_spark_recipe(SparkRecipe(document, reading), reading)]
    return _of_compose_file(ComposeFile(document, reading), reading)


def _of_spark_recipe(recipe: SparkRecipe, reading: Reading) -> FoundLaunch:
    if not (launch := of_service(recipe.service(), reading)):
        raise recipe.refusal()
    return replace(launch, argv=recipe.completed(launch.importer, launch.argv), label="command")


def _of_compose_file(compose: ComposeFile, reading: Reading) -> list[FoundLaunch]:
    launches: dict[str, FoundLaunch] = {}
    helpers = own_helpers(compose)
    names = [name for name in compose.names() if name not in helpers]
    for name in names:
        notes: list[Finding] = []
        with reading.aside(notes):
            service, fields = without_our_parts(name, compose, reading)
            launch = of_service(service, reading)
        if launch:
            is_default = "profiles" not in service
            launches[name] = replace(launch, label=name, notes=notes + launch.notes, reached=is_default, fields=fields)
    if others := [name for name in names if name not in launches]:
        reading.note(
            f"Left out the other services: {', '.join(others)}.",
            "`qwenstack up` downloads the model, and `--with` adds a web page, monitoring or a proxy.",
            code="step-lost",
        )
    return list(launches.values())
