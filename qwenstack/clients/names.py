"""The clients that `connect` knows: one YAML file each."""

import re
from pathlib import Path

from qwenstack.errors import InputError

DATA_FOLDER = Path(__file__).with_name("data")

_OTHER_NAMES = {"claude": "claude-code", "qwen": "qwen-code", "webui": "open-webui", "python": "openai"}


def client_names() -> list[str]:
    return sorted(path.stem for path in DATA_FOLDER.glob("*.yml"))


def client_named(text: str) -> str:
    """`Claude Code`, `openwebui` and `openai-sdk` are all understood."""
    known = _OTHER_NAMES | {name.replace("-", ""): name for name in client_names()}
    if name := known.get(re.sub(r"[\s_-]|(?:sdk|cli|agent)$", "", text.lower())):
        return name
    raise InputError(f"There is no client {text!r}.", f"The clients are {', '.join(client_names())}.")
