"""`catalog`: adds, refreshes, lists and removes catalogs. A new copy counts only once its record is written."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel

from qwenstack.engines import all_engines
from qwenstack.engines.needs import packaged_images
from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.catalogs import RECORD_VERSION, AddedCatalog, added_catalogs, catalogs_dir, on_trial
from qwenstack.facts.models.entries import packaged_entries
from qwenstack.findings import Finding
from qwenstack.preparing.catalogs.index import INDEX
from qwenstack.preparing.catalogs.sources import CatalogFiles, files_from, spelt_out
from qwenstack.preparing.catalogs.vetting import demands, replacements
from qwenstack.progress import Report
from qwenstack.recipe.builtins import builtin_names
from qwenstack.redaction import printable
from qwenstack.state.files import read_json, write_atomically, write_json
from qwenstack.state.locks import exclusive

BUILT_IN = "built-in"


class ListedCatalog(BaseModel):
    name: str
    source: str
    commit: str | None = None
    fetched: datetime | None = None
    """None for the packaged one, which is as old as the release."""
    models: list[str] = []
    recipes: list[str] = []
    images: list[str] = []
    agreed: list[str] = []
    """What it does beyond the limits."""
    problem: str | None = None
    """Why it is not in use."""

    @property
    def origin(self) -> str:
        return self.problem or self.source + (f" at {self.commit[:7]}" if self.commit else "")

    @property
    def age(self) -> str:
        if self.fetched is None:
            return "-"
        days = (datetime.now(UTC) - self.fetched).days
        return "today" if days < 1 else "1 day" if days == 1 else f"{days} days"


class CatalogList(BaseModel):
    catalogs: list[ListedCatalog]


def list_catalogs() -> CatalogList:
    packaged = ListedCatalog(
        name=BUILT_IN,
        source=f"qwenstack {version('qwenstack')}",
        models=[entry.title.lower() for entry in packaged_entries()],
        recipes=builtin_names(),
        images=[image for engine in all_engines() for image in packaged_images(engine)],
    )
    usable = {catalog.name: _listed(catalog) for catalog in added_catalogs()}
    problem = "not in use: its copy is damaged, or from a newer qwenstack"
    added = [usable.get(name) or ListedCatalog(name=name, source="", problem=problem) for name in _stored_names()]
    return CatalogList(catalogs=[packaged, *added])


def _listed(catalog: AddedCatalog) -> ListedCatalog:
    return ListedCatalog(**asdict(catalog), models=[*catalog.files("models")], recipes=[*catalog.files("recipes")])


def add_catalog(source: str, report: Report, agree: Sequence[str] = ()) -> None:
    """Adding the same source again refreshes it. `agree` holds the code that a refusal has shown."""
    with exclusive("catalogs", "the catalogs"):
        files = files_from(source := spelt_out(source))
        name = files.index.name
        earlier = next((each for each in added_catalogs() if each.name == name), None)
        if name == BUILT_IN:
            raise InputError(f"A catalog cannot be called {BUILT_IN}.", "Change `name` in its catalog.yml.")
        if earlier and earlier.source != source:
            cause = f"There is already a catalog {name}, from {earlier.source}."
            raise InputError(cause, f"To change its source, first run: qwenstack catalog remove {name}")
        read_json(_record(name), RECORD_VERSION)  # one from a newer qwenstack is never overwritten
        _store(name, source, files, earlier, agree, report)


def update_catalogs(name: str | None, report: Report, agree: Sequence[str] = ()) -> None:
    """Refreshes one or all. One that fails keeps its last good copy, and does not stop the others."""
    failures: list[Finding] = []
    with exclusive("catalogs", "the catalogs"):
        usable = {catalog.name: catalog for catalog in added_catalogs()}
        if not (names := [_stored(name)] if name else _stored_names()):
            report("No catalog is added, and the built-in one comes with each release: qwenstack catalog add SOURCE")
        for each in names:
            if (earlier := usable.get(each)) is None:
                fix = f"Upgrade qwenstack, or run `qwenstack catalog remove {each}` and add it again."
                failures.append(Finding("error", f"The copy of {each} is damaged, or from a newer qwenstack.", fix))
                continue
            try:
                _store(each, earlier.source, files_from(earlier.source), earlier, agree, report)
            except QwenstackError as error:
                failures += [*error.findings, Finding("info", f"{each} stays as it was on {earlier.fetched[:10]}.")]
    if failures:
        raise QwenstackError.from_findings(failures)


def remove_catalog(name: str, report: Report) -> None:
    with exclusive("catalogs", "the catalogs"):
        _record(name := _stored(name)).unlink()
        _prune(name, None)
    report(f"Removed {name}. Stacks that came from it go on as they are.")


def _store(
    name: str, source: str, files: CatalogFiles, earlier: AddedCatalog | None, agree: Sequence[str], report: Report
) -> None:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    copy = f"{name}.{_digest(files.texts)}"
    catalog = AddedCatalog(name, source, copy, now, files.commit, files.index.images)
    folder = catalogs_dir() / copy
    try:
        for file, text in {INDEX: f"version: 1\nname: {name}\n", **files.texts}.items():
            write_atomically(folder / file, text)
        replaced = replacements(catalog)
        with on_trial(catalog := replace(catalog, replaces=list(replaced))):
            asked = [*(f"{file} replaces the built-in {old}" for file, old in replaced.items()), *demands(catalog)]
            catalog = replace(catalog, agreed=[printable(line) for line in asked])
            _check_consent(catalog, earlier.agreed if earlier else [], agree)
            write_json(_record(name), RECORD_VERSION, asdict(catalog))
    except QwenstackError as error:
        shorter = (replace(each, cause=each.cause.replace(f"{folder}/", "")) for each in error.findings)
        raise type(error).from_findings(shorter) from None
    finally:
        _prune(name, next((each.copy for each in added_catalogs() if each.name == name), None))
    is_same = earlier and (earlier.copy, earlier.images) == (copy, catalog.images)
    counts = f"models: {len(catalog.files('models'))}, recipes: {len(catalog.files('recipes'))}"
    report(f"{name} {'is unchanged' if is_same else 'is updated' if earlier else 'is added'} ({counts}).")


def _check_consent(catalog: AddedCatalog, before: Sequence[str], agree: Sequence[str]) -> None:
    """The code stands for these very lines, so it does not cover what the source serves the next time."""
    new = [line for line in catalog.agreed if line not in before]
    if new and (code := _digest([catalog.source, new])) not in agree:
        raise QwenstackError(
            f"The catalog {catalog.name} asks for more than a catalog may do by itself. "
            "Such settings can run its author's code, read your files or open the server.",
            f"If you trust it with all of that, run the same command with --agree {code}",
            evidence="\n".join(new),
            code="needs-consent",
        )


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _record(name: str) -> Path:
    return catalogs_dir() / f"{name}.json"


def _stored_names() -> list[str]:
    return sorted(path.stem for path in catalogs_dir().glob("*.json"))


def _stored(name: str) -> str:
    if (name := name.strip().lower()) not in (names := _stored_names()):
        fix = f"The added ones are: {', '.join(names)}." if names else "Add one: qwenstack catalog add SOURCE"
        raise InputError(f"There is no added catalog {printable(name)}.", fix)
    return name


def _prune(name: str, kept: str | None) -> None:
    for folder in catalogs_dir().glob(f"{name}.*/"):
        if folder.name != kept:
            shutil.rmtree(folder, ignore_errors=True)
