"""`connect --run`: starts a client with a stack's settings, and leaves the client's own files alone."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from qwenstack.clients.connect import Connection
from qwenstack.clients.definition import ClientCommand, Definition, Placeholders, load_definition
from qwenstack.clients.names import client_names
from qwenstack.clients.patch import overlaid, pruned
from qwenstack.clients.settings_file import merged_text, patch_for
from qwenstack.compose.names import project_name
from qwenstack.errors import InputError, QwenstackError
from qwenstack.redaction import API_KEY_VARIABLE


def launch_of(client: Definition) -> ClientCommand:
    if client.run is None:
        others = ", ".join(name for name in client_names() if load_definition(name).run)
        raise InputError(f"qwenstack cannot start {client.title}.", f"Leave --run out. It works for {others}.")
    if not shutil.which(program := client.run.command[0]):
        raise QwenstackError(f"`{program}` is not on the PATH.", f"Install {client.title}.", code="client-missing")
    return client.run


def run(made: Connection, arguments: Sequence[str]) -> int:
    """The client's exit code. The key travels in its environment alone."""
    launch, files = launch_of(made.client), made.client.files
    key = made.api_key or os.environ.get(API_KEY_VARIABLE) if made.target.has_key else "none"
    if not key:
        raise InputError(f"{made.target.name} needs an API key.", f"Export {API_KEY_VARIABLE}.")
    # The settings always name the variable, so that no key from the client's own files gets through.
    # The provider has a name of its own, or the client would merge it with one that --write left.
    provider = {"provider": f"{project_name(made.target.name)}-run"}
    values = Placeholders(replace(made.target, has_key=True), made.model, made.url, made.values.cures, provider)
    patches = [patch_for(file, values) for file in files]
    patches[0] = overlaid(patches[0], values.fill(launch.content))
    texts = [merged_text(file, patch) for file, patch in zip(files, patches, strict=True)]
    with tempfile.TemporaryDirectory(prefix="qwenstack-") as folder:
        paths = {f"file_{number}": f"{folder}/{file.names[0]}" for number, file in enumerate(files, 1)}
        for path, text in zip(paths.values(), texts, strict=True):
            Path(path).write_text(text, encoding="utf-8")
        values = values.with_values(settings=texts[0], **paths)
        settings = _dotted(pruned(patches[0])) if launch.setting_flag else ()
        flags = [word for setting in settings for word in (launch.setting_flag, setting)]
        keys = dict.fromkeys([API_KEY_VARIABLE, *launch.key_variables], key)
        trust = {made.client.trust_variable: made.target.trust_file} if made.target.trust_file else {}
        environment = {**os.environ, **values.fill(launch.environment), **keys, **trust}
        return _wait_for(
            [*values.fill(launch.command), *flags, *_with_version_arguments(launch, arguments)], environment
        )


def _with_version_arguments(launch: ClientCommand, arguments: Sequence[str]) -> list[str]:
    """Ours follow the user's, which may begin with a subcommand, but stay ahead of a `--`."""
    if not launch.arguments_from_version:
        return list(arguments)
    program = launch.command[0]
    said = subprocess.run([program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout
    if not (version := re.search(r"(\d+)\.\d+", said)):
        cause = f"`{program} --version` names no version, so its settings might be passed over."
        raise QwenstackError(cause, "Repair that installation, or use --write.", code="client-version")
    ours = [
        word for first, words in launch.arguments_from_version.items() if int(version[1]) >= first for word in words
    ]
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return [*arguments[:end], *ours, *arguments[end:]]


def _dotted(settings: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}={json.dumps(value, ensure_ascii=False)}"


def _wait_for(command: list[str], environment: dict[str, str]) -> int:
    """The terminal sends Ctrl-C to the client too, which decides what it means."""
    with subprocess.Popen(command, env=environment) as client:
        before = {signal.SIGINT: signal.signal(signal.SIGINT, signal.SIG_IGN)}
        for number in (signal.SIGTERM, signal.SIGHUP):
            before[number] = signal.signal(number, lambda received, _: client.send_signal(received))
        code = client.wait()
        for number, handler in before.items():
            signal.signal(number, handler)
    return code if code >= 0 else 128 - code
