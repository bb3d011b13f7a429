"""The engine's Compose service."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from qwenstack.compose import names
from qwenstack.compose.caches import kept_caches
from qwenstack.compose.configs import files_label, mounted_configs
from qwenstack.compose.document import Noted, literal
from qwenstack.compose.front import engine_networks, own_labels, published_port
from qwenstack.compose.gpus import devices, gpu_group, reservation
from qwenstack.compose.health import health_files, healthcheck, watched_probe
from qwenstack.compose.keys import after_the_key, key_expression, key_mounts, makes_key
from qwenstack.engines import engine_for, settings_for
from qwenstack.engines.values import HUB_CACHE, MODEL_FOLDER, Launch
from qwenstack.recipe.members import with_companions
from qwenstack.recipe.schema import Mount, Recipe


def log_rotation() -> dict[str, Any]:
    return {"driver": "json-file", "options": {"max-size": "20m", "max-file": "3"}}


def engine_service(recipe: Recipe, launch: Launch, home: str | None, relative: Mapping[str, str]) -> dict[str, Any]:
    container = recipe.container
    built_note = f"Built here, never pulled: qwenstack build {recipe.build}"
    service = {
        "image": recipe.image,
        "build": recipe.build and _build(recipe),
        "pull_policy": recipe.build and Noted("never", built_note),
        "entrypoint": [literal(word) for word in container.entrypoint],
        "command": [literal(word) for word in launch.argv],
        "environment": _environment(recipe, launch),
        **_networking(recipe, launch),
        "depends_on": after_the_key(recipe),
        "volumes": [*_volumes(recipe, launch, home, relative), *key_mounts(recipe)],
        "configs": mounted_configs(recipe.service, engine_files(recipe, launch)),
        "deploy": _resources(recipe),
        "runtime": container.runtime and literal(container.runtime),
        "devices": devices(recipe),
        "group_add": gpu_group(recipe),
        "ipc": container.ipc and Noted(literal(container.ipc), "The engine's processes talk through shared memory."),
        "shm_size": container.shm_size and Noted(container.shm_size, "Takes effect only without `ipc: host`."),
        "ulimits": container.ulimits and Noted(container.ulimits, "memlock lets the engine pin memory."),
        "cap_add": [literal(capability) for capability in container.capabilities],
        "security_opt": ["label=disable"] if container.selinux == "disable" else None,
        "init": Noted(True, "Passes a stop signal on, even while the model is still loading."),
        "restart": container.restart,
        "healthcheck": healthcheck(recipe, launch),
        "logging": log_rotation(),
        "labels": Noted(_labels(recipe, launch), "qwenstack finds the stack by these, whoever started it."),
    }
    return {key: value for key, value in service.items() if value}


def engine_files(recipe: Recipe, launch: Launch) -> dict[str, str]:
    """The texts that the Compose file puts into the engine's container, by path."""
    return {**launch.files, **health_files(recipe, launch)}


def uses_hub(recipe: Recipe) -> bool:
    return any(member.model_is_on_hub for member in with_companions(recipe))


def _build(recipe: Recipe) -> Noted | None:
    from qwenstack.compose.build import build_section

    return build_section(recipe)


def _environment(recipe: Recipe, launch: Launch) -> dict[str, Any]:
    environment: dict[str, Any] = {name: literal(value) for name, value in launch.env.items()}
    if uses_hub(recipe):
        environment["HF_TOKEN"] = Noted("${HF_TOKEN:-}", "Only gated and private models need it.")
        environment.setdefault("HF_ENDPOINT", Noted(None, "null hands a variable on from your shell, if it is set."))
        environment.setdefault("HF_HUB_OFFLINE", None)
    if key := key_expression(recipe):
        note = "Without it, the kept key serves." if makes_key(recipe) else "Compose refuses to start without it."
        environment[engine_for(recipe).key_variable_of(recipe)] = Noted(key, note)
    return dict.fromkeys(recipe.pass_env) | environment


def _networking(recipe: Recipe, launch: Launch) -> dict[str, Any]:
    if recipe.cluster:
        return {"network_mode": Noted("host", "The nodes talk over their own link, unencrypted. Keep it private.")}
    return {
        "ports": None if "proxy" in recipe.addons else published_port(recipe, launch.port),
        "networks": engine_networks(recipe),
    }


def _volumes(recipe: Recipe, launch: Launch, home: str | None, relative: Mapping[str, str]) -> list[Any]:
    volumes: list[Any] = []
    replaced = {mount.target for mount in launch.mounts}
    if uses_hub(recipe) and replaced.isdisjoint({HUB_CACHE, f"{HUB_CACHE}/hub"}):
        hub = f"${{{names.MODELS_VARIABLE}:-${{HF_HOME:-${{HOME}}/.cache/huggingface}}}}/hub:{HUB_CACHE}/hub:z"
        note = "The standard Hugging Face cache, without the login that lies beside it. `z` labels it under SELinux."
        volumes.append(Noted(hub, note))
    root = f"${{{names.CACHE_VARIABLE}:-${{HOME}}/.cache}}"
    if kernels := [f"{root}/{cache.folder}:{cache.target}:z" for cache in kept_caches(recipe)]:
        note = "Kernels are kept for each image, so a restart compiles nothing."
        volumes += [Noted(kernels[0], "What the server stores is kept." if recipe.server else note), *kernels[1:]]
    return volumes + [bind_mount(recipe, mount, home, relative) for mount in launch.mounts]


def is_model(recipe: Recipe, mount: Mount) -> bool:
    """Whether the model folder variable moves this mount."""
    return (
        recipe.model_is_local
        and not recipe.more_models
        and mount.target.startswith(f"{MODEL_FOLDER}/")
        and mount not in recipe.container.mounts
        and mount.source not in (recipe.projector, recipe.drafter)
        # Compose has no way to write these inside a variable's default.
        and not set(str(PurePosixPath(mount.source).parent)) & set("${}\n")
    )


def _host_path(path: str, home: str | None) -> str:
    if path.startswith("~"):
        return (literal(home) if home else "${HOME}") + literal(path[1:])
    return literal(path)


def bind_mount(recipe: Recipe, mount: Mount, home: str | None, relative: Mapping[str, str]) -> dict[str, Any]:
    source = literal(relative[mount.source]) if mount.source in relative else _host_path(mount.source, home)
    if is_model(recipe, mount):
        folder, _, name = source.rpartition("/")
        source = f"${{{names.MODEL_FOLDER_VARIABLE}:-{folder}}}/{name}"
    if recipe.container.selinux == "relabel":
        bind = Noted({"selinux": "z", "create_host_path": True}, "Docker labels only a mount that it may also create.")
    else:
        bind = Noted({"create_host_path": False}, "A missing path is an error, not a new empty folder.")
    return {
        "type": "bind",
        "source": source,
        "target": literal(mount.target),
        "read_only": mount.read_only,
        "bind": {"create_host_path": True} if mount.create else bind,
    }


def _resources(recipe: Recipe) -> dict[str, Any]:
    resources: dict[str, Any] = {}
    if recipe.container.memory:
        resources["limits"] = {"memory": recipe.container.memory}
    if reserved := reservation(recipe):
        resources["reservations"] = reserved
    return {"resources": resources} if resources else {}


def _labels(recipe: Recipe, launch: Launch) -> dict[str, Any]:
    probe = watched_probe(recipe, launch)
    labels = names.labels(recipe.name, names.ENGINE_SERVICE) | {
        names.ENGINE_LABEL: recipe.engine,
        names.MODEL_LABEL: literal(recipe.served_name),
        names.MODELS_LABEL: literal(",".join([recipe.served_name, *recipe.more_models])) if recipe.more_models else "",
        names.TASK_LABEL: "" if recipe.served_task == "chat" else recipe.served_task,
        names.CONTEXT_LABEL: str(settings_for(recipe).request_context or ""),
        names.PORT_LABEL: str(launch.port) if launch.health else "",
        names.HEALTH_LABEL: launch.health_path if recipe.server else "",
        names.KEY_VARIABLE_LABEL: engine_for(recipe).key_variable_of(recipe) if recipe.server else "",
        names.GPU_LABEL: recipe.gpu_backend.name if recipe.uses_render_nodes or recipe.uses_cdi else "",
        names.NO_KEY_LABEL: "true" if recipe.require_api_key is False else "",
        names.BIND_LABEL: recipe.bind if recipe.cluster else "",
        names.BLIND_SPOT_LABEL: probe.blind_spot if probe else "",
    }
    given = {label: value for label, value in labels.items() if value}
    return given | files_label(engine_files(recipe, launch)) | own_labels(recipe, names.ENGINE_SERVICE)
