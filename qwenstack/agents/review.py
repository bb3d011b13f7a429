"""Holds a recipe's chat template against agents' shapes, and finds for each fault a fix that was seen to work."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

from qwenstack.agents.faults import LOSES, Fault, TemplateTest, faults_in, is_ended, listed
from qwenstack.agents.repair import repaired
from qwenstack.agents.shapes import RequestShape, shapes
from qwenstack.engines.templating import Templating, templating_for
from qwenstack.errors import QwenstackError
from qwenstack.findings import Finding
from qwenstack.hub.chat_template import chat_template
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import printable

_KEEP_REASONING = {"preserve_thinking": True}


@dataclass(frozen=True)
class Flaw:
    client: str
    fault: Fault
    fix: str
    cure: str = ""
    """The shape's cure that ends it, if one does."""

    def finding(self, who: str) -> Finding:
        seen = printable(self.fault.raised, " ") or self.fault.difference
        return Finding("warning", f"For {who}, the chat template {self.fault.deed}.", self.fix, seen, self.fault.code)


@dataclass(frozen=True)
class Review:
    flaws: list[Flaw] = field(default_factory=list)
    remarks: list[Finding] = field(default_factory=list)
    """Why the template was not tried."""


def template_findings(recipe: Recipe, *, files_are_here: bool) -> list[Finding]:
    """Warnings for every agent that is known. Those with the same fault share one."""
    found = review(recipe, shapes(), files_are_here=files_are_here)
    alike: dict[tuple[Fault, str], list[Flaw]] = {}
    for flaw in found.flaws:
        alike.setdefault((flaw.fault, flaw.fix), []).append(flaw)
    titles = ((flaws[0], [shapes()[flaw.client].title for flaw in flaws]) for flaws in alike.values())
    return found.remarks + [flaw.finding(listed(names)) for flaw, names in titles]


def review(recipe: Recipe, clients: Mapping[str, RequestShape], *, files_are_here: bool) -> Review:
    """Empty for a template that is not on this machine."""
    templating = templating_for(recipe)
    try:
        template = chat_template(recipe) if files_are_here and clients else None
    except QwenstackError as error:
        if (reason := error.findings[0]).code.startswith("model-"):
            return Review()  # other checks speak of a model that is missing or broken
        cause = f"The chat template was not tried with agents' requests. {reason.cause}"
        return Review(remarks=[Finding("warning", cause, reason.fix, code="template-not-rendered")])
    try:
        return Review(flaws_of(template, templating, clients, recipe.name) if template else [])
    except QwenstackError as error:
        reason = error.findings[0]
        return Review(remarks=[Finding("warning", reason.cause, reason.fix, reason.evidence, reason.code)])


def flaws_of(template: str, templating: Templating, clients: Mapping[str, RequestShape], stack: str) -> list[Flaw]:
    """Each cure is left out in turn, which shows what it is needed for. What all together leave needs another fix."""
    trials = {
        (client, left_out): TemplateTest(template, templating, shape.cured(shape.cures.keys() - {left_out}))
        for client, shape in clients.items()
        for left_out in ("", *shape.cures)
    }
    found = dict(zip(trials, faults_in([*trials.values()]), strict=True))
    flaws = [
        Flaw(client, fault, f"Set {clients[client].cures[cure].setting}, as `qwenstack connect {client}` does.", cure)
        for (client, cure), faults in found.items()
        for fault in faults
        if cure and is_ended(fault, found[client, ""])
    ]
    if not (left := [client for client in clients if found[client, ""]]):
        return flaws
    ways = _ways(template, templating, stack)
    cured = [trials[client, ""].shape for client in left]
    after = iter(
        faults_in([TemplateTest(text, templating, shape, values) for shape in cured for _, text, values in ways])
    )
    for client in left:
        outcomes = {fix: next(after) for fix, _, _ in ways}
        for fault in found[client, ""]:
            fix = next((fix for fix, faults in outcomes.items() if is_ended(fault, faults)), _no_fix(fault))
            flaws.append(Flaw(client, fault, fix))
    return flaws


def _no_fix(fault: Fault) -> str:
    other_model = "For agents, take a model that is trained for tools. " if fault.code == LOSES else ""
    return f"{other_model}No setting ends this, but you can name another template: --set chat_template=FILE"


def _ways(template: str, templating: Templating, stack: str) -> list[tuple[str, str, dict[str, bool]]]:
    """What can be changed on the server, the least first: in words, as a template, and as its variables."""
    variables = shlex.quote(json.dumps({**templating.variables, **_KEEP_REASONING}))
    by_flag = (f"Start the stack with -- {templating.variables_flag} {variables}", template, _KEEP_REASONING)
    return [*([by_flag] if templating.variables_flag else []), (repair_advice(stack), repaired(template), {})]


def repair_advice(stack: str) -> str:
    return (
        f"On the stack's host, `qwenstack up {stack}` repairs the template, unless `repair_template` is false. "
        f"For plain Compose, `qwenstack connect codex {stack} --template FILE` writes one for `chat_template`."
    )
