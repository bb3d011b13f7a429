"""A launch's engine flags and environment, with secrets and unknown values taken out."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from qwenstack.engines.argv import Flags, dashed, looks_like_flag
from qwenstack.engines.base import Engine
from qwenstack.engines.importer import Importer, importers
from qwenstack.errors import InputError
from qwenstack.importing.found import FoundLaunch
from qwenstack.importing.reading import Reading
from qwenstack.importing.secrets import holds_secret, is_secret
from qwenstack.importing.service import list_of, mapping_of, texts_of, value_text
from qwenstack.importing.unknown import how_to_supply, is_unknown, shown, unknown
from qwenstack.importing.untouched import split_untouched
from qwenstack.importing.volumes import file_text
from qwenstack.redaction import API_KEY_VARIABLE, looks_secret
from qwenstack.yamlio import Document

_WILDCARD = re.compile(r"(?![\[{])(?:[^\s:]*/[^\s/]*\*|\*\.\w+$)")
_HUB_TOKENS = {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HUGGINGFACE_HUB_TOKEN", "HUGGINGFACE_TOKEN"}
# Outside a container these describe the host's own files, and would break the image's.
_HOST_ONLY = re.compile(
    r".*PATH|.*_HOME|.*_(?:DIR|ROOT)|(?:HF|HUGGINGFACE|TRANSFORMERS)\w*_CACHE|HOME|LD_PRELOAD|VIRTUAL_ENV|CONDA_.*"
    r"|CC|CXX|LD|CUDACXX|CUDAHOSTCXX|.*NVCC|NVCC_.*|.*_(?:COMPILER|LAUNCHER)|PYTHON"
)
_LOOPBACK = re.compile(r"(?:localhost|127\.0\.0\.1):\d")
_HOLDS_A_PATH = re.compile(r"(?:^|[\s=:;,]|-[IL])(?:(?:~|\.{0,2})/[^/\s]|[A-Za-z]:\\|\.{1,2}\\)")


@dataclass
class Arguments:
    flags: Flags
    env: dict[str, str] = field(default_factory=dict)
    pass_env: list[str] = field(default_factory=list)
    needs_key: bool = False
    extra: list[str] = field(default_factory=list)
    """Words to pass on as they were written."""


def read_arguments(launch: FoundLaunch, is_fork: bool, reading: Reading) -> Arguments:
    importer = launch.importer
    for name, value in launch.env.items():
        reading.watch(name, value or "")
    env = dict(launch.env)
    strangers = [word for word in launch.argv if word[:1] == "-" and not importer.engine.dialect.catalog.find(word)]
    reading.spend(4 * len(launch.argv) + 40 * len(strangers))  # an unknown flag is compared with every known one
    argv = _as_meant(launch.argv, importer.engine)
    for word, following in pairwise([*argv, ""]):
        name, _, value = word.partition("=")
        reading.watch(name if looks_like_flag(word) else "", value or following.lstrip("-"))
    argv, extra = split_untouched(argv, importer, is_fork, reading)
    flags = _flags_from_env(env, importer) | _flags_from_argv(argv, importer, reading)
    if importer.config_flag and isinstance(flags.get(importer.config_flag), str):
        flags = _with_config_file(flags, importer.config_flag, launch, reading)
    arguments = Arguments({}, extra=extra)
    for name, value in flags.items():
        for item in texts_of(value):
            reading.watch(name, item)
    for name, value in flags.items():
        _add_flag(arguments, name, value, importer, reading)
        if name not in importer.text_flags and any(map(_WILDCARD.match, texts_of(arguments.flags.get(name)))):
            reading.note(
                f"{dashed(name)} holds a wildcard, which only a shell with the files at hand could expand.",
                "Write the real names into the recipe.",
                code="unknown-value",
            )
    for name, value in env.items():
        if launch.service is None and _describes_the_host(name, value or ""):
            reading.note(
                f"Left out {name}, which names a place or a program on the host.",
                "If the engine needs it, mount that under container.mounts, and set the variable under `env`.",
                severity="info",
            )
        else:
            _add_variable(arguments, name, value, importer, reading)
    if launch.service is None or launch.service.get("network_mode") == "host":
        _note_loopback(arguments, reading)
    arguments.needs_key |= bool(launch.fields.get("require_api_key"))
    if arguments.needs_key:
        reading.note(
            "The API key stays out of the recipe, which will not start without one.",
            f"export {API_KEY_VARIABLE}=...",
            code="secret-replaced",
        )
    return arguments


def _note_loopback(arguments: Arguments, reading: Reading) -> None:
    given = {dashed(name): value for name, value in arguments.flags.items()} | arguments.env
    if local := [name for name, value in given.items() if any(map(_LOOPBACK.search, texts_of(value)))]:
        reading.note(
            f"{', '.join(local)} names a port of this machine by its loopback, which a container does not share.",
            "Write the host's address on the network in its place.",
        )


def _describes_the_host(name: str, value: str) -> bool:
    if name == "TRITON_PTXAS_PATH" and value.startswith("/usr/local/cuda/"):
        return False  # the images have the toolkit there too
    if any(name in importer.cache_variables for importer in importers()):
        return True
    return bool(_HOST_ONLY.fullmatch(name) or (_HOLDS_A_PATH.search(value) and not is_secret(name)))


def _flags_from_env(env: dict[str, str | None], importer: Importer) -> Flags:
    """Takes the variables that stand for flags out of `env`."""
    flags: Flags = {}
    engine, prefix = importer.engine, importer.variable_prefix or ""
    for name, value in list(env.items()):
        negated = name.replace(f"{prefix}NO_", prefix)
        flag = engine.dialect.catalog.find_by_variable(name) or engine.dialect.catalog.find_by_variable(negated)
        if flag is None or not value or is_secret(name) or (flag.values == "0" and is_unknown(value)):
            continue
        is_on = value.lower() in {"1", "true", "on", "yes", "enabled"}
        flags[flag.name] = value if flag.values != "0" else is_on and name in flag.env
        del env[name]
    return flags


def _flags_from_argv(argv: list[str], importer: Importer, reading: Reading) -> Flags:
    flags, loose = importer.engine.dialect.syntax.read(argv)
    if importer.model_is_positional and loose and "model" not in flags and loose[0] not in {"...", "\u2026"}:
        flags["model"] = loose.pop(0)
    for word in filter(None, loose):
        if is_unknown(word):
            reading.note_unknown("some arguments", word)
        else:
            reading.note(f"Left out {word!r}, which follows no flag that takes a value.", "Check the quotes around it.")
    return flags


def _as_meant(argv: list[str], engine: Engine) -> list[str]:
    """Mends what an engine would refuse although its sense is plain."""
    words: list[str] = []
    for word in argv:
        spelling, space, value = word.partition(" ")
        last = engine.dialect.catalog.find(words[-1]) if words and words[-1].startswith("-") else None
        if last and last[0].values == "0" and word.lower() in {"true", "false"}:
            words[-1] += f"={word}"
        elif space and spelling.startswith("-") and engine.dialect.catalog.find(spelling):
            words += [spelling, value.strip()]  # a Compose list item such as "--port 8000"
        else:
            words.append(word)
    return words


def _with_config_file(flags: Flags, config_flag: str, launch: FoundLaunch, reading: Reading) -> Flags:
    if (text := file_text(launch, flags[config_flag], reading)) is None:
        reading.note(
            f"The flags in {flags[config_flag]} were not read: it is not in the imported file's folder.",
            "The recipe's own values outrank that file's. Put it beside the imported file, and import again.",
            code="file-unread",
        )
        return flags
    merged: Flags = {}
    document = Document(text, flags[config_flag])
    for name, value in mapping_of(document.data).items():
        given = value_text(document, (name,)) if isinstance(value, dict) else value
        launch.importer.engine.dialect.syntax.add(merged, f"--{name}", given)
    return merged | {name: value for name, value in flags.items() if name != config_flag}


def _add_flag(arguments: Arguments, name: str, value: Any, importer: Importer, reading: Reading) -> None:
    engine = importer.engine
    items = [item.replace("\\u0000", "\0") for item in texts_of(value)]
    text = " ".join(items)
    is_known = name in engine.dialect.catalog.flags
    if name in importer.key_flags:
        arguments.needs_key |= bool(text)
    elif name == "hf-token":
        _add_variable(arguments, "HF_TOKEN", text, importer, reading)
    elif looks_secret(text) or (not is_known and items and (is_secret(name) or holds_secret(text, reading.secrets))):
        reading.note(f"Left out {dashed(name)}: its value holds a secret.", code="secret-replaced")
    elif is_unknown(text) and name in importer.model_flags:
        raise InputError(
            f"{reading.source} does not say which model it serves: it is {shown(text)}.",
            how_to_supply(text),
            code="unknown-value",
        )
    elif is_unknown(text + name):
        known = [item for item in list_of(value) if not is_unknown(str(item))] if len(items) > 1 else []
        reading.note_unknown(f"part of {dashed(name)}" if known else dashed(name), text + name)
        arguments.flags |= {name: known} if known else {}
    elif value != "" or name not in {*engine.dialect.fields.values(), "port"}:
        arguments.flags[name] = value


def _add_variable(arguments: Arguments, name: str, value: str | None, importer: Importer, reading: Reading) -> None:
    is_literal = bool(value) and not is_unknown(value or "")
    if name in {*importer.key_variables, API_KEY_VARIABLE}:
        arguments.needs_key |= value != ""
    elif name in _HUB_TOKENS:
        if is_literal:
            reading.note(
                "The Hugging Face token stays out of the recipe.", "export HF_TOKEN=...", code="secret-replaced"
            )
    elif any(name in each.key_variables for each in importers()) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.]*", name):
        reading.note(f"Left out the variable {name.partition(' ')[0]}, which this engine cannot use.")
    elif value is None or value == unknown(name):
        arguments.pass_env.append(name)
    elif is_secret(name) or holds_secret(value, reading.secrets):
        arguments.pass_env.append(name)
        reading.note(
            f"{name} is handed on from your shell: it holds a secret.", f"export {name}=...", code="secret-replaced"
        )
    elif is_unknown(value):
        reading.note_unknown(name, value)
    else:
        arguments.env[name] = value
