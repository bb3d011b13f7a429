"""What `fit --json` prints."""

from typing import Any, Literal, Self

from qwenstack.cli.json_outputs import Output
from qwenstack.facts.host import Host
from qwenstack.facts.memory import Device
from qwenstack.facts.speed import Limit, Span, Speed
from qwenstack.findings import Finding
from qwenstack.sizing.advice import as_options
from qwenstack.sizing.report import FitReport
from qwenstack.sizing.together import Together


class MemoryParts(Output):
    weights_bytes: int
    kv_cache_bytes: int
    recurrent_state_bytes: int
    compute_bytes: int
    overhead_bytes: int
    prompt_cache_bytes: int
    headroom_bytes: int
    fits: bool


class DeviceMemory(MemoryParts):
    name: str
    kind: Literal["gpu", "ram", "shared"]
    total_bytes: int
    in_use_bytes: int
    capacity_bytes: int | None
    spare_bytes: int | None

    @classmethod
    def of_device(cls, device: Device) -> Self:
        kind = "ram" if not device.is_gpu else "shared" if device.is_ram else "gpu"
        sizes = _bytes(**vars(device), **vars(device.usage), total=device.usage.total, spare=device.spare)
        return cls.of(device, kind=kind, fits=not device.shortfall, **sizes)


class Suggestion(Output):
    changes: dict[str, Any]
    options: str
    cost: str


class SizedModel(Output):
    architecture: str
    source: str


class DecodingRate(Output):
    context: int
    decode_tps: float
    low: float
    high: float
    limit: Limit


class DecodingSpeed(DecodingRate):
    """Tokens a second for one request: at an empty context, and under `full` at the longest."""

    full: DecodingRate
    prompt_tps: Span
    first_token_seconds: Span
    """For a prompt that fills the context."""
    streams: int
    total_tps: Span
    """Of that many requests at once, each with 1,024 tokens in and 256 out."""
    notes: list[str]
    run: str | None

    @classmethod
    def of_speed(cls, speed: Speed) -> Self:
        return cls.of(
            speed.empty,
            full=DecodingRate.of(speed.full),
            prompt_tps=speed.prompt,
            first_token_seconds=speed.first_token,
            streams=speed.streams,
            total_tps=speed.total,
            notes=speed.notes,
            run=speed.run,
        )


class ListedModel(Output):
    name: str
    fits: bool
    context: int
    gpu_bytes: int
    ram_bytes: int


class SeveralModels(Output):
    """`groups` can be loaded together, and `limit` is the `loaded_models` that `up` will use."""

    models: list[ListedModel]
    groups: list[list[str]]
    limit: int

    @classmethod
    def of_together(cls, joint: Together) -> Self:
        return cls.of(joint, models=[ListedModel.of(plan, name=name) for name, plan in joint.plans.items()])


class Fit(MemoryParts):
    tight: bool
    gpu_bytes: int
    ram_bytes: int
    context: int
    sequences: int
    devices: list[DeviceMemory]
    engine: dict[str, Any]
    confidence: str
    longest_context: int | None = None
    most_sequences: int | None = None
    speed: DecodingSpeed | None
    no_speed: str
    suggestions: list[Suggestion]
    findings: list[Finding]
    recipe: str
    model: SizedModel
    host: Host
    together: SeveralModels | None = None

    @classmethod
    def of_report(cls, report: FitReport) -> Self:
        plan = report.plan
        return cls.of(
            plan,
            **_bytes(**vars(plan.usage), headroom=sum(device.headroom for device in plan.devices)),
            **(vars(report.limits) if report.limits else {}),
            tight=plan.fits and plan.is_tight,
            devices=map(DeviceMemory.of_device, plan.devices),
            engine=plan.details,
            suggestions=[Suggestion.of(s, options=as_options(s.changes), cost=s.gave_up) for s in report.remedies],
            speed=report.speed and DecodingSpeed.of_speed(report.speed),
            no_speed=report.no_speed,
            findings=report.findings,
            recipe=report.recipe.name,
            model=SizedModel.of(report.model.shape, source=report.model.origin),
            host=report.host,
            fits=report.fits,
            together=report.together and SeveralModels.of_together(report.together),
        )


def _bytes(**sizes: Any) -> dict[str, Any]:
    return {f"{name}_bytes": size for name, size in sizes.items()}
