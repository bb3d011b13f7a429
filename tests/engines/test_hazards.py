"""Modes with an open crash report are off by default, and win a search only after a soak."""

from types import SimpleNamespace

import pytest

from qwenstack.engines import engine_for
from qwenstack.engines.hazards import hazards_of, new_hazards, with_precautions
from qwenstack.engines.plan import situation_of
from qwenstack.facts.results import Trial, Tuning
from qwenstack.hub.lookup import Models
from qwenstack.images.compatibility import foreseen_findings
from qwenstack.loading import load_recipe
from qwenstack.measure.checks.suite import CheckOptions
from qwenstack.measure.tuning import trials
from qwenstack.recipe.builtins import builtin_names
from qwenstack.runtime.endpoint import Endpoint
from qwenstack.stack import resolve
from qwenstack.state.runs import Subject
from tests.measure.sessions.test_sessions import agent_server, dying
from tests.sizing.planning import builtin, codes, machine

GRAPHS = "GGML_CUDA_DISABLE_GRAPHS"
RTX_50, OLDER, PAIR = machine("rtx5090"), machine("rtx4090"), machine("rtx5070ti", "rtx5070ti")


def test_no_built_in_recipe_starts_in_such_a_mode():
    for recipe in map(load_recipe, builtin_names()):
        assert hazards_of(with_precautions(recipe, PAIR.gpus), PAIR.gpus) == [], recipe.name


@pytest.mark.parametrize(
    ("host", "env", "given"), [(RTX_50, {}, "1"), (OLDER, {}, None), (RTX_50, {GRAPHS: "0"}, None)]
)
def test_up_turns_graphs_off_where_they_hang_unless_it_is_told_not_to(host, env, given, monkeypatch):
    monkeypatch.setattr(resolve, "probe_host", lambda _: host)
    said = []
    running = resolve._with_precautions(builtin("dense-27b", env=env), SimpleNamespace(daemon=None, report=said.append))
    assert (engine_for(running).launch(running).env.get(GRAPHS), bool(said)) == (given, bool(given))


def test_a_tensor_split_that_is_asked_for_gets_a_warning():
    recipe = builtin("qwen38-27b-dual", flags={"split-mode": "tensor"})
    assert codes(foreseen_findings(recipe, PAIR)) == ["tensor-split-hang"]


def test_tune_tries_both_modes_and_knows_them_for_new():
    start = load_recipe("qwen38-27b-dual")
    situation = situation_of(start, PAIR, Models(ask_hub=False))
    first = {knob.name: knob.first_try for knob in engine_for(start).tuning.knobs(situation, "decode", lambda _: True)}
    assert (first[f"env.{GRAPHS}"], first["flags.split-mode"]) == ("0", "tensor")
    candidate = builtin("qwen38-27b-dual", flags={"split-mode": "tensor"}, env={GRAPHS: "0"})
    assert (len(new_hazards(start, candidate, PAIR.gpus)), new_hazards(start, start, PAIR.gpus)) == (2, [])


@pytest.mark.parametrize(
    ("point", "late", "failed"),
    [
        ({"flags.split-mode": "tensor"}, None, []),
        ({"flags.split-mode": "tensor"}, dying, ["soak-server"]),
        ({"threads": "4"}, dying, []),
    ],
)
def test_a_leader_in_such_a_mode_must_survive_a_soak(point, late, failed, monkeypatch):
    monkeypatch.setattr(trials, "probe_host", lambda *_, **__: PAIR)
    monkeypatch.setattr(trials, "_SOAK_SECONDS", 1)
    tuning = Tuning(key="k", goal="decode", space=[], context=2048, trials=[Trial(point=point, repeat=True)])
    checks = CheckOptions(names=["chat"])
    lab = SimpleNamespace(recipe=load_recipe("qwen38-27b-dual"), tuning=tuning, checks=checks, report=print)
    vars(lab).update(daemon=None, timeout=20, subject=Subject(name="a"))
    with agent_server(late=late, context=2048) as server:
        results = trials._Served(lab, Endpoint(server.url, "", None), point).check(["chat"])
    assert [result.name for result in results if result.status != "pass" and result.name != "soak-speed"] == failed
