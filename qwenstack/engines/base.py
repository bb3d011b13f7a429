"""What every engine does: recipe to command line, command line to recipe, and rules."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from qwenstack.engines.argv import Flags, Syntax
from qwenstack.engines.catalog import Catalog
from qwenstack.errors import InputError
from qwenstack.findings import Finding
from qwenstack.recipe.schema import Mount, Recipe
from qwenstack.redaction import API_KEY_VARIABLE

HUB_CACHE = "/root/.cache/huggingface"
MODEL_FOLDER = "/models"
CHAT_TEMPLATE = "/etc/qwenstack/chat-template.jinja"

_SECRET_FLAGS = {"api-key": API_KEY_VARIABLE, "hf-token": "HF_TOKEN"}

Fields = dict[str, Any]
"""Recipe fields as one layer gives them. None takes an inherited value away."""

ReadConfig = Callable[[str], dict[str, Any] | None]
"""Reads one of a checkpoint's JSON files by name. None if it has no such file."""


@dataclass(frozen=True)
class Version:
    label: str
    """As people write it: `0.22.1`, `b9246`, `turboquant`."""
    snapshot: str
    """The nearest version in the flag catalog."""
    certain: bool
    """False for a guess, which picks spellings but never refuses anything."""


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: dict[str, str]
    port: int
    """Inside the container."""
    mounts: list[Mount]
    """The model's and the chat template's files, and the recipe's own mounts."""
    health: list[str]
    """A command that exits 0 when the server is ready. Empty on a node that serves no HTTP."""


class Engine(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    port: ClassVar[int]
    key_variable: ClassVar[str]
    """Where the engine looks for its API key."""
    official_image: ClassVar[str]
    argparse: ClassVar[bool]
    settings: ClassVar[Mapping[str, str]]
    """Recipe fields that are exactly one flag, with that flag."""
    phases: ClassVar[Mapping[str, str]]
    """What the log says when a phase of start-up begins, as patterns."""
    last_words: ClassVar[str | None] = None
    """What the log says of a crash after which the engine still exits with 0."""
    caches: ClassVar[Mapping[str, str]] = {}
    """Folders in the container that are kept between starts, each with the reason."""

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.name)

    @cached_property
    def syntax(self) -> Syntax:
        return Syntax(self.catalog, self.argparse)

    @abstractmethod
    def launch(self, recipe: Recipe) -> Launch: ...

    @abstractmethod
    def rules(self, recipe: Recipe) -> Iterator[Finding]:
        """Combinations that are known to fail, and risky ones."""

    @abstractmethod
    def version_in(self, image: str) -> str | None:
        """The version that an image's name gives away."""

    @abstractmethod
    def snapshot_for(self, label: str) -> str | None:
        """The catalog version that is nearest to this one, or None if the label means nothing."""

    @abstractmethod
    def fold_special(self, flags: Flags, fields: Fields) -> None:
        """Move flags that do not map one to one out of `flags` and into `fields`."""

    def version(self, recipe: Recipe) -> Version:
        label = recipe.engine_version or self.version_in(recipe.image) or "?"
        snapshot = self.snapshot_for(label.rstrip("?"))
        if snapshot is None:
            return Version(label.rstrip("?") or self.catalog.versions[-1], self.catalog.versions[-1], certain=False)
        return Version(label.rstrip("?"), snapshot, certain=not label.endswith("?"))

    def possible_cuda(self, image: str) -> list[str]:
        """The CUDA versions that this image may be built with, oldest first, if its tag's build number decides that."""
        return []

    def checkpoint_rules(self, recipe: Recipe, read: ReadConfig) -> Iterator[Finding]:
        """Where the recipe contradicts the model's own files."""
        return iter(())

    def request_context(self, recipe: Recipe) -> int | None:
        """The most tokens that one request can use."""
        return recipe.context

    def fold(self, spelt: Mapping[str, Any]) -> Fields:
        """Recipe fields for some flags. A flag that has a field becomes that field, so neither can hide the other."""
        flags: Flags = {}
        for spelling, value in spelt.items():
            self.syntax.add(flags, spelling, value)
        for name, variable in _SECRET_FLAGS.items():
            if name in flags:
                raise InputError(
                    f"--{name} would put a secret into the Compose file and the process list.",
                    f"Leave the flag out, and export {variable} instead.",
                )
        fields: Fields = {}
        self.fold_special(flags, fields)
        for field, name in (dict(self.settings) | {"model": "model", "port": "port"}).items():
            if name in flags and field not in fields:
                fields[field], flags[name] = flags[name], None
        # In its container the engine always listens everywhere, so only a narrower address says anything new.
        if (host := flags.pop("host", None)) not in (None, "0.0.0.0", "::"):
            fields["bind"] = host
        return fields | {"flags": flags}

    def read_flags(self, argv: Sequence[str]) -> Flags:
        flags, loose = self.syntax.read(argv)
        if loose and self.argparse and loose[0] == argv[0] and "model" not in flags:
            flags["model"] = loose.pop(0)
        if loose:
            raise InputError(
                f"{loose[0]!r} follows no {self.title} flag that takes a value.",
                "Engine flags start with - or --. Quote a value that holds spaces; for a recipe field use --set.",
            )
        return flags

    def setting_flags(self, recipe: Recipe) -> Flags:
        return {flag: _flag_value(getattr(recipe, field)) for field, flag in self.settings.items()}

    def shared_mounts(self, recipe: Recipe) -> list[Mount]:
        template = [Mount(source=recipe.chat_template, target=CHAT_TEMPLATE)] if recipe.chat_template else []
        return template + recipe.container.mounts


def keep_as_flag(flags: Flags, fields: Fields, field: str, name: str, pattern: str) -> None:
    """Leave a value that the field cannot hold, such as `auto`, as a flag, and clear the field."""
    if re.fullmatch(pattern, str(flags.get(name))):
        fields[field] = None


def image_tag(image: str) -> str:
    return image.partition("@")[0].rpartition("/")[2].partition(":")[2]


def _flag_value(value: Any) -> Any:
    if isinstance(value, list):
        return ",".join(f"{item:g}" for item in value)
    return value if value is None or isinstance(value, bool) else str(value)
