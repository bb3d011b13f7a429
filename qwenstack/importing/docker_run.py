"""`docker run` and `podman run` options, as the Compose service that means the same."""

import re
from typing import Any

from qwenstack.importing.env_file import env_entries
from qwenstack.importing.reading import Reading
from qwenstack.importing.service import ComposeService, pairs_of
from qwenstack.importing.unknown import is_unknown, without_unknowns

_SHORT = {
    "d": "detach",
    "i": "interactive",
    "t": "tty",
    "q": "quiet",
    "P": "publish-all",
    "e": "env",
    "p": "publish",
    "v": "volume",
    "w": "workdir",
    "m": "memory",
    "u": "user",
    "l": "label",
    "h": "hostname",
}
_INCIDENTAL = {"detach", "interactive", "tty", "quiet", "rm", "replace", "sig-proxy", "disable-content-trust"}
_SWITCHES = _INCIDENTAL | {"init", "privileged", "publish-all", "read-only", "no-healthcheck", "oom-kill-disable"}
_SWITCHES |= {"env-host", "no-hosts", "rmi", "use-api-socket", "http-proxy", "tls-verify"}
_LISTS = {
    "env": "environment",
    "publish": "ports",
    "volume": "volumes",
    "device": "devices",
    "cap-add": "cap_add",
    "label": "labels",
    "security-opt": "security_opt",
    "entrypoint": "entrypoint",
}
_SINGLES = {
    "name": "container_name",
    "net": "network_mode",
    "network": "network_mode",
    "workdir": "working_dir",
    "memory": "mem_limit",
    "shm-size": "shm_size",
    "pull": "pull_policy",
}


def run_service(arguments: list[str], shell_env: dict[str, str], reading: Reading) -> ComposeService:
    """`arguments` are the words after `run`."""
    service: ComposeService = {}
    words = arguments[::-1]
    while words and "image" not in service:
        word = words.pop()
        if word.startswith("-") and word != "--":
            for option, value in _options(word, words):
                _add(service, option, value, reading)
        elif is_unknown(word) and not without_unknowns(word) and not re.search("(?i)image|img", word):
            reading.note_unknown("some `docker run` options", word)
        elif word not in {"", "--"}:
            service["image"] = word
    named = pairs_of(service.get("environment"))
    environment = service.pop("env_file", {}) | {
        name: shell_env.get(name) if value is None else value for name, value in named.items()
    }
    return service | {"environment": environment, "command": words[::-1]}


def _options(word: str, following: list[str]) -> list[tuple[str, str]]:
    def value_for(option: str, attached: str | None) -> str:
        if attached is not None or option in _SWITCHES:
            return attached or "true"
        return following.pop() if following and not following[-1].startswith("--") else ""

    if word.startswith("--"):
        option, equals, attached = word[2:].partition("=")
        return [(option, value_for(option, attached if equals else None))]
    options: list[tuple[str, str]] = []
    for position, letter in enumerate(word[1:20], 2):
        option = _SHORT.get(letter, letter)
        if option not in _SWITCHES:
            return [*options, (option, value_for(option, word[position:].removeprefix("=") or None))]
        options.append((option, "true"))
    return options


def _add(service: ComposeService, option: str, value: str, reading: Reading) -> None:
    if option in _LISTS:
        service.setdefault(_LISTS[option], []).append(value)
    elif option in {"net", "network"} and "network_mode" in service:
        service.setdefault("networks", []).append(value)
    elif option == "mount":
        service.setdefault("volumes", []).append(_mount(value))
    elif option == "ulimit":
        name, _, limits = value.partition("=")
        service.setdefault("ulimits", {})[name] = limits.partition(":")[0]
    elif option == "env-file":
        if (text := reading.neighbour(value)) is None:
            reading.note_unread(value)
        entries = {name: item.replace("$$", "$") for name, item in env_entries(text or "", reading)}
        service.setdefault("env_file", {}).update(entries)
    elif option.startswith(("health-", "no-health", "log-")):
        service["logging" if option.startswith("log-") else "healthcheck"] = value
    elif option not in _INCIDENTAL:
        service[
            _SINGLES.get(option, option if option in {"gpus", "ipc", "runtime", "restart", "init"} else f"--{option}")
        ] = value


def _mount(text: str) -> dict[str, Any]:
    fields = pairs_of(text.split(","))
    return {
        "source": fields.get("source") or fields.get("src"),
        "target": fields.get("target") or fields.get("dst") or fields.get("destination"),
        "bind": {"selinux": fields.get("relabel") or ("z" if {"z", "Z"} & fields.keys() else "")},
        "read_only": "true" if any(fields.get(key, "0") in {None, "true", "1"} for key in ("readonly", "ro")) else "",
    }
