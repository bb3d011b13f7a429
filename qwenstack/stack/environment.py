"""What Compose gets by its environment, which keeps it out of files and the process list."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager

from qwenstack.compose import names
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.stacks import Stack, environment_of


def carried_over(daemon: Daemon, before: Stack | None, recipe: Recipe) -> dict[str, str]:
    """What an earlier shell handed to the stack's container, and this one does not set."""
    had = environment_of(daemon.sdk.api.inspect_container(before.container_id)) if before else {}
    return {name: had[name] for name in [*recipe.pass_env, "HF_TOKEN"] if had.get(name) and name not in os.environ}


def at_its_own_address() -> AbstractContextManager[None]:
    """For a start that was not asked to change any setting, whatever port and address this shell exports."""
    return environment({names.PORT_VARIABLE: None, names.BIND_VARIABLE: None})


@contextmanager
def environment(values: Mapping[str, str | None]) -> Iterator[None]:
    """None unsets a variable."""
    before = {name: os.environ.get(name) for name in values}
    _apply(values)
    try:
        yield
    finally:
        _apply(before)


def _apply(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
