"""What `import` needs to know about an engine in order to read somebody's launch of it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import ClassVar, Protocol

from qwenstack.engines import all_engines
from qwenstack.engines.argv import Flags
from qwenstack.engines.base import Engine
from qwenstack.engines.values import Fields
from qwenstack.findings import Severity
from qwenstack.recipe.schema import Recipe


class Note(Protocol):
    def __call__(self, cause: str, fix: str = "", *, severity: Severity = "warning") -> None: ...


@dataclass(frozen=True)
class Start:
    program: list[str]
    """The words that start the server, as a container's entrypoint."""
    argv: list[str]


class Importer(ABC):
    engine: Engine
    command: ClassVar[str]
    """How people usually start the server."""
    command_pattern: ClassVar[str]
    """Finds the start of a launch in a line of prose."""
    name_pattern: ClassVar[str]
    """Finds the engine in the name of an image, or of a Spark recipe's runtime."""
    gpu_image_pattern: ClassVar[str] = "cuda"
    """Finds the images that cannot work without an NVIDIA GPU."""
    working_folder: ClassVar[str]
    """Where relative paths start in the official image."""
    default_host: ClassVar[str]

    relatives: ClassVar[tuple[str, ...]] = ()
    """Its project's other programs, which no recipe can run."""
    is_default: ClassVar[bool] = False
    """Whether a launch that names no engine, or could be of several, is taken for this one."""
    model_is_positional: ClassVar[bool] = False
    model_flags: ClassVar[tuple[str, ...]] = ("model",)
    router_flags: ClassVar[frozenset[str]] = frozenset()
    """Flags by which a launch without a model of its own finds several."""
    hub_flag: ClassVar[str] = "model"
    """The flag that takes a Hub id."""
    template_flag: ClassVar[str]
    """The flag that names a chat template's file."""
    projector_flag: ClassVar[str | None] = None
    drafter_flag: ClassVar[str | None] = None
    """The flag that names a drafter's file."""
    config_flag: ClassVar[str | None] = None
    """The flag that names a YAML file of more flags."""
    log_flag: ClassVar[str | None] = None
    key_flags: ClassVar[tuple[str, ...]] = ("api-key",)
    key_variables: ClassVar[tuple[str, ...]]
    cache_variables: ClassVar[tuple[str, ...]] = ()
    """Those that name the folder of its downloads."""
    variable_prefix: ClassVar[str | None] = None
    """How the variables start that stand for flags."""
    text_flags: ClassVar[frozenset[str]]
    """Flags whose values can look like paths and are none."""
    written_flags: ClassVar[frozenset[str]]
    """Flags that name a folder which the engine writes to."""
    rewritten_flags: ClassVar[frozenset[str]] = frozenset()
    """Flags that a recipe renders in another form, which a fork may not take."""
    once_switches: ClassVar[frozenset[str]] = frozenset()
    """Flags that take a value now, and that guides still write without one."""
    spark_keys: ClassVar[Mapping[str, str]]
    """The keys of a Spark recipe's `defaults` that are not named after their flag."""

    @abstractmethod
    def start_by(self, program: str | None, word: str, rest: list[str]) -> Start | None:
        """If this command starts the server. `program` is the word's bare name, or None if it has no value."""

    @abstractmethod
    def start_in_image(self, argv: list[str]) -> Start | None:
        """If these words tell the entrypoint of one of the engine's images to start the server."""

    @abstractmethod
    def other_images(self) -> list[Fields]:
        """What to try, best first, when the pinned image lacks a flag."""

    @abstractmethod
    def host_container(self, fields: Fields) -> Fields:
        """What a process on the host has for free, and a container must be given."""

    def shared_memory(self, fields: Fields) -> str | None:
        """The size of /dev/shm for these settings, where Docker's default is too little."""
        return None

    def is_about_the_port(self, flag: str) -> bool:
        """Whether a router takes this flag for itself, so that it cannot differ between its models."""
        return False

    def is_general_name(self, program: str | None) -> bool:
        """Whether a program of this name could be the server, so that its flags must decide."""
        return False

    def is_model_file(self, word: str) -> bool:
        """Whether this word is a file that speaks for this engine."""
        return False

    def starts_server(self, image: str) -> bool:
        """Whether the image's own entrypoint is the server."""
        return self.engine.official_image in image

    def take_hub_model(self, flags: Flags) -> Fields | None:
        """The fields for a model that comes from the Hub. None leaves the flag `model` to be read as a path."""
        return None

    def take_fields(self, flags: Flags, env: dict[str, str], located: Fields, note: Note) -> Fields:
        """Moves flags and variables that make up a field together. `located` has the fields that name files."""
        return {}

    def take_drafting(self, flags: Flags) -> Fields:
        """Moves the flags that say how a drafter is used. Empty, with nothing moved, if no fields can say the same."""
        return {}

    def kept_defaults(self, recipe: Recipe) -> Fields:
        """Changes that keep what the launch left to the engine, where a recipe would choose otherwise."""
        return {}

    def meaning(self, flags: Flags) -> Flags:
        """The flags in a form in which equal settings compare equal."""
        return flags

    def machines(self, argv: Sequence[str]) -> int:
        """How many GPUs these arguments spread the model over, which on a Spark is how many machines."""
        return 1


@cache
def importers() -> list[Importer]:
    found = (engine.importing for engine in all_engines() if engine.has("importing"))
    return sorted(found, key=lambda importer: not importer.is_default)


def other_server(text: str) -> re.Match[str] | None:
    """Finds a program that takes similar flags, and that no recipe can run."""
    names = ["sglang", "ollama", "trtllm-serve", "koboldcpp", *(name for one in importers() for name in one.relatives)]
    return re.search(rf"(?i)\b(?:{'|'.join(map(re.escape, names))})\b", text)
