"""Stacks as Docker sees them. They are found by label, so one started with plain Compose counts too."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from docker.errors import APIError, NotFound

from qwenstack.compose import names
from qwenstack.engines import engine_folders, engine_named
from qwenstack.engines.values import HEALTH_PATH
from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.makers import makers
from qwenstack.loading import load_recipe
from qwenstack.recipe.default import folder_recipe
from qwenstack.recipe.layers import name_from_file
from qwenstack.redaction import secrets_in
from qwenstack.runtime.archives import read_file
from qwenstack.runtime.daemon import Daemon

# 0 after a clean stop; 130, 137 and 143 after the signals that `docker stop` and Ctrl-C send.
STOPPED_CODES = {0, 130, 137, 143}


@dataclass(frozen=True)
class Stack:
    name: str
    engine: str
    model: str
    context: int | None
    image: str
    image_id: str
    container_id: str
    state: str
    """Docker's word: created, running, restarting, paused, exited or dead."""
    health: str
    """Docker's own verdict, which lags by up to one health interval. Empty without a health check."""
    exit_code: int
    oom_killed: bool
    restarts: int
    started_at: float
    finished_at: float
    start_error: str
    uses_gpu: bool
    bind: str
    port: int | None
    """On the Docker host. None for a stack that publishes none."""
    container_port: int | None
    """None for a cluster's worker, which serves no HTTP."""
    on_host_network: bool
    program: str
    api_key: str | None = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)
    """Every secret in the container's environment. This shell may know none of them."""
    project: str
    """Its Compose project, which is somebody else's when that includes the stack's file."""
    service: str
    networks: tuple[str, ...]
    """The engine's Docker networks."""
    inner_url: str
    """Where other containers reach it."""
    models: tuple[str, ...]
    """Where it serves several, all their names, starting with `model`."""
    https_proxy_id: str = ""
    """The proxy's container, if its published port speaks HTTPS."""
    guard_id: str = ""
    """The proxy's container, if it stands before a server that may take no key itself."""
    health_path: str = HEALTH_PATH
    task: str = "chat"

    @property
    def scheme(self) -> str:
        return "https" if self.https_proxy_id else "http"

    @property
    def is_guest(self) -> bool:
        return self.project not in {"", names.project_name(self.name)}

    @property
    def url(self) -> str:
        """Where the stack answers on the Docker host, or on its networks if it publishes no port."""
        host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.bind, self.bind)
        return f"{self.scheme}://{f'[{host}]' if ':' in host else host}:{self.port}" if self.port else self.inner_url

    @property
    def is_running(self) -> bool:
        return self.state == "running"

    @property
    def holds_memory(self) -> bool:
        return self.state in {"running", "paused"}


def containers_of(daemon: Daemon, name: str | None = None) -> list[dict[str, Any]]:
    label = f"{names.STACK_LABEL}={name}" if name else names.STACK_LABEL
    return list(daemon.sdk.api.containers(all=True, filters={"label": label}))


def stack_names(daemon: Daemon) -> set[str]:
    return {found["Labels"][names.STACK_LABEL] for found in containers_of(daemon)}


def list_stacks(daemon: Daemon, name: str | None = None) -> list[Stack]:
    # An interrupted replacement can leave two engines. The one that runs, or else the newer, is the stack.
    ordered = sorted(containers_of(daemon, name), key=lambda found: (found["State"] == "running", found["Created"]))
    ids = {
        (found["Labels"][names.STACK_LABEL], found["Labels"].get(names.ROLE_LABEL)): found["Id"] for found in ordered
    }
    stacks = []
    for stack, role in sorted(ids, key=str):
        if role == names.ENGINE_SERVICE:
            with suppress(NotFound):
                engine = daemon.sdk.api.inspect_container(ids[stack, role])
                if (kind := engine["Config"]["Labels"].get(names.ENGINE_LABEL)) not in engine_folders():
                    if name is None:
                        continue  # it must not take the other stacks with it
                    cause = f"{stack} runs the engine {kind!r}, which this qwenstack does not know."
                    raise QwenstackError(cause, f"Upgrade qwenstack, or remove the stack: qwenstack down {stack}")
                proxy = ids.get((stack, names.PROXY_SERVICE))
                stacks.append(_read(daemon, engine, daemon.sdk.api.inspect_container(proxy) if proxy else engine))
    return stacks


def get_stack(daemon: Daemon, name: str) -> Stack | None:
    return next(iter(list_stacks(daemon, name)), None)


def find_stack(daemon: Daemon, name: str | None = None) -> Stack:
    """The stack of that name, or the only one there is."""
    if name and (named := get_stack(daemon, stack_name_in(name))):
        return named
    stacks = {stack.name: stack for stack in list_stacks(daemon)}
    return stacks[choose_name(name, list(stacks))]


def choose_name(name: str | None, existing: list[str]) -> str:
    if name is None and len(existing) > 1:
        if (file := folder_recipe()) and (ours := load_recipe(file).name) in existing:
            return ours
        raise InputError("There are several stacks.", f"Name one of: {', '.join(existing)}.")
    chosen = stack_name_in(name) if name else next(iter(existing), None)
    if chosen is None or chosen not in existing:
        there = f"The stacks are: {', '.join(existing)}." if existing else "Start one with `qwenstack up`."
        raise QwenstackError(f"There is no stack {name}." if name else "There is no stack.", there, code="no-stack")
    return chosen


def stack_name_in(text: str) -> str:
    """People name a stack by the recipe file that they started it from, too."""
    return name_from_file(text) if text.lower().endswith((".yml", ".yaml")) else text.lower()


def _read(daemon: Daemon, engine: dict[str, Any], front: dict[str, Any]) -> Stack:
    labels, state = engine["Config"]["Labels"], engine["State"]
    env = environment_of(engine)
    container_port = int(labels[names.PORT_LABEL]) if names.PORT_LABEL in labels else None
    on_host_network = engine["HostConfig"]["NetworkMode"] == "host"
    inner_host, inner_port = labels[names.STACK_LABEL], container_port
    if front["Id"] != engine["Id"]:
        inner_host, inner_port = front["Name"].lstrip("/"), names.PROXY_PORT
    port: int | None
    bindings = front["HostConfig"]["PortBindings"] or {}
    encrypted = front["Id"] != engine["Id"] and bindings.get(f"{names.PROXY_HTTPS_PORT}/tcp")
    published = encrypted or bindings.get(f"{inner_port}/tcp")
    if published and published[0]["HostPort"].isdigit():
        bind, port = published[0]["HostIp"], int(published[0]["HostPort"])
    else:
        bind, port = labels.get(names.BIND_LABEL, ""), container_port if on_host_network else None
    key_variable = labels.get(names.KEY_VARIABLE_LABEL) or engine_named(labels[names.ENGINE_LABEL]).key_variable
    is_guarded = front["Id"] != engine["Id"] and names.HEALTH_LABEL in labels
    return Stack(
        name=labels[names.STACK_LABEL],
        engine=labels[names.ENGINE_LABEL],
        model=labels[names.MODEL_LABEL],
        task=labels.get(names.TASK_LABEL, "chat"),
        context=int(labels[names.CONTEXT_LABEL]) if names.CONTEXT_LABEL in labels else None,
        image=engine["Config"]["Image"],
        image_id=engine["Image"],
        container_id=engine["Id"],
        state=state["Status"],
        health=(state.get("Health") or {}).get("Status", ""),
        exit_code=state["ExitCode"],
        oom_killed=state["OOMKilled"],
        restarts=engine["RestartCount"],
        started_at=timestamp(state["StartedAt"]),
        finished_at=timestamp(state["FinishedAt"]),
        start_error=state["Error"],
        uses_gpu=names.GPU_LABEL in labels
        or bool(engine["HostConfig"].get("DeviceRequests"))
        or engine["HostConfig"].get("Runtime") in makers(),
        bind=bind,
        port=port or None,
        container_port=container_port,
        on_host_network=on_host_network,
        program=(engine["Config"]["Entrypoint"] or [engine["Path"]])[0],
        api_key=env.get(key_variable) or _kept_key(daemon, engine),
        secrets=tuple(secrets_in(env)),
        project=labels.get(names.PROJECT_LABEL, ""),
        service=labels.get(names.SERVICE_LABEL, ""),
        networks=tuple(engine["NetworkSettings"]["Networks"] or ()),
        models=tuple(filter(None, labels.get(names.MODELS_LABEL, "").split(","))),
        https_proxy_id=front["Id"] if encrypted else "",
        guard_id=front["Id"] if is_guarded else "",
        health_path=HEALTH_PATH if is_guarded else labels.get(names.HEALTH_LABEL, HEALTH_PATH),
        inner_url=f"http://{inner_host}:{inner_port}" if inner_port else "",
    )


def _kept_key(daemon: Daemon, engine: dict[str, Any]) -> str | None:
    """The key that a stack made for itself under plain Compose."""
    if names.KEY_FOLDER in [mount["Destination"] for mount in engine["Mounts"]]:
        with suppress(APIError):  # as while the container is being removed
            return (read_file(daemon, engine["Id"], names.KEY_FILE) or b"").decode().strip() or None
    return None


def environment_of(inspected: dict[str, Any]) -> dict[str, str]:
    """Of a container or an image."""
    return dict(entry.partition("=")[::2] for entry in (inspected.get("Config") or {}).get("Env") or [])


def timestamp(text: str) -> float:
    """Seconds since 1970, or 0 for Docker's "never"."""
    return max(0.0, datetime.fromisoformat(text).timestamp())
