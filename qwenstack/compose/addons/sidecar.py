"""What every add-on's service has in common."""

from dataclasses import dataclass, field
from typing import Any

from qwenstack.compose import names
from qwenstack.compose.configs import declared_configs, files_label, mounted_configs
from qwenstack.compose.document import Noted, literal
from qwenstack.compose.front import outside_networks, own_labels
from qwenstack.compose.service import log_rotation
from qwenstack.recipe.schema import Recipe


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

    def service_name(self, recipe: Recipe) -> str:
        return names.addon_service(recipe.service, self.name)

    def service(self, recipe: Recipe) -> dict[str, Any]:
        service = {"image": literal(recipe.addon_images.get(self.name, self.image)), **self.settings}
        if outside := outside_networks(recipe, self.name):
            service["networks"] = ["default", *outside]
        labels: dict[str, Any] = {**names.labels(recipe.name, self.name), **own_labels(recipe, self.name)}
        if self.files:
            service["configs"] = mounted_configs(self.service_name(recipe), self.files)
            labels |= files_label(self.files)
        if self.data_folder:
            service["volumes"] = [f"{self.service_name(recipe)}:{self.data_folder}"]
        if self.waits_for_engine:
            service["depends_on"] = Noted(
                {recipe.service: {"condition": "service_healthy"}},
                "Memory taken while the engine starts would distort its measure of what is free.",
            )
        return service | {"restart": recipe.container.restart, "logging": log_rotation(), "labels": labels}

    def configs(self, recipe: Recipe) -> dict[str, Any]:
        return declared_configs(self.service_name(recipe), self.files)

    def volumes(self, recipe: Recipe) -> dict[str, Any]:
        volume = {"labels": names.labels(recipe.name, self.name)}
        return {self.service_name(recipe): volume} if self.data_folder else {}
