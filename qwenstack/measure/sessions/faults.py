"""What can be wrong with an answer, whatever it was asked."""

import re

from qwenstack.findings import Finding
from qwenstack.measure.checks.exam import PRECISION_FIX
from qwenstack.measure.client import excerpt
from qwenstack.measure.reply import Reply
from qwenstack.measure.sessions.conversation import is_well_formed

_CALL_MARKUP = re.compile(r"</?tool_call>|<function=")
_SHORTEST_LOOP = 200
_FEWEST_ROUNDS = 4
_CALL_FIX = "The server needs <tool_flags>. If only deep turns fail, try `--set speculative_tokens=0`."
_LOOP_FIX = f"Use the model's own sampling, with a presence penalty if it has one. {PRECISION_FIX}"


def is_looping(text: str) -> bool:
    """Whether it ends in one piece of text, over and over."""
    for period in range(1, len(text) // _FEWEST_ROUNDS + 1):
        length = max(_SHORTEST_LOOP, period * _FEWEST_ROUNDS)
        if len(text) >= length and text[-length:-period] == text[period - length :]:
            return True
    return False


def answer_fault(reply: Reply) -> Finding | None:
    """A loop never ends by itself, so only an answer that used up its tokens can be one."""
    texts = [reply.content, reply.reasoning, *(call.arguments for call in reply.tool_calls)]
    ran_out = reply.finish_reason == "length"
    if loop := ran_out and next(filter(is_looping, texts), None):
        return _fault(reply, "repeats itself without end", _LOOP_FIX, loop[-_SHORTEST_LOOP:], "looping-answer")
    if not (reply.content.strip() or reply.tool_calls or (ran_out and reply.reasoning.strip())):
        if _CALL_MARKUP.search(reply.reasoning):
            return None  # a call that the server lost, which call_fault reports
        return _fault(reply, "is empty", PRECISION_FIX, reply.reasoning[-200:], "empty-answer")
    return None


def call_fault(reply: Reply) -> Finding | None:
    if reply.finish_reason == "length":
        return None  # our own limit cut it
    if broken := next((call for call in reply.tool_calls if not is_well_formed(call)), None):
        seen = f"{broken.name}({broken.arguments})"
        return _fault(reply, "holds a tool call that no client could run", _CALL_FIX, seen, "broken-tool-call")
    text = reply.content if reply.content.strip() or reply.tool_calls else reply.reasoning
    if markup := _CALL_MARKUP.search(text):
        return _fault(reply, "holds a tool call as text", _CALL_FIX, text[markup.start() :], "broken-tool-call")
    return None


def _fault(reply: Reply, what: str, fix: str, seen: str, code: str) -> Finding:
    return Finding("error", f"The answer to a prompt of {reply.prompt_tokens} tokens {what}.", fix, excerpt(seen), code)
