"""Tool calls: one alone, and a long conversation whose every turn starts from the prefix cache."""

import json
import re
from itertools import product

from qwenstack.measure.checks.exam import PRECISION_FIX, Exam, WrongAnswer
from qwenstack.measure.prose import Ruler, system, user
from qwenstack.measure.reply import Json, ToolCall
from qwenstack.measure.server import growth, read_counters
from qwenstack.plain import parse_json

_UNPARSED_CALL = re.compile(r"<tool_call>|<function=|\"arguments\"\s*:")
_PARSER_FIX = "The model wrote a call that the server did not parse. The server needs <tool_flags>."
_TRAINING_FIX = "Use a model that is trained for tools, and a chat template that tells it of them."
_CACHE_FIX = f"<later_turns> {PRECISION_FIX}"

_TOOLS = list(product(("read", "close"), ("order", "ticket", "invoice", "shipment", "booking", "refund", "contract")))
_TURNS_PER_ROUND = 3
_CONVERSATION_TOKENS = 4000
# A hybrid model may be cached in blocks of about 2,100 tokens, so a shorter prefix would never be a hit.
_PREFIX_TOKENS = 4500


def function(name: str, description: str, **types: str) -> Json:
    properties = {key: {"type": kind} for key, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": list(types)}
    return {"name": name, "description": description, "parameters": parameters}


def expect_call(calls: list[ToolCall], text: str, name: str, arguments: Json, fix: str = "") -> None:
    """`fix` is for a failure whose likely cause the caller knows."""
    wanted = f"{name}({json.dumps(arguments)})"
    if not calls:
        fix = fix or (_PARSER_FIX if _UNPARSED_CALL.search(text) else _TRAINING_FIX)
        raise WrongAnswer(f"Expected the tool call {wanted}, but the model made none.", text, fix, "no-tool-call")
    if [(call.name, parse_json(call.arguments)) for call in calls] != [(name, arguments)]:
        seen = " ".join(f"{call.name}({call.arguments})" for call in calls)
        raise WrongAnswer(
            f"Expected the tool call {wanted}, but the model made another.",
            seen,
            fix or PRECISION_FIX,
            "wrong-tool-call",
        )


async def single_call(exam: Exam) -> str:
    exam.need_context(1024)
    forecast = function("get_forecast", "The weather forecast for a city.", city="string", days="integer")
    for stream in (True, False):
        city, days = exam.rng.choice(("Lisbon", "Oslo", "Nairobi", "Lima")), exam.rng.randrange(2, 10)
        question = user(f"Get the forecast for the city {city}, for {days} days. Give the city's name as written here.")
        reply = await exam.ask([question], 128, stream=stream, tools=[{"type": "function", "function": forecast}])
        expect_call(reply.tool_calls, reply.content, "get_forecast", {"city": city, "days": days})
    return "right tool and arguments, streamed and plain"


async def conversation(exam: Exam) -> str:
    exam.need_context(_CONVERSATION_TOKENS)
    tools = [
        {"type": "function", "function": function(f"{verb}_{noun}", f"{verb.title()} one {noun}.", number="integer")}
        for verb, noun in _TOOLS
    ]
    padding = min(_PREFIX_TOKENS, exam.context - _CONVERSATION_TOKENS) if exam.context else _PREFIX_TOKENS
    notes = " ".join(await (await Ruler.of(exam.client)).fill(exam.rng, padding))
    messages = [system(f"You work at a help desk. Use a tool for each new request.\n\nUnrelated notes: {notes}")]
    counters, cached = await read_counters(exam.client), 0
    receipts: dict[str, str] = {}
    for verb, noun in exam.rng.sample(_TOOLS, _TURNS_PER_ROUND * exam.rounds):
        number, receipt, fix = int(exam.code()), exam.code(), _CACHE_FIX if receipts else ""
        messages.append(user(f"Please {verb} {noun} {number}, then tell me the receipt code."))
        call = await exam.ask(messages, 128, tools=tools)
        expect_call(call.tool_calls, call.content, f"{verb}_{noun}", {"number": number}, fix)
        result = json.dumps({"status": "done", "receipt_code": receipt})
        messages += [call.as_message(), {"role": "tool", "tool_call_id": call.tool_calls[0].id, "content": result}]
        cached += call.cached_tokens + await _expect_receipt(exam, messages, tools, receipt)
        receipts[f"{noun} {number}"] = receipt
    subject, receipt = next(iter(receipts.items()))
    messages.append(user(f"Without using a tool: what was the receipt code for {subject}?"))
    cached += await _expect_receipt(exam, messages, tools, receipt)
    cached = cached or round(growth(counters, await read_counters(exam.client), "prefix_cache_hits_total"))
    hits = f"{cached} prompt tokens from the cache" if cached else "the server showed no cache hit"
    return f"{2 * len(receipts) + 1} turns with {len(tools)} tools; {hits}"


async def _expect_receipt(exam: Exam, messages: list[Json], tools: list[Json], receipt: str) -> int:
    """Adds the answer to the conversation, and returns the tokens that came from the cache."""
    reply = await exam.ask(messages, 128, tools=tools)
    if receipt not in reply.content or "<tool_call>" in reply.content:
        cause = f"In message {len(messages) + 1} the model should have given the receipt code {receipt}, as plain text."
        raise WrongAnswer(cause, reply.content, _CACHE_FIX)
    messages.append(reply.as_message())
    return reply.cached_tokens
