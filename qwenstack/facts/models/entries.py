"""All that is known of a model before its download. Each file in known/ or in a catalog is one model."""

import datetime
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from ruamel.yaml import YAML

from qwenstack.errors import InputError
from qwenstack.facts.catalogs import AddedCatalog, added_catalogs
from qwenstack.facts.datafile import read_data
from qwenstack.facts.models.from_config import shape_from_config
from qwenstack.facts.models.gguf_names import best_projector, quant_in, split_parts
from qwenstack.facts.models.shape import Shape
from qwenstack.textfile import read_text

USUAL_LICENCE = "apache-2.0"

_Repository = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]*/[\w.-]+$")]
_Bytes = Annotated[int, Field(gt=0, lt=1 << 50)]
_Line = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f-\x9f]*$", max_length=400)]
_FileName = Annotated[str, Field(pattern=r"^(\w[\w.+-]*/)*\w[\w.+-]*$")]


class _Data(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class _Evidence(_Data):
    benchmark: _Line
    source: _Line
    """Who published the figure."""
    date: datetime.date
    """When it was published, or else when it was read."""


class Score(_Evidence):
    """A model's result at full precision. For one aim, every model's must be on the same benchmark's scale."""

    value: float = Field(gt=0, le=100)
    estimate: _Line = ""
    """How the value was worked out, where the model has not been run on that benchmark."""


class QuantLoss(_Evidence):
    """What a quant was measured to lose against full precision."""

    percent: float = Field(ge=0, lt=100)


class Download(_Data):
    """A checkpoint, a GGUF, or one part of a split GGUF. The first part speaks for the whole."""

    bytes: _Bytes
    experts: _Bytes | None = None
    """The bytes of the routed experts, where they are known exactly."""
    table: _Bytes | None = None
    """The bytes of the n-gram table, which can stay on disk."""
    loss: QuantLoss | None = None


class GgufRepository(_Data):
    revision: str | None = Field(None, pattern=r"^[0-9a-f]{40}$")
    """The commit at which the sizes were read."""
    drafts: bool = False
    """Whether its files keep the multi-token prediction layer."""
    files: dict[_FileName, Download]

    def size_of(self, name: str) -> int:
        """With all the parts of a split file."""
        return sum(self.files[part].bytes for part in split_parts(name))

    @model_validator(mode="after")
    def _has_every_part(self) -> Self:
        if absent := [part for name in self.files for part in split_parts(name) if part not in self.files]:
            raise ValueError(f"the part {absent[0]} is not listed")
        return self


class Pick(_Data):
    """A way to serve the model that `init` may choose."""

    recipe: str
    """The recipe to start from. The choice sets its model, quant, context and placement."""
    repositories: list[_Repository] = Field(min_length=1)
    """Every quant that is listed for these is tried."""
    hosts: Literal["gpus", "spark", "cpu"] = "gpus"
    """`gpus` are cards and GPUs that share the RAM. A Spark needs images of its own, and so picks of its own.

    A model with a pick for the CPU may also run some whole layers there, beside a small card.
    """
    gib: int = Field(0, ge=0)
    """The GPU memory that the recipe is written for. Of an engine's picks, the largest that the host has is taken."""
    aims: list[Literal["coding", "chat", "throughput"]] = ["coding", "chat", "throughput"]
    needs_whole: bool = False
    """Whether it is chosen only where the GPUs hold all of it. Elsewhere it is listed, for `init --pick`."""


class ModelEntry(_Data):
    version: Literal[1]
    title: str = Field(pattern=r"^[A-Za-z0-9][\w.-]{0,62}$")
    """As its maker names it. In lower case it is the served name, and any start of it up to a dash names the model."""
    licence: _Line
    """As the Hub spells it."""
    family: str
    """The entry of families.toml that holds its parsers and sampling."""
    config: dict[str, Any] | None = None
    """The part of its config.json that decides its memory."""
    model_type: str = ""
    """That of its config.json, where the rest is not known."""
    scores: dict[Literal["coding", "chat"], Score] = {}
    checkpoints: dict[_Repository, Download] = {}
    vision_bytes: int = Field(0, ge=0)
    """The part of each checkpoint that is its vision tower, which a text-only server leaves out."""
    gguf_header_bytes: int = Field(0, ge=0)
    gguf: dict[_Repository, GgufRepository] = {}
    drafters: dict[str, _Bytes] = {}
    """The sizes of drafters that were trained for it, as `owner/name` or `owner/name:file`."""
    unconfirmed: list[_Repository] = []
    """Repositories that others name, but whose files nobody has listed. They are served by name and never picked."""
    picks: list[Pick] = []

    @cached_property
    def shape(self) -> Shape:
        return shape_from_config(self.config or {}, f"the sizes of {self.title}")

    @property
    def architecture(self) -> str:
        return self.model_type or str((self.config or {}).get("model_type", ""))

    @property
    def licence_notice(self) -> str:
        """What a user must be told before the download. For Apache's licence it is nothing."""
        if self.licence == USUAL_LICENCE:
            return ""
        if self.licence == "unknown":
            return f"The licence of {self.title} is not known. Read it on the model's page before you use it."
        return f"{self.title} is under the licence {self.licence}, not Apache. Read it on the model's page."

    @property
    def repositories(self) -> list[str]:
        """The one that is best to serve comes first."""
        picked = [repository for pick in self.picks for repository in pick.repositories]
        return list(dict.fromkeys([*picked, *self.gguf, *self.checkpoints, *self.unconfirmed]))

    def overlaps(self, other: "ModelEntry") -> bool:
        return self.title.lower() == other.title.lower() or not set(self.repositories).isdisjoint(other.repositories)

    def answers_to(self, name: str) -> bool:
        return f"{self.title.lower()}-".startswith(f"{name.lower()}-")

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        listed = {*self.gguf, *self.checkpoints}
        if not listed and not self.unconfirmed:
            raise ValueError("it names no repository")
        if unlisted := [name for pick in self.picks for name in pick.repositories if name not in listed]:
            raise ValueError(f"a pick names {unlisted[0]}, whose files are not listed")
        if self.picks and not self.scores.keys() >= {"coding", "chat"}:
            raise ValueError("a model that may be picked needs a score for coding and one for chat")
        try:
            has_layer = bool(listed) and self.shape.draft_layers
        except InputError as error:
            raise ValueError(error.findings[0].cause) from None
        for repository in self.gguf.values():
            for name, file in repository.files.items():
                if repository.size_of(name) <= self.gguf_header_bytes + (file.table or 0) + (file.experts or 0):
                    raise ValueError(f"{name} is no larger than its header, its table and its experts")
        if not has_layer and any(repository.drafts for repository in self.gguf.values()):
            raise ValueError("a repository drafts, but `config` has no prediction layer")
        return self


def model_entries() -> tuple[ModelEntry, ...]:
    """Every model that qwenstack knows."""
    return _with_added(added_catalogs())


@lru_cache(maxsize=1)
def _with_added(catalogs: tuple[AddedCatalog, ...]) -> tuple[ModelEntry, ...]:
    entries = packaged_entries()
    for catalog in catalogs:
        for name, added in entries_in(catalog).items():
            others = tuple(entry for entry in entries if not entry.overlaps(added))
            if len(others) == len(entries) or f"models/{name}" in catalog.replaces:
                entries = (*others, added)
    return entries


def entries_in(catalog: AddedCatalog) -> dict[str, ModelEntry]:
    """By the names of their files."""
    return {name: _entry_in(file) for name, file in catalog.files("models").items()}


@cache
def _entry_in(file: Path) -> ModelEntry:
    return read_data(ModelEntry, read_text(file), str(file))


@cache
def packaged_entries() -> tuple[ModelEntry, ...]:
    files = sorted(Path(__file__).with_name("known").glob("*.yml"))
    return tuple(ModelEntry.model_validate(YAML(typ="safe").load(file)) for file in files)


def entry_of(repository: str) -> ModelEntry | None:
    return next((entry for entry in model_entries() if repository in entry.repositories), None)


def listed_projector(repository: str) -> str | None:
    """As `owner/name:file`, a projector for this repository's model. That of any of its quants will serve."""
    entry = entry_of(repository)
    projectors = ((name, best_projector(listed.files)) for name, listed in (entry.gguf if entry else {}).items())
    return next((f"{name}:{file}" for name, file in projectors if file), None)


def entry_like(name: str) -> ModelEntry | None:
    """The model of which this repository, folder or file is a copy or a quant, by its name."""
    alike = (entry for entry in model_entries() if entry.title.lower() in name.lower())
    return max(alike, key=lambda entry: len(entry.title), default=None)


def entries_named(name: str) -> list[ModelEntry]:
    """The models that `qwen3.8`, `qwen3.8:27b` or a whole title stands for. A quant may follow."""
    wanted = name.strip().lower().removesuffix(":latest").replace(":", "-")
    wanted = wanted.removesuffix(f"-{quant_in(wanted)}")
    exact = [entry for entry in model_entries() if entry.title.lower() == wanted]
    return exact or [entry for entry in model_entries() if entry.answers_to(wanted)]
