"""The optional parts of an engine, with what each does unless the engine knows better.

The larger ones have files of their own: dialect.py, importer.py, native.py and templating.py.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Generic

from qwenstack.engines.values import Fields, ReadConfig, S
from qwenstack.findings import Finding
from qwenstack.recipe.schema import Recipe

if TYPE_CHECKING:
    from qwenstack.engines.activity import Activity, Ask, Counters, ModelState, PromptCache
    from qwenstack.engines.decoding import Decoding
    from qwenstack.engines.metrics import Panel
    from qwenstack.engines.moves import Axis
    from qwenstack.engines.plan import Situation
    from qwenstack.engines.preferences import Preferences, Sizing
    from qwenstack.engines.published import PublishedRecipe, ReadJson
    from qwenstack.facts.host import Gpu
    from qwenstack.facts.knobs import Knob, Point
    from qwenstack.facts.memory import MemoryEstimate
    from qwenstack.facts.models.shape import Model


class Rules(Generic[S]):
    """Finds what is known to fail, and what is risky."""

    oldest_capability: ClassVar[int] = 0
    """The oldest CUDA compute capability that the engine's images have kernels for."""
    architecture_flags: ClassVar[frozenset[str]] = frozenset()
    """The flags with which it loads a model as something other than what its files say."""

    def release_of(self, version: str) -> str:
        """The upstream version that this one is, or that this fork started from."""
        return version

    def of_recipe(self, recipe: Recipe, settings: S) -> Iterable[Finding]:
        """Faults that show on any host."""
        return ()

    def of_checkpoint(self, recipe: Recipe, settings: S, read: ReadConfig) -> Iterable[Finding]:
        """Where the recipe contradicts the model's own files."""
        return ()

    def of_gpus(self, settings: S, gpus: Sequence["Gpu"]) -> Iterable[Finding]:
        """Where the recipe does not suit the cards that the container sees."""
        return ()

    def possible_cuda(self, image: str) -> list[str]:
        """The CUDA versions that this image may be built with, oldest first, if its tag's build number decides that."""
        return []


class Vitals(Generic[S]):
    """Reads how a running server is, from its log and its routes."""

    phases: ClassVar[Mapping[str, str]] = {}
    """What the log says when a phase of start-up begins, as patterns."""
    last_words: ClassVar[str | None] = None
    """What the log says of a crash after which the engine still exits with 0."""
    panels: ClassVar[Sequence["Panel"]] = ()

    def cpu_fallback(self, log: str, ask: Callable[[Sequence[str]], str | None]) -> str | None:
        """Evidence that a server which was given a GPU runs without it. `ask` runs its program with these flags."""
        return None

    def activity(self, log: Callable[[], str], counters: Callable[[], "Counters"]) -> "Activity | None":
        """How busy it is, from the end of its log or from /metrics. Each is read only if it is called."""
        return None

    def is_asleep(self, ask: "Ask") -> bool:
        """Whether it has given its memory back for want of requests. "Ask"ing must not wake it."""
        return False

    def prompt_cache(self, settings: S | None) -> "PromptCache | None":
        """Its cache of prompts, if it has one. `settings` are unknown for a server that was started some other way."""
        return None


class Sizer(ABC, Generic[S]):
    """Works out memory and speed, and the settings that suit a host."""

    axes: Sequence["Axis[S]"] = ()
    """What a recipe can give up to fit, from the cheapest to the dearest."""
    margin_axes: Sequence["Axis[S]"] = ()
    """What ends a tight fit, short of smaller weights."""

    recipes_site = ""
    """Where the engine's makers publish a recipe for each model."""
    sized_flags: Sequence[str] = ()
    """The flags that depend on the machine, beside those that have a recipe key."""

    def published(self, model: str, read: "ReadJson") -> "PublishedRecipe | None":
        """What that site has for this Hub id. Raises pydantic's ValidationError for a document of another form."""
        return None

    @abstractmethod
    def estimate(self, situation: "Situation[S]", model: "Model") -> "MemoryEstimate":
        """The memory that it takes. `situation` has no plan yet."""

    def decoding(self, situation: "Situation[S]", model: "Model") -> "Decoding | None":
        """What it reads to generate one token, from which `fit` works out a speed."""
        return None

    def starter(self, situation: "Situation[S]", preferences: "Preferences") -> Fields:
        """The image and settings for a model that has no recipe. `situation` names little more than the model."""
        return {}

    def sized(self, situation: "Situation[S]", preferences: "Preferences") -> "Sizing | None":
        """Where these weights go at this context, or None if nowhere. Without it, the axes cut a recipe down."""
        return None


class SearchSpace(ABC, Generic[S]):
    """Says what `tune` searches."""

    combines_drafts: ClassVar[bool] = False
    """Whether it can draft n-grams beside another method."""

    @abstractmethod
    def knobs(self, situation: "Situation[S]", goal: str, fits: Callable[["Point"], bool]) -> Iterator["Knob"]:
        """The usual knobs, in the order in which their first values are tried."""

    def knob_values(self, settings: S) -> Mapping[str, object]:
        """The values in effect for knobs that a recipe leaves unset, so that no trial only says the same aloud."""
        return {}

    def companions(self, settings: S, point: "Point", changes: "Point") -> "Point":
        """Further settings without which these changes of a search would not do what they say."""
        return {}


class Router(ABC, Generic[S]):
    """Serves the models of `more_models` behind one port."""

    @abstractmethod
    def findings(self, recipe: Recipe, settings: S) -> Iterable[Finding]:
        """What goes wrong only when the models are served together."""

    @abstractmethod
    def model_states(self, ask: "Ask", log: Callable[[], str]) -> dict[str, "ModelState"]:
        """Each model's state, by name. Asking must load none of them."""

    @abstractmethod
    def model_log(self, name: str, log: str) -> str:
        """The part of the log that tells of this model's latest start."""
