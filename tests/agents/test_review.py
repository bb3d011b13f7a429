"""Faults of a chat template are found before the start, and what is offered for them works."""

import json
import shlex

import pytest

from qwenstack.agents.repair import repaired
from qwenstack.agents.review import template_findings
from qwenstack.agents.sandbox import render
from qwenstack.loading import load_recipe
from tests.agents import templates
from tests.sizing.gguf_maker import write_gguf

LLAMACPP, VLLM = "desktop-16gb", "gb10-nvfp4"
# Without that word in the template, vLLM moves Codex's late messages to the top.
KNOWS_DEVELOPER = "{# 'developer' #}"


@pytest.fixture
def found(tmp_path):
    def review(template, recipe="cpu-demo", *flags):
        (path := tmp_path / "template.jinja").write_text(template)
        return template_findings(load_recipe(recipe, [f"chat_template={path}"], flags), files_are_here=True)

    return review


def said(findings):
    return "\n".join(map(str, findings))


@pytest.mark.parametrize("recipe", [LLAMACPP, VLLM])
def test_a_sound_template_gets_no_word(found, recipe):
    assert found(KNOWS_DEVELOPER + templates.SOUND, recipe) == []


def test_a_dropped_system_message(found):
    finding, codex = found(templates.DROPS_LATE_SYSTEM)
    assert codex.cause == "For Codex, the chat template silently leaves out later developer messages."
    assert finding.cause == "For Claude Code, the chat template silently leaves out later system messages."
    assert "-mid_conv_system" in finding.fix


def test_a_refused_effort(found):
    (finding,) = found(KNOWS_DEVELOPER + templates.REFUSES_HIGH, VLLM)
    assert (finding.severity, finding.evidence) == ("warning", "Unexpected reasoning effort high")
    assert "CLAUDE_CODE_EFFORT_LEVEL=medium" in finding.fix


def test_an_effort_that_the_server_replaces_is_no_fault(found):
    assert found(KNOWS_DEVELOPER + templates.REFUSES_HIGH, VLLM, "--reasoning-effort-map", '{"high": "xhigh"}') == []


def test_one_refusal_does_not_hide_another(found):
    both = templates.template(start=templates.THREE_EFFORTS, each=templates.SYSTEM_FIRST)
    assert all(words in said(found(both)) for words in ("EFFORT_LEVEL", "-mid_conv_system", "--template"))


def test_a_strict_template_is_judged_as_each_engine_feeds_it(found):
    claude, codex = found(templates.STRICT, LLAMACPP)
    assert (claude.code, codex.code) == ("template-raises", "template-raises")
    assert "For Codex" in codex.cause
    assert "--template" in codex.fix
    # vLLM gathers all system messages at the top. That loses nothing, but the late ones move.
    moved, _ = found(templates.STRICT, VLLM)
    assert (moved.code, moved.fix) == ("template-rewrites-turns", claude.fix)


@pytest.mark.parametrize("recipe", ["cpu-demo", "datacenter-80gb"])
def test_forgotten_reasoning_and_the_flag_that_keeps_it(found, recipe):
    template = KNOWS_DEVELOPER + templates.FORGETS_REASONING
    (finding,) = found(template, recipe, *_NO_VARIABLES[recipe])
    assert "drops earlier reasoning" in finding.cause
    assert found(template, recipe, *shlex.split(finding.fix.partition(" -- ")[2])) == []


_NO_VARIABLES = {
    "cpu-demo": [],
    "datacenter-80gb": ["--default-chat-template-kwargs", '{"preserve_thinking": false}'],
}


def test_a_fault_that_nothing_of_ours_ends_gets_no_false_promise(found):
    (finding,) = found(templates.TELLS_THE_TIME)
    assert finding.code == "template-rewrites-turns"
    assert "name another template" in finding.fix
    no_tools = found("{% for m in messages %}{{ m.content }}{% endfor %}")
    assert [each.cause for each in no_tools] == [
        "For Claude Code, Codex and other agents, the chat template silently leaves out the tools and tool calls."
    ]


@pytest.mark.parametrize("recipe", [LLAMACPP, VLLM])
@pytest.mark.parametrize("name", ["STRICT", "DROPS_SECOND_SYSTEM", "REFUSES_HIGH", "FORGETS_REASONING"])
def test_the_repaired_template_has_no_fault(found, name, recipe):
    assert found(repaired(getattr(templates, name)), recipe) == []


def test_the_repair_changes_no_plain_conversation_and_is_made_once():
    asked = {"messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]}
    once = repaired(templates.STRICT)
    before, after = render([(templates.STRICT, asked), (once, asked)])
    assert "Hi" in before.prompt
    assert (after, repaired(once)) == (before, once)


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "limit of 3 s"),
        ("{% for a in range(99999) %}{{ messages }}{% endfor %}", "more than 256 KiB"),
        ("{{ messages[0].role * 10**9 }}", "limit of 512 MiB"),
        ("{% if %}", "line 1"),
        pytest.param(" " * 300_000, "larger than the limit of 256 KiB", id="large"),
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ raise_exception('\x1b[2Jgone') }}", " [2Jgone"),
    ],
)
def test_a_template_stays_within_its_bounds(found, template, words):
    findings = found(template)
    assert {finding.severity for finding in findings} == {"warning"}
    assert words in said(findings)


def test_the_template_comes_from_the_models_own_files(tmp_path):
    def codes(recipe, model, *flags):
        made = load_recipe(recipe, [f"model={model}"], flags)
        return [each.code for each in template_findings(made, files_are_here=True) if "high" in each.evidence]

    long = templates.REFUSES_HIGH + "{# " + "a long template " * 600 + "#}"
    gguf = write_gguf(tmp_path / "model.gguf", {"tokenizer.chat_template": long}, {})
    assert codes("cpu-demo", gguf) == ["template-raises"]
    assert codes("cpu-demo", gguf, "--chat-template", "chatml") == []
    for spelt in (long, [{"name": "default", "template": long}]):
        (tmp_path / "tokenizer_config.json").write_text(json.dumps({"chat_template": spelt}))
        assert codes(VLLM, tmp_path) == ["template-raises"]
    (tmp_path / "chat_template.jinja").write_text(templates.SOUND)
    assert codes(VLLM, tmp_path) == []
