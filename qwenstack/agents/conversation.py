"""A short session in an agent's shape, as a chat template gets it. No two of its texts are alike."""

from dataclasses import dataclass
from typing import Any

from qwenstack.agents.shapes import RequestShape

Message = dict[str, Any]

TOOL: dict[str, Any] = {
    "name": "read_file",
    "description": "Read one file.",
    "parameters": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
}
FIRST_PATH = "/project/index.txt"
REASONING = "The index comes first."
_TASK = "Read the index of /project. It names one other file: read that one too."
_RULES = ("You are a coding agent. Use the tools.", "Read one file at a time.", "Never write files.")


@dataclass(frozen=True)
class SampleSession:
    opening: list[Message]
    tool_use: list[Message]
    """A call and its result. Empty for a client without tools."""
    follow_up: list[Message]
    """The answer, and the next question."""

    @property
    def turns(self) -> list[list[Message]]:
        """The messages of each request."""
        return [self.opening, self.opening + self.tool_use, self.opening + self.tool_use + self.follow_up]


def session(shape: RequestShape, next_path: str = "/project/notes.txt") -> SampleSession:
    rules = iter(_RULES)
    questions = iter([*["The folder is /project."] * (shape.opening.count("user") - 1), _TASK, "Now sum it up."])

    def said(role: str) -> Message:
        text = "Understood." if role == "assistant" else next(questions if role == "user" else rules)
        return {"role": role, "content": text}

    function = {"name": TOOL["name"], "arguments": {"path": FIRST_PATH}}
    call = {"id": "call00001", "type": "function", "function": function}
    tool_use: list[Message] = [
        {"role": "assistant", "content": "", "reasoning_content": REASONING, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": f"Next: {next_path}"},
    ]
    return SampleSession(
        [said(role) for role in shape.opening],
        tool_use if shape.tool_types else [],
        [{"role": "assistant", "content": "It lists three tasks."}, *map(said, shape.follow_up)],
    )
