"""Whose GPU a launch runs on, where it is not NVIDIA's: the others come as device nodes."""

import re

from qwenstack.engines.backends import official_image
from qwenstack.engines.values import Fields
from qwenstack.facts.makers import FIRST_RENDER_NODE, RENDER_NODES, backend_in, backends, makers
from qwenstack.importing.found import FoundLaunch
from qwenstack.importing.reading import Reading
from qwenstack.importing.service import ComposeService, list_of, mapping_of, text_of

_NODE_BACKENDS = {name: backend for name, backend in backends().items() if not backend.driver}
_GROUP_KEYS = ("group_add", "--group-add")
# Back ends that take the same nodes, and that no recipe can name.
_OTHER_BACKENDS = re.compile(r"(?i)sycl|xpu|ipex|openvino|intel")


def take_maker(launch: FoundLaunch, data: Fields, image: str, reading: Reading) -> tuple[Fields, ComposeService | None]:
    """The fields that say so, and the service without what they stand for."""
    service, engine = launch.service, launch.importer.engine
    devices = [text_of(mapping_of(entry).get("source", entry)) for entry in list_of((service or {}).get("devices"))]
    nodes = [node for node in (device.partition(":")[0].rstrip("/") for device in devices) if _is_gpu_node(node)]
    if not nodes and _is_privileged(service or {}) and backend_in(image) in _NODE_BACKENDS:
        nodes = [RENDER_NODES]
    if service is not None and (not nodes or _asks_for_nvidia(service, devices)):
        return {}, service
    backend = _backend_by_nodes(nodes, image, engine.official_image) if nodes else _backend_on_host(launch, data)
    if backend not in _NODE_BACKENDS or backend not in engine.backends:
        if backend in _NODE_BACKENDS or (nodes and not backend):
            result = (
                "its devices are passed on, and it is sized as for the CPU" if nodes else "the recipe is for NVIDIA's"
            )
            reading.note(
                f"qwenstack does not run {image or engine.title} on an AMD or Intel GPU, so {result}.",
                "`qwenstack init` writes a recipe for such a GPU.",
            )
        return {}, service
    owners = [maker for maker in makers().values() if backend in maker.backends]
    maker = next((owner for owner in owners if owner.name in image.lower()), owners[0])
    if others := [owner.name for owner in owners if owner is not maker]:
        cause = (
            f"{_NODE_BACKENDS[backend].title} does not tell whose GPU it is, so the recipe has `maker: {maker.name}`."
        )
        reading.note(cause, f"For another's, write {' or '.join(others)}.", severity="info")
    fields: Fields = {"maker": maker.name, "backend": None if maker.backend_for(image).name == backend else backend}
    if not image:
        fields["image"] = official_image(engine.name, backend)
        cause = f"No image was named, so the recipe has `image: {fields['image']}`."
        reading.note(cause, "Change it if you ran another version.", severity="info", code="image-chosen")
    if service is None:
        return fields, None
    rest = {key: value for key, value in service.items() if key not in _GROUP_KEYS}
    own = [device for device in devices if not _is_gpu_node(device.partition(":")[0].rstrip("/"))]
    return fields, rest | {"devices": own, "gpus": [_request(nodes, reading)]}


def _is_gpu_node(path: str) -> bool:
    further = {device for backend in _NODE_BACKENDS.values() for device in backend.devices}
    return path in further or f"{path}/".startswith(f"{RENDER_NODES}/")


def _is_privileged(service: ComposeService) -> bool:
    """Such a container has every device without naming one."""
    return any(text_of(service.get(key)).lower() == "true" for key in ("privileged", "--privileged"))


def _asks_for_nvidia(service: ComposeService, devices: list[str]) -> bool:
    is_reserved = service.get("gpus") or mapping_of(service, "deploy", "resources", "reservations").get("devices")
    return bool(is_reserved) or any("nvidia" in name for name in [text_of(service.get("runtime")), *devices])


def _backend_by_nodes(nodes: list[str], image: str, official: str) -> str | None:
    """An official image names its back end, so one that names none of ours has none."""
    if (named := backend_in(image)) or official in image or _OTHER_BACKENDS.search(image):
        return named
    served = [backend for backend in _NODE_BACKENDS.values() if set(backend.devices) <= set(nodes)]
    return max(served, key=lambda backend: len(backend.devices)).name


def _backend_on_host(launch: FoundLaunch, data: Fields) -> str | None:
    """By the device that a flag names, the program's folder, or a variable that only one back end reads."""
    named = backend_in(str(data["flags"].get("device", ""))) or backend_in(" ".join(launch.program))
    variables = data["env"].keys()
    by_variable = (name for name, one in backends().items() if variables & {one.visible_variable, *one.own_variables})
    return named or next(by_variable, None)


def _request(nodes: list[str], reading: Reading) -> str | Fields:
    found = (re.fullmatch(rf"{RENDER_NODES}/renderD(\d{{3}})", node) for node in nodes)
    numbers = sorted({int(node[1]) - FIRST_RENDER_NODE for node in found if node})
    if RENDER_NODES in nodes or not numbers or not 0 <= numbers[0] <= numbers[-1] < 100:
        return "all"
    listed = ",".join(map(str, numbers))
    reading.note(
        f"The render nodes became `container.gpus: {listed}`, by their order.",
        "Check those numbers against the ones that `qwenstack doctor` prints.",
        severity="info",
    )
    return {"device_ids": listed.split(",")}
