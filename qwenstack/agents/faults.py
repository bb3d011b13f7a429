"""What a chat template does wrong with an agent's session: it raises, loses text, or rewrites an earlier turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from os.path import commonprefix
from typing import Any

from qwenstack.agents.conversation import FIRST_PATH, REASONING, TOOL, Message, session
from qwenstack.agents.sandbox import Rendered, render
from qwenstack.agents.shapes import INSTRUCTING, RequestShape
from qwenstack.engines.templating import Templating

RAISES, LOSES, REWRITES = "template-raises", "template-loses-text", "template-rewrites-turns"
_SHOWN = 40


@dataclass(frozen=True)
class Fault:
    code: str
    deed: str
    """Follows "The chat template"."""
    raised: str = ""
    difference: str = field(default="", compare=False)


@dataclass(frozen=True)
class TemplateTest:
    template: str
    templating: Templating
    shape: RequestShape
    variables: dict[str, Any] = field(default_factory=dict)


def faults_in(trials: Sequence[TemplateTest]) -> list[list[Fault]]:
    """Of each trial. All are rendered in one go, each with its late system messages in place and at the top."""
    jobs = [
        (trial.template, _variables(trial, turn, at_top))
        for trial in trials
        for at_top in (False, True)
        for turn in session(trial.shape).turns
    ]
    prompts = iter(render(jobs))
    found = []
    for trial in trials:
        in_place, at_top = ([next(prompts) for _ in session(trial.shape).turns] for _ in range(2))
        is_refused = any(each.error for each in in_place)
        found.append(list(_faults(trial.shape, at_top if _engine_gathers(trial, is_refused) else in_place)))
    return found


def is_ended(fault: Fault, after: list[Fault]) -> bool:
    """A template that raises hides its other faults."""
    return fault not in after and all(other.code != RAISES for other in after)


def prompts_of(trial: TemplateTest) -> list[Rendered]:
    """Each turn's prompt, with thinking on and off."""
    ends = [{"enable_thinking": thinks, "add_generation_prompt": True} for thinks in (True, False)]
    turns = session(trial.shape).turns
    return render([(trial.template, _variables(trial, turn, at_top=False) | end) for turn in turns for end in ends])


def _engine_gathers(trial: TemplateTest, is_refused: bool) -> bool:
    if "developer" in trial.shape.opening:
        return trial.templating.developer_role == "gathered" and not _knows_developer(trial.template)
    way = trial.templating.late_system if trial.shape.api == "messages" else "kept"
    return way == "gathered" or (way == "gathered-if-refused" and is_refused)


def _knows_developer(template: str) -> bool:
    return "'developer'" in template or '"developer"' in template


def _variables(trial: TemplateTest, messages: list[Message], at_top: bool) -> dict[str, Any]:
    if trial.templating.developer_role == "renamed":
        messages = [each | {"role": "system"} if each["role"] == "developer" else each for each in messages]
    if at_top:
        rules = "\n\n".join(each["content"] for each in messages if each["role"] in INSTRUCTING)
        messages = [{"role": "system", "content": rules}, *(m for m in messages if m["role"] not in INSTRUCTING)]
    variables = {**trial.templating.variables, **trial.variables}
    if effort := trial.shape.effort:
        variables["reasoning_effort"] = trial.templating.effort_map.get(effort, effort)
    if trial.shape.tool_types:
        variables["tools"] = [{"type": "function", "function": TOOL}]
    # Without the opening of the next answer, which is the only part that may differ from the history that follows.
    return dict(variables, messages=messages, add_generation_prompt=False)


def _faults(shape: RequestShape, turns: list[Rendered]) -> Iterator[Fault]:
    if raised := next((turn.error for turn in turns if turn.error), None):
        yield Fault(RAISES, "refuses the request", raised)
        return
    if lost := [name for name, text in _texts(shape) if text not in turns[-1].prompt]:
        yield Fault(LOSES, f"silently leaves out {listed(lost)}")
    for earlier, later in pairwise(turn.prompt for turn in turns):
        if not later.startswith(earlier.rstrip()):
            shared = len(commonprefix([earlier, later]))  # noqa: RUF071 - these are no paths
            was, now = (prompt[max(0, shared - 10) : shared + _SHOWN] for prompt in (earlier, later))
            is_reasoning = (
                REASONING in earlier[max(0, shared - _SHOWN) : shared + 2 * _SHOWN] and REASONING not in later
            )
            deed = "drops earlier reasoning at each new question" if is_reasoning else "rewrites an earlier turn"
            yield Fault(REWRITES, f"{deed}, so the prompt cache misses", difference=f"{was!r} becomes {now!r}")
            return


def _texts(shape: RequestShape) -> Iterator[tuple[str, str]]:
    """What the last prompt must hold, each with its name."""
    if shape.tool_types:
        yield "the tools", TOOL["description"]
    for position, message in enumerate(session(shape).turns[-1]):
        if "tool_calls" in message:
            yield "tool calls", FIRST_PATH
        elif message["role"] in INSTRUCTING:
            yield f"{'later' if position else 'the first of the'} {message['role']} messages", message["content"]
        else:
            yield {"tool": "tool results"}.get(message["role"], f"{message['role']} messages"), message["content"]


def listed(names: Sequence[str]) -> str:
    *others, last = dict.fromkeys(names)
    return f"{', '.join(others)} and {last}" if others else last
