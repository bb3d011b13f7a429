"""llama.cpp's preset files: one section of flags for each model that its router serves."""

import re
from dataclasses import replace

from qwenstack.engines.argv import Flags
from qwenstack.engines.importer import Importer, importers
from qwenstack.errors import InputError
from qwenstack.findings import Finding
from qwenstack.importing.found import FoundLaunch
from qwenstack.importing.reading import Reading
from qwenstack.importing.service import mapping_of
from qwenstack.importing.volumes import file_text, volumes_of

_HEADER = re.compile(r"\[([^\]]*+)\]")
_SETTING = re.compile(r"([A-Za-z_][\w.-]*+)[ \t]*+=[ \t]*+(.*)")
_DEFAULTS = "*"
_FOR_THE_ROUTER = {"load-on-startup", "stop-timeout"}
_OFF = {"off", "disabled", "false", "0", "no"}


def preset_launches(text: str, reading: Reading) -> list[FoundLaunch]:
    """The models of a file that is imported alone. Empty for an INI file of some other program."""
    importer = next(each for each in importers() if "models-preset" in each.router_flags)
    settings = (_SETTING.match(line.strip()) for line in text.split("\n"))
    keys = [setting[1] for setting in settings if setting]
    catalog = importer.engine.dialect.catalog
    if 2 * sum(1 for key in keys if catalog.find(key) or catalog.find_by_variable(key)) < len(keys):
        return []
    sections = _sections(text, reading.source, importer, reading)
    if not sections:
        fix = "Add a section such as [qwen], with `model = FILE` in it."
        raise InputError(f"{reading.source} is a preset file with defaults and no model.", fix, code="no-model")
    return _models(FoundLaunch(importer, [], {}, label="presets"), {}, sections, reading)


def routed_models(launch: FoundLaunch, reading: Reading) -> list[FoundLaunch]:
    """One launch for each model in a router's preset file. Any other launch stays as it is."""
    importer, catalog = launch.importer, launch.importer.engine.dialect.catalog
    by_variable = {name: flag.name for name in launch.env if (flag := catalog.find_by_variable(name))}
    routing = {name: flag for name, flag in by_variable.items() if flag in importer.router_flags}
    argv, router = _without_router_flags(launch.argv, importer)
    router = {flag: launch.env[name] or "" for name, flag in routing.items()} | router
    path, notes = router.get("models-preset"), list(launch.notes)
    if not path or _flags_named(argv, importer) & set(importer.model_flags):
        return [launch]
    with reading.aside(notes):
        sections = _sections(file_text(launch, path, reading) or "", path, importer, reading)
        if "models-dir" in router:
            cause = f"Models in {router['models-dir']} that have no section in {path} were left out."
            reading.note(cause, "List them under `more_models`.")
    if not sections:
        return [launch]
    env = {name: value for name, value in launch.env.items() if name not in routing}
    return _models(_without_file(replace(launch, argv=argv, env=env, notes=notes), path), router, sections, reading)


def _without_router_flags(argv: list[str], importer: Importer) -> tuple[list[str], dict[str, str]]:
    rest, router, words = [], {}, iter(argv)
    for word in words:
        spelling, *attached = re.split("[= ]", word, maxsplit=1)
        if spelling.startswith("--") and (name := spelling[2:].replace("_", "-")) in importer.router_flags:
            router[name] = attached[0] if attached else next(words, "")
        else:
            rest.append(word)
    return rest, router


def _without_file(launch: FoundLaunch, path: str) -> FoundLaunch:
    if launch.service is None:
        return launch
    entries = zip(launch.service.get("volumes") or [], volumes_of(launch), strict=True)
    volumes = [entry for entry, volume in entries if volume.target != path]
    configs = {target: text for target, text in mapping_of(launch.service, "configs").items() if target != path}
    return replace(launch, service=launch.service | {"volumes": volumes, "configs": configs})


def _flags_named(argv: list[str], importer: Importer) -> set[str]:
    found = (importer.engine.dialect.catalog.find(re.split("[= ]", word)[0]) for word in argv if word.startswith("-"))
    return {each[0].name for each in found if each}


def _models(
    launch: FoundLaunch, router: dict[str, str], sections: dict[str, Flags], reading: Reading
) -> list[FoundLaunch]:
    """The router's own command line outranks every section."""
    importer, engine = launch.importer, launch.importer.engine
    overridden = _flags_named(launch.argv, importer) - {"alias"}
    most = router.get("models-max", "")
    fields = {"loaded_models": int(most[:3]) or len(sections)} if most.isdecimal() and len(sections) > 1 else {}
    models = []
    for name, flags in sections.items():
        notes: list[Finding] = []
        if not flags.keys() & set(importer.model_flags):
            with reading.aside(notes):
                flags |= _model_by_name(name, router.get("models-dir"), reading)
        own = {flag: value for flag, value in flags.items() if flag not in overridden}
        argv = engine.dialect.syntax.write(own, engine.dialect.catalog.versions[-1]) + launch.argv
        model = replace(launch, argv=argv, label=name, group=launch.label, names=[name], notes=launch.notes + notes)
        models.append(replace(model, fields=launch.fields | fields))
    return models


def _model_by_name(name: str, folder: str | None, reading: Reading) -> Flags:
    """A section without a model adds settings to the one of its name in the download cache or in --models-dir."""
    if "/" in name:
        return {"hf-repo": name}
    if folder is None:
        fix = "Add `model = FILE` to it, or import the command that starts the router."
        cause = f"[{name}] names no file, so it stands for a model in the router's --models-dir."
        reading.note(cause, fix, code="file-unread")
        return {}
    reading.note(
        f"[{name}] names no file, so it is taken for {name}.gguf in {folder}.",
        "If it is a folder there, correct `model`, and add its `projector` if it has one.",
    )
    return {"model": f"{folder}/{name}.gguf"}


def _sections(text: str, source: str, importer: Importer, reading: Reading) -> dict[str, Flags]:
    """Each model's flags, with the defaults. As in llama.cpp, `;` and `#` start a comment anywhere."""
    sections: dict[str, Flags] = {}
    name = "default"
    for number, line in enumerate(text.split("\n"), 1):
        reading.spend()
        if header := _HEADER.match(line.strip()):
            name = header[1].strip()
            sections[name] = {}
        elif not (line := re.split("[;#]", line)[0].strip()):
            continue
        elif not (setting := _SETTING.fullmatch(line)):
            reading.note(f"Left out {source}:{number}, which is neither a [section] nor `key = value`.")
        elif setting[1] in _FOR_THE_ROUTER:
            cause = f"Left out {setting[1]}: `up` tries each model, and the router then loads them on request."
            reading.note(cause, severity="info")
        elif setting[1] != "version":
            sections.setdefault(name, {}).update(_as_flag(setting[1], setting[2], importer))
    defaults = sections.pop(_DEFAULTS, {})
    return {name: defaults | flags for name, flags in sections.items()}


def _as_flag(key: str, value: str, importer: Importer) -> Flags:
    """A key is any spelling of a flag without its dashes, or the flag's variable."""
    catalog = importer.engine.dialect.catalog
    value = re.sub(r"""^(["'])(.*)\1$""", r"\2", value)
    flag, negated = catalog.find(key) or (catalog.find_by_variable(key), False)
    if flag is None and "_NO_" in key:
        flag, negated = catalog.find_by_variable(key.replace("_NO_", "_", 1)), True
    if flag is None:
        return {key: {"true": True, "false": False}.get(value, value)}
    if flag.values != "0":
        return {flag.name: value or None}
    is_on = value.lower() not in _OFF
    return {flag.name: not is_on if negated else is_on}
