import json
import re
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from qwenstack.clients import jsonc
from qwenstack.clients.patch import applied

TEXT = st.text('a/*,]}"\\\n', max_size=4)
VALUES = st.recursive(
    st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@st.composite
def commented(draw, value):
    gap = st.sampled_from(["", " ", "\n  ", ' /*note, "}*/ ', " //note ],\n"])
    if not isinstance(value, dict | list):
        return draw(gap) + json.dumps(value) + draw(gap)
    if isinstance(value, dict):
        items = [f"{draw(commented(key))}:{draw(commented(item))}" for key, item in value.items()]
    else:
        items = [draw(commented(item)) for item in value]
    opener, closer = "{}" if isinstance(value, dict) else "[]"
    comma = draw(st.sampled_from(["", ","])) if items else ""
    return draw(gap) + opener + ",".join(items) + comma + draw(gap) + closer + draw(gap)


@given(st.data(), st.dictionaries(TEXT, VALUES, max_size=4), TEXT, VALUES)
def test_an_edit_changes_one_value_and_adding_keeps_every_comment(data, settings, key, value):
    text = data.draw(commented(settings))
    assert jsonc.loads(text) == settings
    edited = jsonc.edit(text, (key,), value)
    assert jsonc.loads(edited) == applied(settings, [((key,), value)])
    if key not in settings:
        assert len(re.findall("note", edited)) == len(re.findall("note", text))
    for name in settings:
        assert jsonc.loads(jsonc.edit(text, (name,), None)) == applied(settings, [((name,), None)])


@given(st.text('{}[]",:/*1 \n\\', max_size=12))
def test_text_is_refused_or_can_be_edited(text):
    settings = None
    with suppress(ValueError):
        settings = jsonc.loads(text)
    if isinstance(settings, dict):
        assert jsonc.loads(jsonc.edit(text, ("new",), 1)) == settings | {"new": 1}


def test_strict_json_stays_strict():
    text = '{\n  "a": 1,\n  "b": 2\n}\n'
    assert jsonc.edit(text, ("b",), None) == '{\n  "a": 1\n}\n'
    assert jsonc.edit(text, ("c",), [3]) == '{\n  "a": 1,\n  "b": 2,\n  "c": [\n    3\n  ]\n}\n'
