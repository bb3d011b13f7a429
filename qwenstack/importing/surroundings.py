"""A container's labels and networks, by which a reverse proxy finds it."""

import re

from qwenstack.compose.names import ENGINE_SERVICE, STACK_LABEL
from qwenstack.engines.values import Fields
from qwenstack.importing.found import FoundLaunch
from qwenstack.importing.reading import Reading
from qwenstack.importing.secrets import holds_secret, is_secret
from qwenstack.importing.service import ComposeService, list_of, pairs_of, text_of, texts_of
from qwenstack.importing.unknown import is_unknown
from qwenstack.recipe.schema import STACK_NAME
from qwenstack.recipe.values import DOCKER_NAME, RESERVED_LABELS

# Docker's and Podman's own, which are no networks to join.
_MODES = {"", "default", "bridge", "host", "none", "private", "pasta", "slirp4netns"}
_CREDENTIAL = re.compile(r"(?i)auth\.users|basic_?auth|authorization|bearer ")


def surroundings(launch: FoundLaunch, old_port: str, reading: Reading) -> Fields:
    """`old_port` is the one that the engine had inside its container."""
    if (service := launch.service) is None:
        return {}
    networks, labels = _networks(service, reading), pairs_of(service.get("labels"))
    name = launch.group or launch.label
    is_renamed = STACK_LABEL in labels and name != ENGINE_SERVICE and re.fullmatch(STACK_NAME, name)
    return {
        "labels": _labels(labels, old_port, str(launch.importer.engine.dialect.port), reading),
        "networks": networks,
        "publish": False if networks and not list_of(service.get("ports")) else None,
        "service": name if is_renamed else None,
    }


def _networks(service: ComposeService, reading: Reading) -> list[str]:
    networks = []
    for name in dict.fromkeys([text_of(service.get("network_mode")), *texts_of(service.get("networks"))]):
        if is_unknown(name):
            reading.note_unknown("a network", name)
        elif name not in _MODES and re.fullmatch(DOCKER_NAME, name):
            networks.append(name)
        elif name not in _MODES:
            reading.note(f"Left out the network {name}.", "A recipe joins networks by name, under `networks`.")
    return networks


def _labels(given: dict[str, str | None], old_port: str, port: str, reading: Reading) -> dict[str, str]:
    labels = {}
    for name, written in given.items():
        value = written or ""
        if not name or name.startswith(RESERVED_LABELS):
            continue
        if is_unknown(name + value):
            reading.note_unknown(f"the label {name}", name + value)
        elif (
            is_secret(name.replace(".", "_"))
            or _CREDENTIAL.search(name + value)
            or holds_secret(value, reading.secrets)
        ):
            fix = "Put it into a Compose file of your own, and name that as `compose_override`."
            reading.note(f"Left out the label {name}, which may hold a secret.", fix)
        else:
            labels[name] = re.sub(rf"(?<![\w.]){re.escape(old_port)}(?![\w.])", port, value) if old_port else value
            if labels[name] != value:
                reading.note(f"The label {name} now says {port}, the engine's port in its container.", severity="info")
    return labels
