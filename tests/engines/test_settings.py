"""Rules, `fit` and `bench --native` put their questions to one value, and so agree."""

import pytest

from qwenstack import lint
from qwenstack.engines import engine_for
from qwenstack.engines.llamacpp import native
from tests.sizing.planning import UPSTREAM, bare, builtin, codes, machine, plan

HERMES = "NousResearch/Hermes-3-Llama-3.1-8B"


def desktop(flags):
    return bare("unsloth/Qwen3.6-35B-A3B-GGUF", f"-c 32768 --fit-target 1024 {flags}", UPSTREAM)


def native_argv(recipe):
    engine = engine_for(recipe)
    flags = engine.dialect.read_flags(engine.launch(recipe).argv)
    settings = engine.dialect.resolve(flags, {}, engine.dialect.version(recipe))
    return native.settings_argv(flags, settings, "--fit-target --fit-ctx")[0]


@pytest.mark.parametrize("switch", ["", "--fit true", "--fit disabled"])
@pytest.mark.parametrize(
    ("placement", "by_hand"),
    [
        ("", False),
        ("-ncmoe 0", False),
        ("-ngl auto", False),
        ("-ts 0,0", False),
        ("-ncmoe 1", True),
        ("-cmoe", True),
        ("-ngl all", True),
        ("-ts 1,1", True),
        ("-sm row", True),
        ("-ot exps=CPU", True),
        ("--n-cpu-ffn 2", True),
    ],
)
def test_all_agree_on_whether_the_engine_places_the_weights(switch, placement, by_hand):
    recipe, is_on = desktop(f"{switch} {placement}"), not switch.endswith(("off", "0", "disabled"))
    assert ("fit-disabled" in codes(lint(recipe))) == (is_on and by_hand)
    assert plan(recipe, machine(8, 8)).details["placed_by_engine"] == (is_on and not by_hand)
    assert ("--fit-target" in native_argv(recipe)) == (is_on and not by_hand)


@pytest.mark.parametrize(("flags", "shrinks"), [("", True), ("--fit 1", True), ("--fit 0", False), ("-c 0", False)])
def test_the_warning_of_a_shrinking_context_follows_the_planner(flags, shrinks):
    recipe = bare("unsloth/Qwen3.6-35B-A3B-GGUF", flags, UPSTREAM)
    assert ("fit-shrinks" in codes(lint(recipe)), plan(recipe, machine(12)).context == 4096) == (shrinks, shrinks)


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"flags": {"tool-call-parser": "hermes"}}, "tool-parser"),
        ({"batch_size": 1024}, "batched-tokens-below-block-size"),
        ({"kv_cache_type": "turboquant_k8v4", "engine_version": "0.20.0"}, "turboquant-hybrid"),
        ({"speculative_tokens": 2, "prefix_caching": True}, "mtp-with-prefix-caching"),
    ],
)
@pytest.mark.parametrize(
    ("model", "applies"),
    [
        ("Qwen/Qwen3.6-27B", True),
        ("/srv/qwen36-finetune", True),
        ("/hub/models--Qwen--Qwen3.6-27B/snapshots/0123abc", True),
        (HERMES, False),
        ("Qwen/Qwen3-8B", False),
        ("Qwen/Qwen3-0.6B", False),
        ("/srv/qwen3.6/others/hermes-3", False),
    ],
)
def test_advice_for_a_family_goes_to_that_family_alone(changes, code, model, applies):
    assert (code in codes(lint(builtin("gb10-fp8", model=model, **changes)))) == applies


def test_a_fix_names_a_parser_only_for_a_family_that_has_one():
    fixes = [
        lint(builtin("datacenter-80gb", model=model, flags={"tool-call-parser": None}))[0].fix
        for model in ("Qwen/Qwen3.6-27B", HERMES)
    ]
    assert fixes == ["-- --tool-call-parser qwen3_coder", "-- --tool-call-parser PARSER"]
