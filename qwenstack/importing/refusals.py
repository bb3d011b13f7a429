"""Says why a text gives no recipe, and which file would."""

import re

from qwenstack.engines.argv import Flags
from qwenstack.engines.importer import importers, other_server
from qwenstack.errors import InputError
from qwenstack.importing.formats import REFUSALS, SWAP_PROXY
from qwenstack.importing.found import FoundLaunch
from qwenstack.importing.reading import Reading
from qwenstack.importing.service import text_of
from qwenstack.importing.unknown import is_unknown, shown

_SCRIPT = re.compile(r"(?<![^\s\"'=\[,])[^\s\"'=\[,:]{1,200}\.(?:sh|bash|py|ps1|bat|cmd)(?![\w.-])")
_NOT_A_START = re.compile(r"(?m)^[ \t]*+(?:#|Exec(?:StartPre|StartPost|Stop|Reload)|source |\. ).*")
_WRITE_IT_OUT = "Import that script, and then add this file's image, mounts and variables to the recipe."


def no_launch(text: str, reading: Reading) -> InputError:
    cause, fix = _instead_of_a_launch(_NOT_A_START.sub("", text))
    return InputError(f"{reading.source} {cause}.", fix, code="no-launch")


def _instead_of_a_launch(text: str) -> tuple[str, str]:
    nothing = f"does not start {' or '.join(each.engine.title for each in importers())}"
    commands = " or ".join(f"`{each.command}`" for each in importers())
    formats = f"Give a Compose file, a {SWAP_PROXY} config, a preset file, or a command with its model: {commands}"
    for trait, answer in REFUSALS.items():
        if re.search(trait, text):
            return answer
    if other := other_server(text):
        return f"{nothing}. It names {other[0]}", formats
    if scripts := list(dict.fromkeys(_SCRIPT.findall(text))):
        return f"{nothing} itself. It runs {', '.join(scripts[-3:])}, which was not read", _WRITE_IT_OUT
    if program := re.search(r"(?m)^(?:ExecStart=|[ \t]*+entrypoint:[ \t]*+)[\s\[\"'-]*+([^\s\"',\]]+)", text):
        return f"{nothing} itself. It runs {program[1]}, which was not read", _WRITE_IT_OUT
    if re.search(r"(?m)^[ \t]++build:", text):
        return f"{nothing} itself. It builds an image and leaves the command to that", "Add the command to the service."
    return nothing, formats


def no_model(launch: FoundLaunch, flags: Flags, reading: Reading) -> InputError:
    cause, fix = _instead_of_a_model(launch, flags, reading)
    return InputError(shown(f"{reading.source}: the launch at {launch.label} {cause}."), shown(fix), code="no-model")


def _instead_of_a_model(launch: FoundLaunch, flags: Flags, reading: Reading) -> tuple[str, str]:
    if presets := flags.get("models-preset"):
        return (
            f"takes its models from {presets}, which is not in the imported file's folder or lists none",
            "Put it there and import again, or import that file alone. Its models become `more_models`.",
        )
    if folder := flags.get("models-dir"):
        return (
            f"serves whatever models lie in {folder}, and names none",
            "Add --model with one of them, import again, and list the others under `more_models`.",
        )
    if launch.is_wrapped or any(map(_SCRIPT.search, launch.program)):
        return f"runs {' '.join(launch.program)[:200]}, which chooses the model and was not read", _WRITE_IT_OUT
    hiding = {"file-unread", "unknown-value"} if any(map(is_unknown, launch.argv)) else {"file-unread"}
    if gaps := [note for note in reading.notes if note.code in hiding]:
        return f"names no model in what could be read. {gaps[-1].cause.removesuffix('.')}", gaps[-1].fix
    image = text_of((launch.service or {}).get("image"))
    if image and not launch.program and not launch.importer.starts_server(image):
        return f"leaves the model to the entrypoint of {image}", "Add --model with the model that this image serves."
    return "names no model", "Add --model to the command, in place of any arguments that it is handed when started."
