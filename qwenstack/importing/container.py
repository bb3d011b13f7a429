"""A service's Docker settings, as a recipe's `container` section."""

import re
from typing import Any

from qwenstack.engines.importer import Importer
from qwenstack.importing.reading import Reading
from qwenstack.importing.service import ComposeService, list_of, mapping_of, text_of, texts_of
from qwenstack.importing.unknown import is_unknown

_CDI = "nvidia.com/gpu="
_CARRIED = {
    "image",
    "build",
    "command",
    "entrypoint",
    "environment",
    "volumes",
    "ports",
    "working_dir",
    "deploy",
    "gpus",
}
_CARRIED |= {"container_name", "runtime", "ipc", "shm_size", "mem_limit", "ulimits", "cap_add", "devices", "restart"}
_CARRIED |= {"labels", "networks", "network_mode", "security_opt", "configs"}
_NO_LABEL = {"label=disable", "label:disable"}
_INCIDENTAL = {"init", "tty", "stdin_open", "expose", "profiles", "pull_policy"}
_REPLACED = {"healthcheck", "logging"}


def container_settings(
    service: ComposeService, env: dict[str, str], importer: Importer, reading: Reading
) -> dict[str, Any]:
    resources = mapping_of(service, "deploy", "resources")
    devices = [text_of(mapping_of(entry).get("source", entry)) for entry in list_of(service.get("devices"))]
    ulimits = {name: mapping_of(limit).get("soft", limit) for name, limit in mapping_of(service, "ulimits").items()}
    settings: dict[str, Any] = {
        "gpus": _gpus(service, env, [device.removeprefix(_CDI) for device in devices if device.startswith(_CDI)]),
        "runtime": service.get("runtime"),
        "ipc": service.get("ipc"),
        "shm_size": _size(service.get("shm_size")),
        "memory": _size(mapping_of(resources, "limits").get("memory", service.get("mem_limit"))),
        "ulimits": {name: "-1" if limit == "unlimited" else limit for name, limit in ulimits.items()},
        "capabilities": texts_of(service.get("cap_add")),
        "devices": [device for device in devices if not device.startswith(_CDI)],
        "selinux": "disable" if _NO_LABEL.intersection(texts_of(service.get("security_opt"))) else None,
        "restart": text_of(service.get("restart")).partition(":")[0].replace("unless-stopped", ""),
    }
    for key, value in list(settings.items()):
        if is_unknown(text := " ".join(texts_of([*value.values()] if isinstance(value, dict) else value))):
            reading.note_unknown(f"container.{key}", text)
            del settings[key]
    has_no_gpu = settings.get("gpus") == "none" and "/dev/kfd" not in " ".join(devices)  # AMD's cards come as a device
    if has_no_gpu and re.search(importer.gpu_image_pattern, text_of(service.get("image"))):
        reading.note("No GPU was requested for this CUDA image; the recipe asks for all of them.", severity="info")
        del settings["gpus"]
    _report_the_rest(service, reading)
    return {key: value for key, value in settings.items() if value and (key, value) != ("gpus", "all")}


def _size(value: Any) -> str:
    return re.sub(r"(?i)(?<=[kmgt])ib?$", "", text_of(value).strip())


def _gpus(service: ComposeService, env: dict[str, str], by_cdi: list[str]) -> str:
    requests = list_of(mapping_of(service, "deploy", "resources", "reservations").get("devices"))
    for request in requests + list_of(service.get("gpus")):
        fields = mapping_of(request)
        text = text_of(request).strip("\"'")
        if named := texts_of(fields.get("device_ids")) or re.findall(r"device=([\w,\0-]+?)(?:,\w+=|[\"']|$)", text):
            return ",".join(name.removeprefix(_CDI) for name in named).replace(" ", "")
        count = text_of(fields.get("count")) or text.removeprefix("count=").partition(",")[0]
        if is_unknown(count):
            return count
        return ",".join(map(str, range(int(count)))) if re.fullmatch(r"[1-9]\d?", count) else "all"
    if by_cdi:
        return "all" if "all" in by_cdi else ",".join(by_cdi)
    return env.get("NVIDIA_VISIBLE_DEVICES", "all") if service.get("runtime") == "nvidia" else "none"


def _report_the_rest(service: ComposeService, reading: Reading) -> None:
    limits = mapping_of(service, "deploy", "resources", "limits")
    keys = [
        *service,
        *(f"the config at {target}" for target in mapping_of(service, "configs")),
        *(f"security_opt {option}" for option in texts_of(service.get("security_opt")) if option not in _NO_LABEL),
        *(f"deploy.{key}" for key in mapping_of(service, "deploy") if key != "resources"),
        *(f"deploy.resources.limits.{key}" for key in limits if key != "memory"),
    ]
    if replaced := [key for key in keys if key in _REPLACED]:
        reading.note(f"qwenstack writes its own in place of: {', '.join(replaced)}.", severity="info")
    if lost := [key for key in keys if key not in _CARRIED | _INCIDENTAL | _REPLACED and not key.startswith("x-")]:
        reading.note(
            f"Left out, since a recipe has no such setting: {', '.join(lost)}.",
            "If the engine needs one of them, put it into a Compose file, and name that as `compose_override`.",
        )
