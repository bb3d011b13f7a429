"""The core that every engine has. Each engine is a folder beside this file, and no other package names one."""

import importlib
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeVar

from qwenstack.engines.hangs import HangProbe
from qwenstack.engines.values import Advice, Launch, Settings, Version
from qwenstack.errors import InputError
from qwenstack.recipe.schema import Recipe

if TYPE_CHECKING:
    from qwenstack.engines.dialect import Dialect
    from qwenstack.engines.importer import Importer
    from qwenstack.engines.native import NativeBench
    from qwenstack.engines.parts import Router, Rules, SearchSpace, Sizer, Vitals
    from qwenstack.engines.templating import TemplateReader

P = TypeVar("P")


class NotAvailableError(InputError):
    """Something was asked for that needs a part which the engine lacks."""


class Part(Generic[P]):
    """Loads an optional part on first use: the `PART` of the engine's module that has the attribute's name.

    For an engine without that module it gives the `neutral` class of parts.py, or else raises NotAvailableError.
    """

    def __init__(self, *, needed_for: str = "", neutral: str = "") -> None:
        self.needed_for, self.neutral = needed_for, neutral

    def __set_name__(self, _owner: type, name: str) -> None:
        self.name = name

    def __get__(self, engine: "Engine", _owner: type) -> P:
        part: P
        if engine.has(self.name):
            part = importlib.import_module(f"{type(engine).__module__}.{self.name}").PART
        elif self.neutral:
            part = getattr(importlib.import_module("qwenstack.engines.parts"), self.neutral)()
        else:
            raise NotAvailableError(
                f"{self.needed_for} is not available for {engine.title}.",
                "Go without it, or use a recipe of another engine: qwenstack list",
                code="not-available",
            )
        vars(engine)[self.name] = part
        return part


class Engine(ABC):
    """Starts a server. That is enough for a stack's whole life; deeper knowledge is in the optional parts."""

    title: ClassVar[str]
    key_variable: ClassVar[str]
    """Where the engine looks for its API key."""
    official_image: ClassVar[str]
    weights: ClassVar[Literal["gguf", "safetensors", "any"]]
    keys: ClassVar[Sequence[str]] = ()
    """The recipe keys that it takes, of those that not every engine has."""
    lacks: ClassVar[Mapping[str, str]] = {}
    """Keys of other engines that people will look for here, each with the reason that it is refused."""
    image_gib: ClassVar[int] = 5
    backends: ClassVar[Sequence[str]] = ("cuda",)
    """Those of facts/makers.toml that it runs on."""
    caches: ClassVar[Sequence[str]] = ()
    """Folders of compiled kernels in the container, which are kept between starts."""
    reads_key_file: ClassVar[bool] = False
    """Whether `guarded` can make it take its key from a file. If not, plain Compose needs an exported key."""
    cache_salt_field: ClassVar[str] = ""
    """The field of a request that keeps its cached prompt apart from those with another value."""
    answers_to_any_name: ClassVar[bool] = False
    fetches_revisions: ClassVar[bool] = True
    """Whether it can download a given commit of a model by itself."""
    advice: ClassVar[Advice] = Advice()

    dialect: "Part[Dialect[Any]]" = Part(needed_for="Reading engine flags")
    sizing: "Part[Sizer[Any]]" = Part(needed_for="A memory estimate")
    tuning: "Part[SearchSpace[Any]]" = Part(needed_for="A search for the best settings")
    router: "Part[Router[Any]]" = Part(needed_for="Serving several models")
    importing: "Part[Importer]" = Part(needed_for="`import`")
    native: "Part[NativeBench[Any]]" = Part(needed_for="`bench --native`")
    templating: "Part[TemplateReader]" = Part(needed_for="Reading the chat template")
    rules: "Part[Rules[Any]]" = Part(neutral="Rules")
    vitals: "Part[Vitals[Any]]" = Part(neutral="Vitals")

    def __init__(self) -> None:
        self.folder = Path(sys.modules[type(self).__module__].__path__[0])
        self.name = self.folder.name
        self._parts = {module.stem for module in self.folder.glob("*.py")}

    def has(self, part: str) -> bool:
        return part in self._parts

    @abstractmethod
    def launch(self, recipe: Recipe) -> Launch:
        """The server's command, the port that it answers on, and the check that tells when it is ready."""

    def settings(self, recipe: Recipe) -> Settings:
        """What the server will do. Without a dialect, that is what the recipe states."""
        if self.has("dialect"):
            settings: Settings = self.dialect.settings(recipe)
            return settings
        version = Version(recipe.engine_version or "", "", certain=False)
        return Settings(version=version, request_context=recipe.context, parallel=recipe.parallel)

    def key_variable_of(self, recipe: Recipe) -> str:
        return self.key_variable

    def version_in(self, image: str) -> str | None:
        """The version that an image's name gives away."""
        return None

    def guarded(self, launch: Launch, key_file: str | None) -> Launch:
        """The launch of a server that asks for the key in its variable, or else for the one in that file."""
        return launch

    def hang_probe(self, recipe: Recipe, launch: Launch) -> HangProbe | None:
        """Without one, only a health check that fails is a hang."""
        return None
