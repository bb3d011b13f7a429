"""People's own keys. The proxy keeps a hash of each, and looks it up for every request."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

from qwenstack.errors import InputError
from qwenstack.runtime.daemon import connect
from qwenstack.runtime.stacks import find_stack
from qwenstack.stack.docker_host import explained
from qwenstack.stack.team.gateway import FORMAT_VERSION, Gateway
from qwenstack.state.keys import new_key
from qwenstack.state.locks import exclusive

OWNER = "owner"
"""Who the stack's own key stands for."""
_FILE = "people.json"
_NAME = re.compile(r"\w[\w .@+'-]{0,62}")


@dataclass(frozen=True)
class Person:
    name: str
    added: str
    """The day, in UTC."""
    sha256: str


def list_people(stack_name: str | None) -> list[Person]:
    daemon = connect()
    return _stored(Gateway.of(daemon, find_stack(daemon, stack_name)))


def add_person(stack_name: str | None, name: str) -> str:
    """Give the person a key, and return it. It cannot be shown again."""
    name, key = _tidy(name), new_key()
    if not _NAME.fullmatch(name):
        raise InputError(f"{name[:80]!r} cannot name a person.", "Use up to 63 letters, digits, spaces and . @ + ' _ -")
    if name.casefold() == OWNER:
        raise InputError(f"`{OWNER}` stands for the stack's own key.", "Choose another name.")
    with _changing(stack_name) as people:
        if found := _named(people, name):
            raise InputError(f"{found.name} has a key already.", "For a new one, --revoke that one first.")
        today = datetime.now(UTC).date().isoformat()
        people.append(Person(name, today, hashlib.sha256(key.encode()).hexdigest()))
    return key


def revoke_person(stack_name: str | None, name: str) -> None:
    with _changing(stack_name) as people:
        if not (found := _named(people, _tidy(name))):
            known = ", ".join(person.name for person in people) or "nobody"
            raise InputError(f"{name[:80]!r} has no key.", f"Those who have one: {known}.")
        people.remove(found)


@contextmanager
def _changing(stack_name: str | None) -> Iterator[list[Person]]:
    daemon = connect()
    stack = find_stack(daemon, stack_name)
    gateway = Gateway.of(daemon, stack)
    if not stack.api_key:
        raise InputError(
            f"{stack.name} serves anybody, so people's keys would mean nothing.",
            f"qwenstack up {stack.name} --set require_api_key=true",
        )
    with exclusive(f"people-{daemon.key}-{stack.name}", f"the keys of {stack.name}"), explained():
        people = _stored(gateway)
        yield people
        gateway.replace_file(_FILE, json.dumps({"version": FORMAT_VERSION, "people": list(map(asdict, people))}))


def _stored(gateway: Gateway) -> list[Person]:
    return [Person(**entry) for record in gateway.records(_FILE).values() for entry in record["people"]]


def _named(people: list[Person], name: str) -> Person | None:
    return next((person for person in people if person.name.casefold() == name.casefold()), None)


def _tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip())
