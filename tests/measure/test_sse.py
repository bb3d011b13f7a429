from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qwenstack.measure.sse import MAX_EVENT_BYTES, EventParser

LINES = st.text(st.characters(codec="utf-8", exclude_characters="\r\n"), min_size=1)
CUTS = st.lists(st.integers(0, 300))


def parse(data, cuts=()):
    parser = EventParser()
    edges = [0, *sorted(cuts), None]
    return [event for start, end in pairwise(edges) for event in parser.feed(data[start:end])]


@given(st.lists(st.lists(LINES, min_size=1, max_size=3), max_size=5), st.sampled_from(["\n", "\r\n", "\r"]), CUTS)
def test_events_survive_any_line_ending_and_any_cuts(events, ending, cuts):
    text = "".join(
        f": ping{ending}event: x{ending}" + "".join(f"data: {line}{ending}" for line in lines) + ending
        for lines in events
    )
    assert parse(text.encode(), cuts) == ["\n".join(lines) for lines in events]


@given(st.lists(st.sampled_from([b"data", b":", b" ", b"\r", b"\n", b"\xef\xbb\xbf"]) | st.binary(max_size=3)), CUTS)
def test_cuts_never_change_what_arbitrary_bytes_mean(pieces, cuts):
    data = b"".join(pieces)
    assert parse(data, cuts) == parse(data) == parse(data, range(len(data)))


@pytest.mark.parametrize(
    ("data", "events"),
    [
        (b"data:tight\n\n", ["tight"]),
        (b"data:  two spaces\n\n", [" two spaces"]),
        (b"\xef\xbb\xbfdata: after a BOM\n\n", ["after a BOM"]),
        (b"data: whole\n\ndata: unfinished\n", ["whole"]),
        ("data: a\u2028b\x85c\n\n".encode(), ["a\u2028b\x85c"]),
        (b"data: \xff\n\n", ["\ufffd"]),
    ],
)
def test_known_cases(data, events):
    assert parse(data) == events


@pytest.mark.parametrize("piece", [b"x" * 65536, b"data: " + b"x" * 65536 + b"\n"], ids=["one line", "many lines"])
def test_an_endless_event_is_refused(piece):
    parser = EventParser()
    with pytest.raises(ValueError, match="limit of 4 MiB"):
        for _ in range(MAX_EVENT_BYTES // 65536 + 1):
            parser.feed(piece)
