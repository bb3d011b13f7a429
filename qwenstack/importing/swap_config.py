"""llama-swap's config: a command for each model, which that proxy starts on request behind one port."""

import re
import shlex
from dataclasses import replace
from typing import Any

from qwenstack.engines.values import Fields
from qwenstack.errors import InputError
from qwenstack.findings import Finding
from qwenstack.importing.formats import SWAP_PROXY
from qwenstack.importing.found import FoundLaunch
from qwenstack.importing.reading import Reading
from qwenstack.importing.service import list_of, mapping_of, pairs_of, text_of, texts_of
from qwenstack.importing.shells.script import Command
from qwenstack.importing.shells.windows import split_command_line
from qwenstack.importing.starts import of_script
from qwenstack.importing.unknown import shown, unknown
from qwenstack.yamlio import Document

_PROXY_PORT = "8080"
_MACRO = re.compile(r"\$\{(env\.)?([\w-]+)\}")
_WINDOWS = re.compile(r"(?i)\.exe\b|\b[a-z]:\\")
_NOT_CARRIED = {
    "filters": "Set the sampling under `flags`. For another set of them, add an entry to `more_models`.",
    "concurrencyLimit": "The engine queues what exceeds `parallel`.",
    "groups": "`loaded_models` says how many models stay in memory together.",
    "matrix": "`loaded_models` says how many models stay in memory together.",
    "profiles": "`loaded_models` says how many models stay in memory together.",
    "hooks": "`up` tries each model, and they are then loaded on request.",
    "peers": "Point your clients at those servers themselves.",
}


def is_swap_config(data: dict[str, Any]) -> bool:
    return any("cmd" in mapping_of(model) for model in mapping_of(data, "models").values())


def swap_launches(document: Document, reading: Reading) -> list[FoundLaunch]:
    config = mapping_of(document.data)
    for key in texts_of(config.get("apiKeys")):
        reading.watch("API_KEY", key)
    _note_the_rest(config, reading)
    launches, others = [], {}
    for name in mapping_of(config, "models"):
        notes: list[Finding] = []
        with reading.aside(notes):
            command = _command(name, document, reading)
            found = of_script([command], reading, in_container=False)
            if found:
                launch = _as_model(found[0], name, config, reading)
        if found:
            launches.append(replace(launch, notes=notes + launch.notes))
        else:
            others[name] = " ".join(word for word in command.argv[:2] if not word.startswith("-")) or "nothing"
    listed = shown(", ".join(f"{name} runs {program}" for name, program in others.items()))
    if not launches:
        cause = f"{reading.source} is a {SWAP_PROXY} config in which no model starts an engine itself: {listed}."
        raise InputError(cause, "If that is a script or a Compose project, import it instead.", code="no-launch")
    if others:
        reading.note(f"Left out the models that start no engine themselves: {listed}.", code="step-lost")
    return launches


def _command(name: str, document: Document, reading: Reading) -> Command:
    config = mapping_of(document.data)
    model = mapping_of(config, "models", name)
    macros = {"PORT": _PROXY_PORT, "MODEL_ID": name} | pairs_of(config.get("macros")) | pairs_of(model.get("macros"))

    def filled(text: str) -> str:
        with reading.nested():
            return reading.counted(_MACRO.sub(value, _without_comments(text)))

    def value(found: re.Match[str]) -> str:
        reading.spend()
        is_variable, key = found.groups()
        if key in reading.given:
            return reading.given[key]
        if is_variable:
            return "~" if key in {"HOME", "USERPROFILE"} else unknown(key)
        return filled(macros[key] or "") if key in macros else unknown(key)

    text, line = filled(text_of(model.get("cmd"))), document.lines.get(("models", name), 1)
    env = {key: filled(item or "") for key, item in pairs_of(model.get("env")).items()}
    return Command(_words(text, line, reading), env, line, ".", reached=True)


def _without_comments(text: str) -> str:
    lines = (line for line in text.replace("\0", "").split("\n") if not line.lstrip().startswith("#"))
    return "\n".join(re.sub(r"(?<!\S)\\[ \t]*+$", "", line) for line in lines).rstrip("\n")


def _words(text: str, line: int, reading: Reading) -> list[str]:
    """No shell runs the command: it is only split, by the rules of the system that llama-swap runs on."""
    if _WINDOWS.search(text):
        return split_command_line(text, reading)
    reading.spend(len(text) // 20)
    try:
        return shlex.split(text.replace("\\\n", " "))
    except ValueError:
        raise reading.unclosed("model's quote", line) from None


def _as_model(launch: FoundLaunch, name: str, config: dict[str, Any], reading: Reading) -> FoundLaunch:
    model = mapping_of(config, "models", name)
    _note_the_rest(model, reading)
    aliases = [text_of(mapping_of(alias).get("id", alias)) for alias in list_of(model.get("aliases"))]
    names = [name, *(alias.replace("${MODEL_ID}", name) for alias in aliases if alias)]
    fields: Fields = {"require_api_key": True} if config.get("apiKeys") else {}
    ttl = text_of(model.get("ttl"))
    ttl = text_of(config.get("globalTTL")) if ttl in {"", "-1"} else ttl
    if re.fullmatch(r"[1-9]\d{0,6}", ttl) and "idle_unload" in launch.importer.engine.keys:
        fields["idle_unload"] = ttl
    elif ttl not in {"", "0"}:
        reading.note(f"Left out `ttl: {ttl}`, so the model stays loaded.", "`qwenstack stop` frees its memory.")
    cause = f"{SWAP_PROXY}'s own address is not in its config, so the stack's port may be another."
    reading.note(cause, "Set `port` to the one that your clients use.", severity="info")
    return replace(launch, label=name, group="models", names=names, fields=fields)


def _note_the_rest(section: dict[str, Any], reading: Reading) -> None:
    for key, fix in _NOT_CARRIED.items():
        if section.get(key) not in (None, "0", {}, []):
            reading.note(f"Left out {SWAP_PROXY}'s `{key}`.", fix)
