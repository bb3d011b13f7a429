"""A Compose file's services, with `extends`, variables and env files resolved."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from qwenstack.compose.names import STACK_LABEL
from qwenstack.errors import InputError
from qwenstack.importing.env_file import env_entries
from qwenstack.importing.reading import Reading
from qwenstack.importing.service import ComposeService, list_of, mapping_of, pairs_of, text_of, texts_of
from qwenstack.importing.shells.script import Script
from qwenstack.importing.shells.sh_expand import Expander
from qwenstack.importing.shells.sh_words import Scanner
from qwenstack.yamlio import Document


class ComposeFile:
    def __init__(self, document: Document, reading: Reading) -> None:
        self._reading = reading
        self._data = mapping_of(document.data)
        if "apiVersion" in self._data:
            raise InputError(
                f"{reading.source} is a Kubernetes manifest, which cannot be imported.",
                "Put its image and arguments on a `docker run` line, and import that.",
            )
        # People also paste one service, with or without its name.
        bare = {"service": self._data} if {"image", "command"} & self._data.keys() else self._data
        self._services = mapping_of(self._data.get("services", bare))
        self._variables = Script(reading)
        for name, value in env_entries(reading.neighbour(".env") or "", reading):
            self._variables.assign(name, [self._interpolated(value)])

    def names(self) -> Iterator[str]:
        return (name for name, service in self._services.items() if isinstance(service, dict))

    def labels(self, name: str) -> dict[str, str | None]:
        return pairs_of(mapping_of(self._services, name).get("labels"))

    def service(self, name: str) -> ComposeService:
        service: ComposeService = self._interpolated(self._extended(name))
        environment: dict[str, str | None] = {}
        for entry in list_of(service.pop("env_file", None)):
            path = text_of(mapping_of(entry).get("path", entry))
            if (text := self._reading.neighbour(path)) is None:
                self._reading.note_unread(path)
            environment |= {key: self._interpolated(value) for key, value in env_entries(text or "", self._reading)}
        for key, value in pairs_of(service.get("environment")).items():
            environment[key] = (
                value if value is not None or not self._variables.values(key) else self._variables.text(key)
            )
        for key in ("entrypoint", "command"):
            if isinstance(service.get(key), str):
                service[key] = self._split(service[key], f"{name}: {key}")
        volumes = [*map(self._bound, list_of(service.get("volumes")))]
        inline = {}
        for entry in list_of(service.pop("configs", None)):
            source = text_of(mapping_of(entry).get("source", entry))
            target = text_of(mapping_of(entry).get("target")) or f"/{source}"
            config = self._interpolated(mapping_of(self._data, "configs", source))
            if "file" in config:
                volumes.append({"type": "bind", "source": config["file"], "target": target, "read_only": "true"})
            else:
                inline[target] = config.get("content")
        return service | {
            "configs": inline,
            "environment": environment,
            "volumes": volumes,
            "networks": self._joined(service),
        }

    def _joined(self, service: ComposeService) -> list[str]:
        """Docker's names of its networks. One that the file's own project makes has that project's name in front."""
        joined = []
        for key in list(mapping_of(service, "networks")) or texts_of(service.get("networks")):
            network = self._interpolated(mapping_of(self._data, "networks", key))
            is_external = text_of(network.get("external")).lower() == "true"
            name = text_of(network.get("name")) or text_of(mapping_of(network, "external").get("name"))
            if STACK_LABEL in pairs_of(network.get("labels")):
                continue
            if name or is_external:
                joined.append(name or key)
            elif key != "default":
                fix = f"To join it, find its full name with `docker network ls`, and add `networks: [PROJECT_{key}]`."
                self._reading.note(f"Left out the network {key}, which the file's own project makes.", fix)
        return joined

    def _extended(self, name: str) -> ComposeService:
        service = dict(mapping_of(self._services, name))
        if (link := service.pop("extends", None)) is None:
            return service
        if "file" in mapping_of(link):
            self._reading.note(
                f"What {name} takes from another file by `extends` was left out.",
                "Import the output of `docker compose config` instead.",
            )
            return service
        with self._reading.nested():
            parent = self._extended(text_of(mapping_of(link).get("service", link)))
        merged = {key: list_of(parent.get(key)) + list_of(service.get(key)) for key in ("volumes", "ports", "cap_add")}
        environment = pairs_of(parent.get("environment")) | pairs_of(service.get("environment"))
        labels = pairs_of(parent.get("labels")) | pairs_of(service.get("labels"))
        return parent | service | merged | {"environment": environment, "labels": labels}

    def _interpolated(self, value: Any) -> Any:
        self._reading.spend()
        if isinstance(value, dict):
            return {key.replace("\0", ""): self._interpolated(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._interpolated(item) for item in value]
        if not isinstance(value, str):
            return value
        value = self._reading.counted(value.replace("\0", ""))
        return Expander(self._variables).text(Scanner(value, self._reading).template()) if "$" in value else value

    def _split(self, command: str, place: str) -> list[str]:
        """Continuations and comment lines are shell habits that people bring along."""
        self._reading.spend(len(command) // 4)
        if re.search(r"\b(?:ba)?sh(?: +-\w+)* +-\w*c", command) is None:
            command = re.sub(r"(?m)^[ \t]*+#.*", "", command)
        try:
            return shlex.split(re.sub(r"(?<!\\)\\(?:\s|$)", " ", command))
        except ValueError:
            raise InputError(
                f"{self._reading.source}: {place} has a quote that is never closed.", "Close it."
            ) from None

    def _bound(self, volume: Any) -> Any:
        """A named volume that is really a host folder."""
        name, colon, rest = text_of(volume).partition(":")
        device = text_of(mapping_of(self._data, "volumes", name, "driver_opts").get("device"))
        return self._interpolated(device) + colon + rest if device.startswith(("/", "$", "~", ".")) else volume
