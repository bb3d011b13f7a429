"""What an engine must offer. Each one is a folder beside this file, and no other package names one."""

import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeVar

from qwenstack.engines.activity import Activity, Ask, Counters, ModelState, PromptCache
from qwenstack.engines.argv import Flags, Syntax
from qwenstack.engines.catalog import Catalog
from qwenstack.engines.preferences import Preferences, Sizing
from qwenstack.engines.values import Advice, Fields, Launch, ReadConfig, Settings, Version
from qwenstack.errors import InputError
from qwenstack.findings import Finding
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import API_KEY_VARIABLE

if TYPE_CHECKING:
    from qwenstack.engines.decoding import Decoding
    from qwenstack.engines.metrics import Panel
    from qwenstack.engines.moves import Axis
    from qwenstack.engines.native import NativeBench
    from qwenstack.engines.plan import Situation
    from qwenstack.facts.host import Gpu
    from qwenstack.facts.knobs import Knob, Point
    from qwenstack.facts.memory import MemoryEstimate
    from qwenstack.facts.models.shape import Model

_SECRET_FLAGS = {"api-key": API_KEY_VARIABLE, "hf-token": "HF_TOKEN"}

S = TypeVar("S", bound=Settings)


class Engine(ABC, Generic[S]):
    """A recipe becomes `flags`, and those become one `Settings` value. Every other question is put to that value."""

    title: ClassVar[str]
    port: ClassVar[int]
    key_variable: ClassVar[str]
    """Where the engine looks for its API key."""
    official_image: ClassVar[str]
    weights: ClassVar[Literal["gguf", "safetensors"]]
    fields: ClassVar[Mapping[str, str]]
    """Recipe keys that are exactly one flag, with that flag."""
    other_keys: ClassVar[Sequence[str]] = ()
    """The further keys that it takes, of those that not every engine has."""
    lacks: ClassVar[Mapping[str, str]] = {}
    """Keys of other engines that people will look for here, each with the reason that it is refused."""
    argparse: ClassVar[bool] = False
    help_flag: ClassVar[str] = "--help"
    image_gib: ClassVar[int] = 5
    backends: ClassVar[Sequence[str]] = ("cuda",)
    """Those of facts/makers.toml that it runs on."""
    oldest_capability: ClassVar[int] = 0
    """The oldest CUDA compute capability that its images have kernels for."""
    phases: ClassVar[Mapping[str, str]] = {}
    """What the log says when a phase of start-up begins, as patterns."""
    last_words: ClassVar[str | None] = None
    """What the log says of a crash after which the engine still exits with 0."""
    caches: ClassVar[Mapping[str, str]] = {}
    """Folders in the container that are kept between starts, each with the reason."""
    guarded_routes: ClassVar[Sequence[str]] = ()
    """The routes beyond /v1 that its API key guards."""
    open_route: ClassVar[str] = ""
    """A route that runs inference although the API key does not guard it."""
    answers_to_any_name: ClassVar[bool] = False
    fetches_revisions: ClassVar[bool] = True
    """Whether it can download a given commit of a model by itself."""
    advice: ClassVar[Advice] = Advice()
    panels: ClassVar[Sequence["Panel"]] = ()
    native: ClassVar["NativeBench[Any] | None"] = None
    axes: Sequence["Axis[S]"] = ()
    """What a recipe can give up to fit, from the cheapest to the dearest."""
    margin_axes: Sequence["Axis[S]"] = ()
    """What ends a tight fit, short of smaller weights."""

    def __init__(self) -> None:
        self.folder = Path(inspect.getfile(type(self))).parent
        self.name = self.folder.name

    @abstractmethod
    def flags(self, recipe: Recipe) -> Flags:
        """The server's command line, by long flag names."""

    @abstractmethod
    def resolve(self, flags: Flags, env: Mapping[str, str], version: Version) -> S:
        """What the server makes of that command line, with its defaults filled in."""

    @abstractmethod
    def launch(self, recipe: Recipe) -> Launch: ...

    @abstractmethod
    def estimate(self, now: "Situation[S]", model: "Model") -> "MemoryEstimate":
        """The memory that it takes. `now` has no plan yet."""

    @abstractmethod
    def version_in(self, image: str) -> str | None:
        """The version that an image's name gives away."""

    @abstractmethod
    def snapshot_for(self, label: str) -> str | None:
        """The catalog version that is nearest to this one, or None if the label means nothing."""

    def decoding(self, now: "Situation[S]", model: "Model") -> "Decoding | None":
        """What it reads to generate one token, from which `fit` works out a speed."""
        return None

    def rules(self, recipe: Recipe, settings: S) -> Iterable[Finding]:
        """Combinations that are known to fail, and risky ones."""
        return ()

    def checkpoint_rules(self, recipe: Recipe, settings: S, read: ReadConfig) -> Iterable[Finding]:
        """Where the recipe contradicts the model's own files."""
        return ()

    def possible_cuda(self, image: str) -> list[str]:
        """The CUDA versions that this image may be built with, oldest first, if its tag's build number decides that."""
        return []

    def gpu_rules(self, settings: S, gpus: Sequence["Gpu"]) -> Iterable[Finding]:
        """The same, for the cards that the container sees."""
        return ()

    def cpu_fallback(self, log: str, ask: Callable[[Sequence[str]], str | None]) -> str | None:
        """Evidence that a server which was given a GPU runs without it. `ask` runs its program with these flags."""
        return None

    def pulse(self, recipe: Recipe, launch: Launch) -> list[str]:
        """A command for the container that ends once inference is seen to be idle or to advance, and else blocks.

        It must neither wake the model nor disturb its cache. Without one, only a silent health check is a hang.
        """
        return []

    def activity(self, log: Callable[[], str], counters: Callable[[], Counters]) -> Activity:
        """From the end of its log, or from /metrics. Each is read only if it is called."""
        return Activity()

    def is_asleep(self, ask: Ask) -> bool:
        """Whether it has given its memory back for want of requests. Asking must not wake it."""
        return False

    def model_states(self, ask: Ask, log: Callable[[], str]) -> dict[str, ModelState]:
        """By name, for a server that was given `more_models`. Asking must load none of them."""
        return {}

    def model_log(self, name: str, log: str) -> str:
        """The part of such a server's log that tells of this model's latest start."""
        return log

    def router_rules(self, recipe: Recipe, settings: S) -> Iterable[Finding]:
        """What goes wrong only when the models of `more_models` are served together."""
        return ()

    def prompt_cache(self, settings: S | None) -> PromptCache | None:
        """None for an engine that has none. `settings` are unknown for a server that was started some other way."""
        return None

    def starter(self, now: "Situation[S]", preferences: Preferences) -> Fields:
        """The image and settings for a model that has no recipe. `now` names little more than the model."""
        return {}

    def sized(self, now: "Situation[S]", preferences: Preferences) -> Sizing | None:
        """Where these weights go at this context, or None if nowhere. Without it, the axes cut a recipe down."""
        return None

    def knobs(self, now: "Situation[S]", goal: str, fits: Callable[["Point"], bool]) -> Iterator["Knob"]:
        """What `tune` searches unless it is told, in the order in which the hunches are tried."""
        return iter(())

    def knob_values(self, settings: S) -> Mapping[str, object]:
        """The values in effect for knobs that a recipe leaves unset, so that no trial only says the same aloud."""
        return {}

    def companions(self, settings: S, point: "Point", changes: "Point") -> "Point":
        """Further settings without which these changes of a search would not do what they say."""
        return {}

    def fold_special(self, flags: Flags, fields: Fields) -> None:
        """Move flags that do not map one to one out of `flags` and into `fields`."""

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.folder / "flags.json")

    @cached_property
    def syntax(self) -> Syntax:
        return Syntax(self.catalog, self.argparse)

    def settings(self, recipe: Recipe) -> S:
        return self.resolve(self.flags(recipe), recipe.env, self.version(recipe))

    def version(self, recipe: Recipe) -> Version:
        return self.version_named(recipe.engine_version or self.version_in(recipe.image) or "?")

    def version_named(self, label: str) -> Version:
        snapshot = self.snapshot_for(label.rstrip("?"))
        if snapshot is None:
            return Version(label.rstrip("?") or self.catalog.versions[-1], self.catalog.versions[-1], certain=False)
        return Version(label.rstrip("?"), snapshot, certain=not label.endswith("?"))

    def takes(self, key: str) -> bool:
        return key in self.fields or key in self.other_keys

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
        for field, name in (dict(self.fields) | {"model": "model", "port": "port"}).items():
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


def keep_as_flag(flags: Flags, fields: Fields, field: str, name: str, pattern: str) -> None:
    """Leave a value that the field cannot hold, such as `auto`, as a flag, and clear the field."""
    if re.fullmatch(pattern, str(flags.get(name))):
        fields[field] = None
