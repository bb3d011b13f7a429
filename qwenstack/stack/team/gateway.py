"""The data that a stack's proxy keeps in its volume."""

from dataclasses import dataclass
from typing import Any

from qwenstack.compose import names
from qwenstack.errors import QwenstackError
from qwenstack.plain import parse_json
from qwenstack.runtime.archives import read_files, write_file
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.stacks import Stack, containers_of

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Gateway:
    daemon: Daemon
    container_id: str
    is_running: bool

    @classmethod
    def of(cls, daemon: Daemon, stack: Stack) -> "Gateway":
        for found in containers_of(daemon, stack.name):
            is_proxy = found["Labels"].get(names.ROLE_LABEL) == names.PROXY_SERVICE
            if is_proxy and names.PROXY_DATA in [mount["Destination"] for mount in found["Mounts"]]:
                return cls(daemon, found["Id"], found["State"] == "running")
        raise QwenstackError(
            f"{stack.name} has no proxy that tells people apart.",
            f"qwenstack up {stack.name} --with proxy",
            code="no-proxy",
        )

    def records(self, name: str) -> dict[str, dict[str, Any]]:
        """The JSON file of that name, or those in that folder."""
        records = {}
        for file, content in read_files(self.daemon, self.container_id, f"{names.PROXY_DATA}/{name}").items():
            if not file.endswith(".json"):
                continue
            records[file] = record = parse_json(content.decode(errors="replace"))
            if not isinstance(record, dict) or record.get("version") != FORMAT_VERSION:
                raise QwenstackError(
                    f"The proxy's file {file} is damaged, or from a newer qwenstack.",
                    f"Upgrade qwenstack, or remove that file from {names.PROXY_DATA} in the proxy's container.",
                    code="unreadable-state",
                )
        return records

    def replace_file(self, name: str, text: str) -> None:
        """A proxy that runs sees either the old text or the new."""
        path, api = f"{names.PROXY_DATA}/{name}", self.daemon.sdk.api
        write_file(self.daemon, self.container_id, f"{path}.new" if self.is_running else path, text.encode())
        if self.is_running:
            execution = api.exec_create(self.container_id, ["mv", f"{path}.new", path])["Id"]
            said = api.exec_start(execution).decode(errors="replace")
            if api.exec_inspect(execution)["ExitCode"]:
                raise QwenstackError(f"The proxy could not store {name}.", "Try again.", evidence=said)
