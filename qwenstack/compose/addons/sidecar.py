"""What every add-on's service has in common."""

import hashlib
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from ruamel.yaml.scalarstring import LiteralScalarString

from qwenstack.compose import names
from qwenstack.compose.document import Noted, literal
from qwenstack.compose.service import log_rotation
from qwenstack.recipe.schema import Recipe

FILES_LABEL = "io.qwenstack.files"


def port_variable(service: str) -> str:
    return f"QWENSTACK_{service.upper()}_PORT"


def loopback_port(service: str, host_port: int, target: int) -> list[str]:
    """Whatever the engine binds to: the API key does not guard these pages."""
    return [f"127.0.0.1:${{{port_variable(service)}:-{host_port}}}:{target}"]


@dataclass(frozen=True)
class Sidecar:
    name: str
    image: str
    settings: dict[str, Any]
    """Compose settings of its own, with dollar signs already escaped."""
    files: dict[str, str] = field(default_factory=dict)
    """Path in the container to text. The text is kept in the Compose file, which so needs no other file."""
    data_folder: str | None = None
    """Kept in a named volume."""
    waits_for_engine: bool = True

    def service(self, recipe: Recipe) -> dict[str, Any]:
        service = {"image": literal(recipe.addon_images.get(self.name, self.image)), **self.settings}
        labels: dict[str, Any] = dict(names.labels(recipe.name, self.name))
        if self.files:
            service["configs"] = [{"source": self._config_name(path), "target": path} for path in self.files]
            fingerprint = hashlib.sha256("".join(self.files.values()).encode()).hexdigest()[:12]
            labels[FILES_LABEL] = Noted(fingerprint, "Changes with the configs, so that Compose applies new ones.")
        if self.data_folder:
            service["volumes"] = [f"{self.name}:{self.data_folder}"]
        if self.waits_for_engine:
            service["depends_on"] = Noted(
                {names.ENGINE_SERVICE: {"condition": "service_healthy"}},
                "Memory taken while the engine starts would distort its measure of what is free.",
            )
        return service | {"restart": recipe.container.restart, "logging": log_rotation(), "labels": labels}

    def configs(self) -> dict[str, Any]:
        return {
            self._config_name(path): {"content": LiteralScalarString(literal(text))}
            for path, text in self.files.items()
        }

    def volumes(self, recipe: Recipe) -> dict[str, Any]:
        return {self.name: {"labels": names.labels(recipe.name, self.name)}} if self.data_folder else {}

    def _config_name(self, path: str) -> str:
        return f"{self.name}-{PurePosixPath(path).stem}"
