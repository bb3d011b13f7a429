"""Files whose text is kept in the Compose file, which so needs no other file. They map a container's path to text."""

import hashlib
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from ruamel.yaml.scalarstring import LiteralScalarString

from qwenstack.compose.document import Noted, literal

FILES_LABEL = "io.qwenstack.files"


def declared_configs(service: str, files: Mapping[str, str]) -> dict[str, Any]:
    return {_name(service, path): {"content": LiteralScalarString(literal(text))} for path, text in files.items()}


def mounted_configs(service: str, files: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"source": _name(service, path), "target": path} for path in files]


def files_label(files: Mapping[str, str]) -> dict[str, Any]:
    fingerprint = hashlib.sha256("".join(files.values()).encode()).hexdigest()[:12]
    note = "Changes with the scripts, so that new ones are applied."
    return {FILES_LABEL: Noted(fingerprint, note)} if files else {}


def _name(service: str, path: str) -> str:
    return f"{service}-{PurePosixPath(path).stem.removeprefix('qwenstack_')}"
