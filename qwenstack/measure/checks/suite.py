"""All checks, in the order in which they run."""

import random
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from qwenstack.engines.advice import worded
from qwenstack.errors import InputError
from qwenstack.facts.results import CheckResult
from qwenstack.measure.checks import agents, chat, drafts, encoders, extraction, recall, tools
from qwenstack.measure.checks.exam import Exam, NotApplicable, WrongAnswer
from qwenstack.measure.client import Client, ServerError
from qwenstack.measure.server import identify
from qwenstack.progress import Report

_USUAL_RECALL = 16384

CHECKS: dict[str, Callable[[Exam], Awaitable[str]]] = {
    "chat": chat.plain,
    "stream": chat.streamed,
    "reasoning": chat.reasoning,
    "image": chat.image,
    "tool-call": tools.single_call,
    "conversation": tools.conversation,
    "claude-code": agents.claude_code,
    "codex": agents.codex,
    "extraction": extraction.extraction,
    "drafts": drafts.cached_drafts,
    "recall": recall.recall,
}
_ENCODER_CHECKS = {"embed": encoders.embedding, "rerank": encoders.reranking}
"""Each takes the place of all the others, for a model with that task."""


@dataclass(frozen=True)
class CheckOptions:
    names: Sequence[str] = tuple(CHECKS)
    recall: int | Literal["full"] | None = None
    quick: bool = False
    seed: int = 0
    stop_at_failure: bool = False
    encoder_tasks: Sequence[str] = ()
    """Those of the add-ons that answer at the same address."""


def select(only: Sequence[str], skip: Sequence[str]) -> list[str]:
    for name in (*only, *skip):
        if name not in CHECKS:
            raise InputError(f"There is no check named {name!r}.", f"Choose from: {', '.join(CHECKS)}.")
    names = [name for name in CHECKS if name in (only or CHECKS) and name not in skip]
    if not names:
        raise InputError("No check is left to run.", "Skip fewer.")
    return names


async def run_checks(
    client: Client,
    options: CheckOptions,
    report: Report,
    on_result: Callable[[CheckResult], None] | None = None,
    results: list[CheckResult] | None = None,
) -> list[CheckResult]:
    """Each result is added to `results` as it comes, and goes to `on_result`, or else to `report`."""
    tell = on_result or (lambda result: report(f"{result.name}: {result.status}, {result.detail}"))
    context = await identify(client)
    recall_length = recall_tokens(options, context)
    results = [] if results is None else results
    given_up = ""
    for name in [*options.names, *options.encoder_tasks] if client.task == "chat" else [client.task]:
        if given_up:
            results.append(CheckResult(name=name, status="skip", detail=given_up))
            tell(results[-1])
            continue
        if name == "recall" and recall_length > _USUAL_RECALL:
            report(f"checking recall: reading {recall_length} tokens may take minutes")
        # Each check has its own generator, so it asks the same whichever others run.
        exam = Exam(client, context, random.Random(f"{options.seed} {name}"), recall_length, 1 if options.quick else 3)
        started = time.monotonic()
        try:
            result = CheckResult(name=name, status="pass", detail=await (CHECKS | _ENCODER_CHECKS)[name](exam))
        except NotApplicable as reason:
            result = CheckResult(name=name, status="skip", detail=str(reason))
        except (WrongAnswer, ServerError) as error:
            finding = replace(error.findings[0], fix=worded(error.findings[0].fix, client.engine, client.family))
            result = CheckResult(name=name, status="fail", detail=finding.cause, finding=finding)
            if options.stop_at_failure or (isinstance(error, ServerError) and error.is_fatal):
                given_up = f"not run after {name} failed"
        result.seconds = time.monotonic() - started
        results.append(result)
        tell(result)
    return results


def recall_tokens(options: CheckOptions, context: int | None) -> int:
    if options.recall is None:
        usual = 2048 if options.quick else _USUAL_RECALL
        return min(usual, context or usual)
    if options.recall == "full":
        if context is None:
            raise InputError("This server does not tell its context length.", "Give a number, such as `--recall 32k`.")
        return context
    if options.recall < recall.SHORTEST:
        raise InputError(f"A recall of {options.recall} tokens is too short.", f"Ask for {recall.SHORTEST} or more.")
    if context and options.recall > context:
        raise InputError(
            f"A recall of {options.recall} tokens is more than the server's context of {context}.",
            "Use `--recall full`.",
        )
    return options.recall
