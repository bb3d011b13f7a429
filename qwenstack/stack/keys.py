"""Which API key a start uses. Authentication goes off only when the user says so."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field

from qwenstack.compose.keys import has_key
from qwenstack.errors import HostError, InputError, QwenstackError
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import API_KEY_VARIABLE
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.stacks import get_stack
from qwenstack.state.keys import forget_key, load_key, new_key, save_key
from qwenstack.state.stacks import readable_last_good


@dataclass(frozen=True)
class HeldKey:
    """A stack's key before a start."""

    exists: bool
    value: str | None = field(repr=False)
    """None also for a key of the user's own whose container is gone."""
    in_container: str | None = field(repr=False)
    is_open: bool
    """Its container has none, whatever the stack should have."""


def held_key(daemon: Daemon, name: str) -> HeldKey:
    stack, record = get_stack(daemon, name), load_key(daemon.key, name)
    good = readable_last_good(daemon.key, name)
    in_container = stack.api_key if stack else None
    exists = bool(record or in_container or (good and good.had_key))
    # Clients use the container's key, which another machine may have changed, until a rotation retires it.
    is_retired = stack and record and record.retires == stack.container_id
    value = in_container if in_container and not is_retired else record.key if record else None
    return HeldKey(exists, value, in_container, bool(stack) and not in_container)


def choose_key(recipe: Recipe, held: HeldKey) -> str | None:
    """The exported key, or else the stack's own, or else a new one. None only if the recipe says so."""
    if not has_key(recipe):
        return None
    if key := exported_key() or held.value:
        return key
    if held.exists:
        raise InputError(
            f"{recipe.name} last ran with an API key of your own, and {API_KEY_VARIABLE} is not set.",
            f"export {API_KEY_VARIABLE}=YOUR_KEY, or have a new one made: qwenstack key {recipe.name} --rotate\n"
            "To run without a key: --set require_api_key=false",
            code="key-missing",
        )
    return new_key()


def exported_key() -> str | None:
    key = os.environ.get(API_KEY_VARIABLE)
    if key is not None and not key.strip():
        raise InputError(
            f"{API_KEY_VARIABLE} is empty, which would turn authentication off.",
            f"unset {API_KEY_VARIABLE}, or give it your key. To run without a key: --set require_api_key=false",
            code="key-empty",
        )
    # llama.cpp reads the value as a CSV row, and an HTTP header carries neither spaces at its ends nor non-ASCII.
    if key is not None and not re.fullmatch(r"[!#-+\--~]+", key):
        raise InputError(
            f"{API_KEY_VARIABLE} holds a comma, a quote, a space or a character outside ASCII.",
            f"Use a plain key, or unset {API_KEY_VARIABLE} and have one made.",
            code="key-unusable",
        )
    return key


def key_change(name: str, held: HeldKey, key: str | None) -> str | None:
    """What clients will notice, if anything."""
    is_exported = key == os.environ.get(API_KEY_VARIABLE)
    which = f"the one in {API_KEY_VARIABLE}" if is_exported else f"one that `qwenstack key {name}` prints"
    if key is None:
        return "API key: turned off, so anyone who reaches the port is served" if held.exists else None
    if held.is_open:
        return f"API key: none -> {which}; clients need it from now on"
    if not held.exists:
        return None
    if (before := held.in_container or held.value) is None:
        return f"API key: {which}; the earlier one was not kept, so it may differ"
    return None if key == before else f"API key: changed to {which}; clients need the new key"


def with_key(recipe: Recipe, key: str | None) -> Recipe:
    """The recipe as its Compose file must be written, so that plain Compose cannot start it without the key."""
    return recipe.model_copy(update={"require_api_key": bool(key)})


def keep_key(daemon: Daemon, name: str, key: str | None) -> None:
    """Store the key with which the stack has answered."""
    if key:
        _replace_stored(daemon, name, key)
    else:
        forget_key(daemon.key, name)


def keep_key_past_removal(daemon: Daemon, name: str) -> None:
    """Store what the stack's container knows of its key, as that is about to go."""
    with suppress(QwenstackError):  # `down` must work on a full disk, and leaves a damaged key file alone
        if (held := held_key(daemon, name)).exists:
            _replace_stored(daemon, name, held.value)


def _replace_stored(daemon: Daemon, name: str, key: str | None) -> None:
    try:
        save_key(daemon.key, name, key)
    except HostError:
        if (stored := load_key(daemon.key, name)) and stored.key != key:
            forget_key(daemon.key, name)  # a key that was replaced must never come back
        raise
