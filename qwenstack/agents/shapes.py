"""The form of an agent's requests: what servers and chat templates trip over."""

from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict
from ruamel.yaml import YAML

Role = Literal["system", "developer", "user", "assistant"]
INSTRUCTING = ("system", "developer")


class Cure(BaseModel):
    """A setting of the client's that changes what it sends."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    setting: str
    always: bool = False
    """Whether it costs nothing, so that `connect` sets it for every stack."""
    changes: dict[str, Any] = {}
    without_tool_type: str = ""


class RequestShape(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    title: str
    api: Literal["chat", "messages", "responses"]
    opening: list[Role]
    """The roles of the first request."""
    follow_up: list[Role] = ["user"]
    """The roles that a later question adds."""
    tool_types: list[Literal["function", "namespace", "web_search"]] = ["function"]
    effort: str | None = None
    headers: dict[str, str] = {}
    fields: dict[str, Any] = {}
    """The rest of the request."""
    cures: dict[str, Cure] = {}

    def cured(self, names: Collection[str]) -> Self:
        cures = [cure for name, cure in self.cures.items() if name in names]
        kept = [kind for kind in self.tool_types if all(kind != cure.without_tool_type for cure in cures)]
        changes = {key: value for cure in cures for key, value in cure.changes.items()}
        return self.model_copy(update=changes | {"tool_types": kept})

    def settings(self, names: Collection[str]) -> str:
        return " and ".join(cure.setting for name, cure in self.cures.items() if name in names)


@cache
def shapes() -> dict[str, RequestShape]:
    data = YAML(typ="safe", pure=True).load(Path(__file__).with_name("shapes.yml"))
    return {name: RequestShape.model_validate(entry) for name, entry in data.items()}
