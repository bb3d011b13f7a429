"""A launch's engine flags and environment, with secrets and unknown values taken out."""

import re
from dataclasses import dataclass, field
from typing import Any

from qwenstack.engines.argv import Flags, dashed, json_text
from qwenstack.engines.base import Engine
from qwenstack.errors import InputError
from qwenstack.importing.launches import Launch
from qwenstack.importing.reading import Reading
from qwenstack.importing.secrets import holds_secret, is_secret
from qwenstack.importing.service import list_of, mapping_of, texts_of
from qwenstack.importing.unknown import how_to_supply, is_unknown, shown, unknown
from qwenstack.redaction import API_KEY_VARIABLE, looks_secret
from qwenstack.yamlio import Document

_KEY_FLAGS = ("api-key", "api-key-file")
_MODEL_FLAGS = ("model", "hf-repo", "hf-file")
_HUB_TOKENS = {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HUGGINGFACE_HUB_TOKEN", "HUGGINGFACE_TOKEN"}
# Outside a container these describe the host's own files, and would break the image's.
_HOST_ONLY = re.compile(r"(?!TRITON_PTXAS).*PATH|.*_HOME|.*_(?:DIR|ROOT|CACHE)|HOME|LD_PRELOAD|VIRTUAL_ENV|CONDA_.*")


@dataclass
class Arguments:
    flags: Flags
    env: dict[str, str] = field(default_factory=dict)
    pass_env: list[str] = field(default_factory=list)
    needs_key: bool = False


def read_arguments(launch: Launch, engine: Engine, reading: Reading) -> Arguments:
    for name, value in launch.env.items():
        reading.watch(name, value or "")
    env = dict(launch.env)
    flags = _flags_from_env(env, engine) | _flags_from_argv(launch.argv, engine, reading)
    if engine.argparse and isinstance(flags.get("config"), str):
        flags = _with_config_file(flags, engine, reading)
    arguments = Arguments({})
    for name, value in flags.items():
        for item in texts_of(value):
            reading.watch(name, item)
    for name, value in flags.items():
        _add_flag(arguments, name, value, engine, reading)
    for name, value in env.items():
        if launch.service is None and _HOST_ONLY.fullmatch(name):
            reading.note(f"Left out {name}, which names a place on the host.", severity="info")
        else:
            _add_variable(arguments, name, value, engine, reading)
    if arguments.needs_key:
        reading.note(
            "The API key stays out of the recipe, which will not start without one.",
            f"export {API_KEY_VARIABLE}=...",
            code="secret-replaced",
        )
    return arguments


def _flags_from_env(env: dict[str, str | None], engine: Engine) -> Flags:
    """Takes the variables that stand for flags out of `env`."""
    flags: Flags = {}
    for name, value in list(env.items()):
        negated = name.replace("LLAMA_ARG_NO_", "LLAMA_ARG_")
        flag = engine.catalog.find_by_variable(name) or engine.catalog.find_by_variable(negated)
        if flag is None or not value or is_secret(name) or (flag.values == "0" and is_unknown(value)):
            continue
        is_on = value.lower() in {"1", "true", "on", "yes", "enabled"}
        flags[flag.name] = value if flag.values != "0" else is_on and name in flag.env
        del env[name]
    return flags


def _flags_from_argv(argv: list[str], engine: Engine, reading: Reading) -> Flags:
    reading.spend(40 * len(argv))  # an unknown flag is compared with every known one
    flags, loose = engine.syntax.read(_as_meant(argv, engine))
    if engine.argparse and loose and "model" not in flags and loose[0] not in {"...", "\u2026"}:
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
        last = engine.catalog.find(words[-1]) if words and words[-1].startswith("-") else None
        if last and last[0].values == "0" and word.lower() in {"true", "false"}:
            words[-1] += f"={word}"
        elif space and spelling.startswith("-") and engine.catalog.find(spelling):
            words += [spelling, value.strip()]  # a Compose list item such as "--port 8000"
        else:
            words.append(word)
    return words


def _with_config_file(flags: Flags, engine: Engine, reading: Reading) -> Flags:
    """vLLM's `--config FILE` holds more flags."""
    if (text := reading.neighbour(flags["config"])) is None:
        return flags
    merged: Flags = {}
    for name, value in mapping_of(Document(text, flags["config"]).data).items():
        engine.syntax.add(merged, f"--{name}", json_text(value) if isinstance(value, dict) else value)
    return merged | {name: value for name, value in flags.items() if name != "config"}


def _add_flag(arguments: Arguments, name: str, value: Any, engine: Engine, reading: Reading) -> None:
    items = [item.replace("\\u0000", "\0") for item in texts_of(value)]
    text = " ".join(items)
    is_known = name in engine.catalog.flags
    if name in _KEY_FLAGS:
        arguments.needs_key |= bool(text)
    elif name == "hf-token":
        _add_variable(arguments, "HF_TOKEN", text, engine, reading)
    elif looks_secret(text) or (not is_known and items and (is_secret(name) or holds_secret(text, reading.secrets))):
        reading.note(f"Left out {dashed(name)}: its value holds a secret.", code="secret-replaced")
    elif is_unknown(text) and name in _MODEL_FLAGS:
        raise InputError(
            f"{reading.source} does not say which model it serves: it is {shown(text)}.",
            how_to_supply(text),
            code="unknown-value",
        )
    elif is_unknown(text + name):
        known = [item for item in list_of(value) if not is_unknown(str(item))] if len(items) > 1 else []
        reading.note_unknown(f"part of {dashed(name)}" if known else dashed(name), text + name)
        arguments.flags |= {name: known} if known else {}
    elif value != "" or name not in {*engine.settings.values(), "port"}:
        arguments.flags[name] = value


def _add_variable(arguments: Arguments, name: str, value: str | None, engine: Engine, reading: Reading) -> None:
    is_literal = bool(value) and not is_unknown(value or "")
    if name in {engine.key_variable, "LLAMA_ARG_API_KEY", API_KEY_VARIABLE}:
        arguments.needs_key |= value != ""
    elif name in _HUB_TOKENS:
        if is_literal:
            reading.note(
                "The Hugging Face token stays out of the recipe.", "export HF_TOKEN=...", code="secret-replaced"
            )
    elif name in {"VLLM_API_KEY", "LLAMA_API_KEY"} or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.]*", name):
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
