"""What every add-on's service has in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from qwenstack.compose import names
from qwenstack.compose.configs import declared_configs, files_label, mounted_configs
from qwenstack.compose.document import Noted, literal
from qwenstack.compose.front import outside_networks, own_labels
from qwenstack.compose.keys import after_the_key, key_mounts
from qwenstack.compose.service import bind_mount, log_rotation
from qwenstack.recipe.schema import Mount, Recipe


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
    mounts: Sequence[Mount] = ()
    waits_for_engine: bool = True
    reads_key: bool = False

    def entries(self, recipe: Recipe, home: str | None, relative: Mapping[str, str]) -> dict[str, dict[str, Any]]:
        name = names.addon_service(recipe.service, self.name)
        mounts = [bind_mount(recipe, mount, home, relative) for mount in self.mounts]
        return {
            "services": {name: self._service(recipe, name, mounts)},
            "volumes": {name: {"labels": names.labels(recipe.name, self.name)}} if self.data_folder else {},
            "configs": declared_configs(name, self.files),
        }

    def _service(self, recipe: Recipe, name: str, mounts: list[Any]) -> dict[str, Any]:
        outside = outside_networks(recipe, self.name)
        volumes = [f"{name}:{self.data_folder}"] if self.data_folder else []
        after_the_engine = Noted(
            {recipe.service: {"condition": "service_healthy"}},
            "Memory taken while the engine starts would distort its measure of what is free.",
        )
        service = {
            "image": literal(recipe.addon_images.get(self.name, self.image)),
            **self.settings,
            "networks": outside and ["default", *outside],
            "configs": mounted_configs(name, self.files),
            "volumes": [
                *self.settings.get("volumes", []),
                *volumes,
                *mounts,
                *(key_mounts(recipe) if self.reads_key else []),
            ],
            "depends_on": after_the_engine if self.waits_for_engine else after_the_key(recipe),
            "restart": recipe.container.restart,
            "logging": log_rotation(),
            "labels": names.labels(recipe.name, self.name) | own_labels(recipe, self.name) | files_label(self.files),
        }
        return {key: value for key, value in service.items() if value}
