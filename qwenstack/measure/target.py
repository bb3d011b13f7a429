"""What check and bench work on: a stack, or any URL. A URL never needs Docker."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlsplit

from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.host import Host
from qwenstack.host.probe import gpu_memory_in_use, probe_host
from qwenstack.measure.address import is_this_machine, root_url
from qwenstack.measure.client import Client
from qwenstack.redaction import API_KEY_VARIABLE
from qwenstack.runtime.endpoint import Endpoint, open_endpoint
from qwenstack.state.runs import Subject

if TYPE_CHECKING:
    from qwenstack.runtime.daemon import Daemon
    from qwenstack.runtime.stacks import Stack

Result = TypeVar("Result")


@dataclass(frozen=True)
class Place:
    """Where an endpoint's server runs."""

    subject: Subject
    gpu_bytes_in_use: Callable[[], int | None] = lambda: None
    is_relayed: bool = False


def host_record(host: Host) -> dict[str, object]:
    return {"summary": host.describe()} | asdict(host)


def place_of_url(url: str) -> Place:
    name = urlsplit(url := root_url(url)).netloc
    if not is_this_machine(url):
        return Place(Subject(name=name))
    return Place(Subject(name=name, host=host_record(probe_host())), gpu_memory_in_use)


def place_of_stack(daemon: "Daemon", stack: "Stack") -> Place:
    from qwenstack.state.stacks import load_record

    recipe = load_record(daemon.key, stack.name)
    subject = Subject(
        name=stack.name,
        model=stack.model,
        recipe=recipe.to_data() if recipe else None,
        image_id=stack.image_id,
        host=host_record(probe_host(daemon)),
    )
    return Place(subject, lambda: gpu_memory_in_use(daemon), is_relayed=not daemon.is_local)


@contextmanager
def open_target(stack_name: str | None, url: str | None, model: str | None) -> Iterator[tuple[Endpoint, Place]]:
    if url is not None:
        if stack_name:
            raise InputError("Both a stack and --url are given.", "Leave one of the two out.")
        yield Endpoint(root_url(url), model or "", os.environ.get(API_KEY_VARIABLE)), place_of_url(url)
        return
    if stack_name and "://" in stack_name:
        raise InputError("That is a URL, where a stack's name belongs.", "Put --url before it.")
    from qwenstack.runtime.daemon import connect
    from qwenstack.runtime.stacks import find_stack

    daemon = connect()
    stack = find_stack(daemon, stack_name)
    if not stack.is_running:
        raise QwenstackError(f"{stack.name} is not running.", f"qwenstack restart {stack.name}", code="not-running")
    with open_endpoint(daemon, stack) as endpoint:
        yield replace(endpoint, model=model or endpoint.model), place_of_stack(daemon, stack)


def with_client(endpoint: Endpoint, timeout: float, work: Callable[[Client], Awaitable[Result]]) -> tuple[Result, str]:
    """What the work gives, and the model that answered."""

    async def connected() -> tuple[Result, str]:
        async with Client(endpoint.url, endpoint.model, endpoint.api_key, timeout) as client:
            return await work(client), client.model

    return asyncio.run(connected())
