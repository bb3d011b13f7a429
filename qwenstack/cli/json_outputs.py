"""What the commands print with --json. schemas/ is generated from these. A field may be added, but never taken away."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict, Field

from qwenstack.clients.reach import Route
from qwenstack.engines.activity import Activity, ModelState
from qwenstack.facts.host import Host
from qwenstack.facts.nodes import NodeStatus
from qwenstack.facts.ports import PublishedPort
from qwenstack.facts.team import DayOfUse
from qwenstack.findings import Finding
from qwenstack.recipe.schema import Recipe

if TYPE_CHECKING:
    from qwenstack.stack.status import Status


class Output(BaseModel):
    model_config = ConfigDict(from_attributes=True, defer_build=True)

    @classmethod
    def of(cls, source: object, /, **given: Any) -> Self:
        """A field that is not given is the source's attribute of that name."""
        return cls(**{name: getattr(source, name) for name in cls.model_fields if hasattr(source, name)} | given)


class Findings(Output):
    ok: bool
    findings: list[Finding]


class Checkup(Findings):
    recipe: str | None
    host: Host | None


class Verification(Findings):
    image: str
    cache_types: dict[str, tuple[str, ...]]
    version: str | None = Field(description="As `engine_version` takes it; it ends in `?` if the image does not tell.")
    cuda_version: str | None
    architectures: list[int] = Field(description="The compute capabilities that it has machine code for.")
    ptx_architectures: list[int] = Field(description="Those that it has PTX for, which later cards run too.")


class ImportedRecipe(Findings):
    recipe: dict[str, Any]


class UsageList(Output):
    usage: list[DayOfUse]


class ListedRecipe(Output):
    name: str
    description: str
    engine: str
    image: str
    model: str
    port: int
    context: int | None


class RecipeList(Output):
    recipes: list[ListedRecipe]


class ShownRecipe(Recipe):
    argv: list[str]
    findings: list[Finding]


class StackStatus(Output):
    name: str
    state: str
    detail: str
    url: str | None = None
    model: str | None = None
    engine: str | None = None
    context: int | None = None
    image: str | None = None
    container_id: str | None = None
    has_api_key: bool
    bind: str | None = None
    urls: list[str] = Field(default_factory=list)
    restarts: int = 0
    last_death: Finding | None = None
    activity: Activity | None = None
    models: dict[str, ModelState] = Field(default_factory=dict)
    findings: list[Finding] = Field(default_factory=list)
    ports: list[PublishedPort] = Field(default_factory=list)
    gpu_bytes: int | None = None
    uptime_seconds: int | None = None
    nodes: list[NodeStatus] = Field(default_factory=list)

    @classmethod
    def of_status(cls, status: "Status") -> Self:
        return cls.of(status.stack, **vars(status), has_api_key=bool(status.stack and status.stack.api_key))


class DryRun(Output):
    name: str
    action: str
    changes: list[str]
    dropped: list[str]
    stops: list[str]


class StackList(Output):
    stacks: list[StackStatus]


class UnitText(Output):
    unit: str


class Lock(Output):
    ok: bool = True
    lock: Path
    changed: bool
    pins: dict[str, str]


class MovedPin(Output):
    field: str
    before: str | None = Field(serialization_alias="from")
    to: str | None


class Upgrade(Output):
    ok: bool = True
    lock: Path
    moved: list[MovedPin]
    pins: dict[str, str]


class WrittenFile(Output):
    path: Path
    changed: bool
    backup: Path | None


class ChangedFiles(Output):
    written: list[WrittenFile]


class ClientSettings(Output):
    url: str
    model: str
    context: int | None
    needs_api_key: bool
    models: list[str]
    can_serve: bool
    settings: str
    routes: dict[str, Route]
    written: list[WrittenFile]
    findings: list[Finding]


class Answer(Output):
    content: str
    reasoning: str
    finish_reason: str
    prompt_tokens: int
    completion_tokens: int
    tokens_per_second: float | None
    time_to_first_token: float


class ProofStep(Output):
    name: str
    ok: bool
    text: str


class ProofReport(Output):
    version: int
    ok: bool
    steps: list[ProofStep]
