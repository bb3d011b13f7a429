"""A conversation as the request that an agent would send for it."""

import json
from typing import Any

from qwenstack.agents.conversation import TOOL, Message
from qwenstack.agents.shapes import RequestShape

ROUTES = {"chat": "/v1/chat/completions", "messages": "/v1/messages", "responses": "/v1/responses"}

_FUNCTION = {"type": "function", "strict": False} | TOOL
_RESPONSES_TOOLS = {
    "function": _FUNCTION,
    "namespace": {
        "type": "namespace",
        "name": "helpers",
        "description": "Other agents.",
        "tools": [_FUNCTION | {"name": "brief_agent", "description": "Hand a task file to another agent."}],
    },
    "web_search": {"type": "web_search", "external_web_access": False},
}


def request(shape: RequestShape, messages: list[Message], budget: int) -> dict[str, Any]:
    """Without the model's name. `budget` is the most tokens of the answer."""
    build = {"chat": _chat, "messages": _messages, "responses": _responses}[shape.api]
    return shape.fields | build(shape, messages, budget)


def _chat(shape: RequestShape, messages: list[Message], budget: int) -> dict[str, Any]:
    def spelt(message: Message) -> Message:
        calls = [call | {"function": _with_text_arguments(call)} for call in message.get("tool_calls", [])]
        return message | {"tool_calls": calls} if calls else message

    tools = {"tools": [{"type": "function", "function": TOOL}]} if shape.tool_types else {}
    return {
        "max_tokens": budget,
        "messages": [*map(spelt, messages)],
        "stream_options": {"include_usage": True},
    } | tools


def _messages(shape: RequestShape, messages: list[Message], budget: int) -> dict[str, Any]:
    system, *rest = map(_blocks, messages)
    for last in (system, rest[-1]):
        last["content"][-1]["cache_control"] = {"type": "ephemeral"}
    return {
        "max_tokens": budget,
        "system": system["content"],
        "messages": rest,
        "tools": [{"name": TOOL["name"], "description": TOOL["description"], "input_schema": TOOL["parameters"]}],
        "output_config": {"effort": shape.effort},
    }


def _blocks(message: Message) -> Message:
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": message["content"]}
        return {"role": "user", "content": [result]}
    if "tool_calls" not in message:
        return {"role": message["role"], "content": [{"type": "text", "text": message["content"]}]}
    (call,) = message["tool_calls"]
    use = {"type": "tool_use", "id": call["id"], "name": TOOL["name"], "input": call["function"]["arguments"]}
    thinking = {"type": "thinking", "thinking": message["reasoning_content"], "signature": ""}
    return {"role": "assistant", "content": [thinking, use]}


def _responses(shape: RequestShape, messages: list[Message], budget: int) -> dict[str, Any]:
    return {
        "max_output_tokens": budget,
        "input": [item for message in messages for item in _items(message)],
        "tools": [_RESPONSES_TOOLS[kind] for kind in shape.tool_types],
    }


def _items(message: Message) -> list[dict[str, Any]]:
    if message["role"] == "tool":
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}]
    if "tool_calls" not in message:
        text = {"type": "output_text" if message["role"] == "assistant" else "input_text", "text": message["content"]}
        return [{"type": "message", "role": message["role"], "content": [text]}]
    (call,) = message["tool_calls"]
    thought = {"type": "reasoning_text", "text": message["reasoning_content"]}
    return [
        {"type": "reasoning", "id": "rs_1", "summary": [], "content": [thought]},
        {"type": "function_call", "call_id": call["id"]} | _with_text_arguments(call),
    ]


def _with_text_arguments(call: dict[str, Any]) -> dict[str, str]:
    return {"name": call["function"]["name"], "arguments": json.dumps(call["function"]["arguments"])}
