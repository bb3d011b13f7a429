from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from qwenstack.measure.reply import Reply, ToolCall

JUNK = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.just([[]])


def shaped(**fields):
    return st.fixed_dictionaries({}, optional={key: value | JUNK for key, value in fields.items()})


CALL = shaped(index=st.integers(0, 2), id=st.text(), function=shaped(name=st.text(), arguments=st.text()))
DELTA = shaped(content=st.text(), reasoning=st.text(), tool_calls=st.lists(CALL | JUNK, max_size=2))
CHUNK = shaped(
    choices=st.lists(shaped(delta=DELTA, finish_reason=st.just("stop")) | JUNK, max_size=2),
    usage=shaped(completion_tokens=st.integers(), prompt_tokens_details=shaped(cached_tokens=st.integers())),
    timings=shaped(cache_n=st.integers()),
)


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


@given(st.lists(CHUNK, max_size=3))
def test_a_chunk_of_any_shape_is_taken_or_refused_as_a_value_error(chunks):
    reply = Reply(sent_at=0)
    for now, chunk in enumerate(chunks, 1):
        with suppress(ValueError):
            reply.add(chunk, now)
    assert isinstance(reply.content + reply.reasoning + "".join(call.arguments for call in reply.tool_calls), str)
    assert reply.tokens_per_second is None or reply.tokens_per_second > 0


def test_speed_comes_from_usage_and_reasoning_starts_the_clock():
    reply = Reply(sent_at=10)
    reply.add(delta(role="assistant"), 10.5)
    reply.add(delta(reasoning_content="hm"), 12)
    reply.add(delta(content="many tokens in one chunk"), 13)
    reply.add(delta(finish="length"), 14)
    reply.add({"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 101}}, 20)
    assert (reply.time_to_first_token, reply.tokens_per_second, reply.latency) == (2, 50, 4)


def test_tokens_without_text_are_timed_from_the_first_chunk():
    reply = Reply(sent_at=1)
    reply.add(delta(role="assistant"), 2)
    reply.add(delta(finish="length") | {"usage": {"completion_tokens": 11}}, 3)
    assert (reply.time_to_first_token, reply.tokens_per_second) == (1, 10)


def test_interleaved_tool_calls_are_kept_apart():
    reply = Reply(sent_at=0)
    for index, function in [(0, {"name": "a"}), (1, {"name": "b", "arguments": "[]"}), (0, {"arguments": "{}"})]:
        reply.add(delta(tool_calls=[{"index": index, "function": function}]), 1)
    assert reply.tool_calls == [ToolCall("", "a", "{}"), ToolCall("", "b", "[]")]
