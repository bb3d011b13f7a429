"""A race's entries and its verdict. tests/stack/test_any_server.py runs one."""

from collections import defaultdict
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest

from qwenstack import InputError, QwenstackError, load_recipe
from qwenstack.facts.cards import described_host
from qwenstack.facts.results import Spread
from qwenstack.findings import Finding
from qwenstack.hub.lookup import Models
from qwenstack.measure.checks.suite import CheckOptions
from qwenstack.measure.racing import entrants, race
from qwenstack.measure.racing.standings import RaceResult, Standing
from qwenstack.measure.target import ServerHost
from qwenstack.progress import silent
from qwenstack.runtime.endpoint import Endpoint
from qwenstack.state.runs import Subject
from tests.measure.sessions.test_sessions import agent_server

WRONG = Standing(entry="wrong", model="m", command="", dropped=Finding("error", "It did not say Paris."))


def timed(entry, *seconds, model="m"):
    speeds = {"turn_seconds": Spread.of(seconds), "generation_speed": Spread.of([9])}
    return Standing(entry=entry, model=model, command=f"qwenstack up {entry}", **speeds)


@pytest.mark.parametrize(
    ("standings", "winner", "words"),
    [
        ([WRONG, timed("slow", 3, 3.1), timed("fast", 2, 2.1)], "fast", "49% longer with slow"),
        ([timed("a", 2, 3), timed("b", 2.1, 3.1)], "a", "b is as fast within the noise"),
        ([timed("a", 1, 1), timed("b", 2, 2, model="other")], "a", "The models differ"),
        ([WRONG, timed("slow", 99, 99)], "slow", "wrong was dropped. It did not say Paris."),
        ([WRONG], None, "Nobody wins"),
    ],
)
def test_the_fastest_that_answers_right_wins(standings, winner, words):
    result = RaceResult.of(standings)
    assert (result.winner, result.ok) == (winner, bool(winner))
    assert words in "\n".join(result.lines())


def test_without_names_the_rows_of_init_race_and_no_third_partys_image(monkeypatch):
    monkeypatch.setattr(entrants.Hardware, "host", lambda *_: described_host(["rtx4090"], "64"))
    monkeypatch.setattr(entrants, "stored_pick", lambda _: SimpleNamespace(name="qwen"))
    rows = entrants.entrants_named([], [], silent)
    assert [each.command for each in rows[:2]] == ["qwenstack init --pick 1", "qwenstack init --pick 2"]
    assert {each.recipe.server for each in rows} == {None}
    assert [each.recipe.engine for each in entrants.entrants_named(["2", "strata"], [], silent)][1] == "custom"
    with pytest.raises(InputError, match="no row 9"):
        entrants.entrants_named(["1", "9"], [], silent)


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["strata"], "two entries"),
        (["strata", "strata"], "named twice"),
        (["strata", "gb10-pair"], "several machines"),
        (["strata", "-c"], "no engine flags"),
    ],
)
def test_a_field_that_cannot_race_is_refused(names, words):
    with pytest.raises(InputError, match=words):
        entrants.entrants_named(names, [], silent)


def test_the_download_counts_what_entries_share_once(monkeypatch):
    monkeypatch.setattr(entrants, "image_id", lambda _, image: "llama" in image)
    ours, models = load_recipe("qwen38-27b-24gb"), Models(ask_hub=False)
    lacking = [(ours, [ours]), (ours, [ours]), (load_recipe("strata"), [])]
    plans = [SimpleNamespace(wanted=SimpleNamespace(running=each), downloads=missing) for each, missing in lacking]
    total, *items = entrants.download_lines(plans, None, models)
    assert (total, len(items)) == (f"The race downloads about {models.of(ours).size / 1e9 + 76.7:.1f} GB:", 3)


def test_every_entry_gets_the_same_sessions_and_one_that_cannot_start_is_dropped(monkeypatch):
    with agent_server() as first, agent_server() as second:
        servers = {"first": first, "second": second}

        @contextmanager
        def started(_daemon, recipe, *_):
            if recipe.name not in servers:
                raise QwenstackError("The engine ended.")
            yield None, Endpoint(servers[recipe.name].url, "")

        monkeypatch.setattr(race, "trial_stack", started)
        monkeypatch.setattr(race, "trial_name_taken", lambda *_: nullcontext("trial"))
        monkeypatch.setattr(race, "place_of_stack", lambda *_: ServerHost(Subject(name="trial")))
        monkeypatch.setattr(race, "list_stacks", lambda _: [])
        monkeypatch.setattr(race, "fetch", lambda *_: None)
        monkeypatch.setattr(race.Race, "announce", lambda _: defaultdict(str))
        field = [entrants.Entrant(name, load_recipe("cpu-demo", name=name), "") for name in ["broken", *servers]]
        course = race.Course(CheckOptions(["chat"]), depth=2048, answer=16, sessions=2)
        result = race.Race(field, course, SimpleNamespace(daemon=None, report=silent)).run()

    assert result.winner in servers
    assert [len(each.turn_seconds.samples) for each in result.standings[:2]] == [2, 2]
    assert result.standings[2].dropped.cause == "The engine ended."
    turns = [[chat["messages"] for chat in server.chats if "tools" in chat] for server in servers.values()]
    assert turns[0] == turns[1] and len(turns[0]) == 12
