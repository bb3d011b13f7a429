"""Everything that `fit` says about a recipe, and its text with bars."""

from dataclasses import dataclass, replace

from qwenstack.engines.moves import Concession
from qwenstack.engines.plan import ModelSource, situation_of
from qwenstack.engines.speed import speed_of
from qwenstack.facts.host import Host
from qwenstack.facts.memory import Device, MemoryEstimate
from qwenstack.facts.models.shape import Model
from qwenstack.facts.speed import LIMITS, SHORT_REQUEST, NoSpeed, Rate, Span, Speed, tokens_a_second
from qwenstack.findings import Finding, errors_in
from qwenstack.recipe.members import members, of_each
from qwenstack.recipe.schema import Recipe
from qwenstack.sizing.advice import Limits, limits, remedies
from qwenstack.sizing.together import Together
from qwenstack.sizing.verdict import MAY_NOT_FIT, amount, verdict

_BAR_WIDTH = 40
_LABELS = {"kv_cache": "KV cache", "compute": "compute buffers", "prompt_cache": "saved prompts"}


@dataclass(frozen=True)
class FitReport:
    recipe: Recipe
    host: Host
    model: Model
    plan: MemoryEstimate
    limits: Limits | None
    """None where the memory that decides is of unknown size."""
    remedies: list[Concession]
    findings: list[Finding]
    speed: Speed | None = None
    no_speed: str = ""
    """Why there is no speed."""
    together: Together | None = None
    """For a recipe with several models. The rest but the findings is then about the first."""

    @property
    def fits(self) -> bool:
        return self.plan.fits and not (self.together and errors_in(self.findings))

    def lines(self, block: str = "█") -> list[str]:
        shape = self.model.shape
        return [
            f"{self.recipe.name} on {self.host.describe()}",
            f"{shape.architecture}, {shape.layers} layers, {shape.attention_layers} with a KV cache; "
            f"from {self.model.origin}",
            *(line for device in self.plan.devices for line in ("", *_bars(device, block))),
            "",
            *self._summary(),
            self.plan.confidence,
            *self._speed(),
            *(
                ["", f"All that is for the model {self.recipe.served_name}.", *self.together.lines()]
                if self.together
                else []
            ),
        ]

    def _summary(self) -> list[str]:
        answer = "Does not fit" if not self.plan.fits else "Fits, but tight" if self.plan.is_tight else "Fits"
        lines = [f"{answer}, with a context of {self.plan.context:,} tokens."]
        if self.limits and self.limits.longest_context:
            lines.append(
                f"Longest context: {self.limits.longest_context:,}. "
                f"Most sequences of {self.plan.context:,} tokens at once: {self.limits.most_sequences}."
            )
        lines += self.plan.notes if self.plan.fits else ()
        return lines

    def _speed(self) -> list[str]:
        if self.speed:
            return ["", *_speed_lines(self.speed)]
        return ["", f"No speed is given, because {self.no_speed}."] if self.plan.fits else []


def report_on(
    recipe: Recipe, host: Host, models: ModelSource, ram_bandwidth: float | None = None, streams: int | None = None
) -> FitReport:
    if recipe.more_models:
        reports = {each.served_name: report_on(each, host, models, ram_bandwidth, streams) for each in members(recipe)}
        joint = Together({name: report.plan for name, report in reports.items()}, recipe.loaded_models)
        findings = of_each(recipe, lambda member: reports[member.served_name].findings) + joint.findings()
        return replace(reports[recipe.served_name], findings=findings, together=joint)
    situation = situation_of(recipe, host, models, must_size=True)
    planned, model = situation.plan, situation.model
    assert planned and model
    found = remedies(situation) if planned.shortfall else []
    # Here, all that makes the answer no is an error.
    findings = [
        replace(f, severity="error") if f.code == MAY_NOT_FIT else f for f in verdict(situation, planned, found)
    ]
    reach = limits(situation, planned, model.shape.context) if planned.devices[0].capacity is not None else None
    speed = speed_of(situation, ram_bandwidth, streams) if planned.fits else NoSpeed("it does not fit")
    no_speed = speed.reason if isinstance(speed, NoSpeed) else ""
    return FitReport(recipe, host, model, planned, reach, found, findings, speed or None, no_speed)


def _speed_lines(speed: Speed) -> list[str]:
    def line(title: str, rate: Rate) -> str:
        return f"{_span_line(title, Span(rate.decode_tps, rate.low, rate.high))}, limited by {LIMITS[rate.limit]}"

    many = [
        "Tokens a second in all, for requests of {:,} tokens in and {} out:".format(*SHORT_REQUEST),
        _span_line(f"{speed.streams} at once", speed.total),
    ]
    return [
        "Tokens a second, for one request:",
        line("at an empty context", speed.empty),
        line(f"at {speed.full.context:,} tokens", speed.full),
        _span_line("reading a prompt", speed.prompt),
        "Seconds to the first token:",
        _span_line(f"after {speed.full.context:,} tokens", speed.first_token),
        *(many if speed.streams > 1 else []),
        *speed.notes,
    ]


def _span_line(title: str, span: Span) -> str:
    usual, low, high = map(tokens_a_second, (span.value, span.low, span.high))
    return f"  {title:<23}{usual:>6}  ({low} to {high})"


def _bars(device: Device, block: str) -> list[str]:
    parts = {_LABELS.get(part, part.replace("_", " ")): size for part, size in vars(device.usage).items()}
    parts["system reserve" if device.is_gpu and device.is_ram else "headroom"] = device.headroom
    parts["other programs"] = device.in_use
    total = sum(parts.values())
    if device.spare is None:
        title = f"{device.name}: needs {amount(total)}; its size is not known, and not checked"
    else:
        title = f"{device.name}: {amount(total)} of {amount(total + device.spare)}"
        parts["spare" if device.spare >= 0 else "SHORT BY"] = abs(device.spare)
    scale = _BAR_WIDTH / max(total, device.capacity or 0, 1)
    rows = (
        f"  {name:<16}{amount(size):>10}  {block * round(size * scale) or '|'}" for name, size in parts.items() if size
    )
    return [title, *rows]
