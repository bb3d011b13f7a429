"""What check and bench work on: a stack, or any URL. A URL never needs Docker."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, TypeAlias, TypeVar
from urllib.parse import urlsplit

from qwenstack.errors import QwenstackError
from qwenstack.facts.host import Host
from qwenstack.findings import Finding
from qwenstack.host.probe import gpu_memory_in_use, probe_host
from qwenstack.host.programs import container_gpu_memory
from qwenstack.measure.address import is_this_machine, root_url
from qwenstack.measure.client import Client
from qwenstack.measure.server import self_description
from qwenstack.redaction import API_KEY_VARIABLE
from qwenstack.runtime.endpoint import Endpoint, open_endpoint
from qwenstack.runtime.machine import machine_of
from qwenstack.state.runs import Run, Subject

if TYPE_CHECKING:
    from qwenstack.recipe.schema import Recipe
    from qwenstack.runtime.daemon import Daemon
    from qwenstack.runtime.stacks import Stack

T = TypeVar("T")
Target: TypeAlias = "Stack | Recipe | str | None"
"""A stack, the recipe that it was started from, its name, or a URL with its scheme. None is the only stack."""


@dataclass(frozen=True)
class ServerHost:
    """Where an endpoint's server runs."""

    subject: Subject
    gpu_bytes_in_use: Callable[[], int | None] = lambda: None
    counts_other_programs: bool = True
    """Whether that is all that the cards hold, because the server's own part cannot be told from the rest."""
    is_relayed: bool = False
    recipe: "Recipe | None" = None
    ram_bytes_in_use: Callable[[], int | None] = lambda: None
    death: Callable[[], Finding | None] = lambda: None
    """Why the engine has ended since this place was opened, if it has."""


def host_record(host: Host) -> dict[str, object]:
    return {"summary": host.describe()} | asdict(host)


def place_of_url(url: str) -> ServerHost:
    name = urlsplit(url := root_url(url)).netloc
    if not is_this_machine(url):
        return ServerHost(Subject(name=name))
    return ServerHost(Subject(name=name, host=host_record(probe_host())), gpu_memory_in_use)


def key_for_url(url: str) -> str | None:
    """The exported key, or else that of the stack on this machine that answers at this address."""
    if (exported := os.environ.get(API_KEY_VARIABLE)) or not is_this_machine(url := root_url(url)):
        return exported
    from qwenstack.runtime.daemon import connect, points_at_remote
    from qwenstack.runtime.stacks import list_stacks

    with suppress(QwenstackError):
        stacks = [] if points_at_remote() else list_stacks(connect())
        address = url.replace("//localhost:", "//127.0.0.1:")
        return next((stack.api_key for stack in stacks if stack.is_running and stack.url == address), None)
    return None


def place_of_stack(daemon: "Daemon", stack: "Stack", model: str | None = None) -> ServerHost:
    from qwenstack.recipe.members import member_named
    from qwenstack.runtime.inside import ram_in_use
    from qwenstack.stack.vitals import death_since
    from qwenstack.state.stacks import load_record

    recorded = load_record(daemon.key, stack.name)
    recipe = member_named(recorded, model) if recorded else None
    subject = Subject(
        name=stack.name,
        model=stack.model,
        recipe=recipe.to_data() if recipe else None,
        image_id=stack.image_id,
        host=host_record(probe_host(daemon)),
    )
    machine = machine_of(daemon)

    def own_bytes() -> int | None:
        return container_gpu_memory(machine, stack.container_id) if machine else None

    is_told_apart = own_bytes() is not None or (recipe is not None and not recipe.uses_gpu)
    return ServerHost(
        subject,
        own_bytes if is_told_apart else lambda: gpu_memory_in_use(daemon),
        counts_other_programs=not is_told_apart,
        is_relayed=not daemon.is_local,
        recipe=recipe,
        ram_bytes_in_use=lambda: ram_in_use(daemon, stack),
        death=lambda: death_since(daemon, stack),
    )


def name_of(target: Target) -> str | None:
    return target if isinstance(target, str | None) else target.name


@contextmanager
def open_target(target: Target, model: str | None = None) -> Iterator[tuple[Endpoint, ServerHost]]:
    name = name_of(target)
    if name and "://" in name:
        yield Endpoint(root_url(name), model or "", key_for_url(name)), place_of_url(name)
        return
    from qwenstack.runtime.daemon import connect
    from qwenstack.runtime.stacks import find_stack
    from qwenstack.stack.cluster.lost import refuse_lost

    daemon = connect()
    stack = find_stack(daemon, name)
    refuse_lost(daemon, stack)
    if not stack.is_running:
        raise QwenstackError(f"{stack.name} is not running.", f"qwenstack restart {stack.name}", code="not-running")
    with open_endpoint(daemon, stack) as endpoint:
        yield replace(endpoint, model=model or endpoint.model), place_of_stack(daemon, stack, model)


def with_client(endpoint: Endpoint, timeout: float, work: Callable[[Client], Awaitable[T]]) -> tuple[T, str]:
    """What the work gives, and the model that answered."""

    async def connected() -> tuple[T, str]:
        async with Client(endpoint.url, endpoint.model, endpoint.api_key, timeout) as client:
            client.task = endpoint.task
            return await work(client), client.model

    return asyncio.run(connected())


def measure_into(run: Run, endpoint: Endpoint, timeout: float, work: Callable[[Client], Awaitable[object]]) -> None:
    """Do the work that fills the run in. The server is asked what it is first, as the work may be the end of it."""

    async def described(client: Client) -> None:
        run.subject = run.subject.model_copy(update=await self_description(client) | {"model": client.model})
        await work(client)

    with_client(endpoint, timeout, described)
