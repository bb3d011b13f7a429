"""The private files from which clients read a stack's key, so that they need no variable and no Docker."""

import json
import shutil
from pathlib import Path
from urllib.parse import unquote

from qwenstack.clients.definition import Definition
from qwenstack.clients.target import ServedStack
from qwenstack.state.client_files import key_folder, key_folders, written_client_files
from qwenstack.state.files import write_atomically

NO_KEY = "qwenstack-no-key"
"""Stands in for a stack without a key. A client that finds none sends one of the user's other keys."""


def key_file_of(client: Definition, target: ServedStack) -> Path:
    return key_folder(target.daemon_key, target.name) / client.name


def write_key_file(path: Path, client: Definition, key: str) -> None:
    text = client.key_file.replace("<secret:json>", json.dumps(key)).replace("<secret>", key)
    if not path.exists() or path.read_text("utf-8") != text:
        write_atomically(path, text, mode=0o600)


def forget_unused_keys() -> None:
    """Delete the key files of the stacks that no client's settings hold any longer."""
    in_use = {stack for record in written_client_files().values() for stack in record.patches}
    for folder in key_folders():
        if unquote(folder.name) not in in_use:
            shutil.rmtree(folder)
