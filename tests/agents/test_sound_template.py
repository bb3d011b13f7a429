"""No instruction is lost by default: the built-in templates, and the repair that `up` makes."""

import json

import pytest

from qwenstack import lint, render
from qwenstack.agents import sandbox
from qwenstack.agents.review import template_findings
from qwenstack.agents.sound_template import with_sound_templates
from qwenstack.engines import engine_for
from qwenstack.facts.families import template_named
from qwenstack.hub.chat_template import chat_template
from qwenstack.loading import load_recipe
from qwenstack.recipe.builtins import builtin_names
from qwenstack.recipe.members import members
from qwenstack.recipe.schema import Recipe
from tests.agents import templates
from tests.rig.need import Unavailable, unavailable
from tests.rig.vllm import VERSION, vllm_source
from tests.sizing.gguf_maker import write_gguf


def with_model(folder, name, template, *settings):
    model = write_gguf(folder / f"{name}.gguf", {"tokenizer.chat_template": template}, {})
    return load_recipe("cpu-demo", [f"model={model}", *settings])


def codes(recipe):
    return {finding.code for finding in template_findings(recipe, files_are_here=True)}


def test_every_llamacpp_file_for_a_current_qwen_holds_a_template_that_loses_nothing():
    recipes = [each for each in map(load_recipe, builtin_names()) if each.engine == "llamacpp" and each.family.template]
    assert len(recipes) > 10
    for recipe in recipes:
        assert f"/etc/qwenstack/{recipe.family.template}.jinja" in engine_for(recipe).launch(recipe).argv
        assert codes(recipe) <= ({"template-rewrites-turns"} if recipe.family.template == "qwen3.5" else set())


@pytest.fixture(scope="module")
def qwens_own():
    try:
        return (vllm_source(VERSION) / "rust/src/chat/tests/templates/qwen35.jinja").read_text()
    except Unavailable as error:
        unavailable(str(error))


@pytest.mark.vllm
def test_the_built_in_template_gives_the_prompts_of_qwens_own(qwens_own, tmp_path):
    calls = [{"function": {"name": "f", "arguments": each}} for each in ({"a": "1\n2", "b": [1, "é"], "c": 3}, {})]
    messages = [
        {"role": "system", "content": " Be brief. "},
        {"role": "user", "content": [{"type": "text", "text": "One"}, {"type": "text", "text": "two"}]},
        {"role": "assistant", "content": "Yes", "reasoning_content": "Hm\n", "tool_calls": calls},
        *[{"role": "tool", "content": "Done"}] * 2,
        {"role": "assistant", "content": "<think>\nInline\n</think>\n\nSo"},
        {"role": "user", "content": "Next"},
        {"role": "assistant", "content": None, "tool_calls": calls[:1]},
    ]
    cases = [
        {"messages": messages[start:end], "tools": tools, "enable_thinking": thinks, "add_generation_prompt": True}
        for start in (0, 1)
        for end in range(2, len(messages) + 1)
        for tools in (None, calls)
        for thinks in (True, False)
    ]
    theirs, ours = (sandbox.render([(text, case) for case in cases]) for text in (qwens_own, template_named("qwen3.5")))
    assert ours == theirs and all(each.prompt for each in ours)
    recipe = with_model(tmp_path, "Qwen3.5-4B", qwens_own)
    assert with_sound_templates(recipe) == recipe


@pytest.mark.parametrize(("effort", "shown"), [(None, "xhigh"), ("high", "xhigh"), ("minimal", "low"), ("medium", "")])
def test_any_effort_is_the_nearest_that_the_model_knows(effort, shown):
    asked = {"messages": [{"role": "user", "content": "Hi"}]} | ({"reasoning_effort": effort} if effort else {})
    (rendered,) = sandbox.render([(template_named("qwen3.8"), asked)])
    assert rendered.prompt.partition("effort is set to ")[2].partition(".")[0] == shown and "Hi" in rendered.prompt


@pytest.mark.parametrize("name", ["other", "Qwen3.6-finetune"])
def test_a_models_own_template_is_repaired_and_keeps_its_format(name, tmp_path):
    recipe = with_sound_templates(with_model(tmp_path, name, templates.DROPS_LATE_SYSTEM))
    assert chat_template(recipe).endswith(templates.DROPS_LATE_SYSTEM) and codes(recipe) == set()
    assert "Added by qwenstack" in render(recipe)
    assert with_sound_templates(recipe) == recipe == Recipe.model_validate(recipe.to_data())


def test_a_sound_template_and_one_that_is_asked_for_stay_as_they_are(tmp_path):
    sound = with_sound_templates(with_model(tmp_path, "Qwen3.6-finetune", templates.SOUND))
    kept = with_sound_templates(with_model(tmp_path, "Qwen3.6-27B", templates.STRICT, "repair_template=false"))
    assert [chat_template(sound), chat_template(kept)] == [templates.SOUND, templates.STRICT]


def test_each_of_several_models_gets_its_own(tmp_path):
    sound = write_gguf(tmp_path / "sound.gguf", {"tokenizer.chat_template": templates.SOUND}, {})
    listed = [f"more_models.sound.model={sound}", "more_models.short.context=512"]
    recipe = with_sound_templates(with_model(tmp_path, "strict", templates.STRICT, *listed))
    assert [bool(model.template_text) for model in members(recipe)] == [True, False, True]
    assert render(recipe).count("Added by qwenstack") == 1


@pytest.mark.parametrize("name", ["qwen38-27b-24gb", "qwen38-27b-spark"])
def test_a_recipes_effort_reaches_the_template_or_is_refused(name):
    recipe = load_recipe(name, ["effort=Medium"])
    (variables,) = [word for word in engine_for(recipe).launch(recipe).argv if "reasoning_effort" in word]
    assert json.loads(variables)["reasoning_effort"] == "medium" and lint(recipe) == lint(load_recipe(name))
    for wrong in (["effort=high"], ["effort=low", "model=Qwen/Qwen3.6-27B"]):
        assert "no-such-effort" in {finding.code for finding in lint(load_recipe(name, wrong))}
