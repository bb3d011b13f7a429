"""Every rule against its own samples, and the whole book against logs from the field."""

import json
import re

import pytest
import typer

from qwenstack.cli.main import build_app
from qwenstack.diagnosis.blocks import text_blocks
from qwenstack.diagnosis.hits import hits
from qwenstack.diagnosis.rulebook import SHARED, Place, Rule, asides, dialects, rulebook
from qwenstack.diagnosis.scan import diagnose_text
from qwenstack.diagnosis.wording import phrases_of
from qwenstack.engines import engine_named
from qwenstack.findings import errors_in
from qwenstack.recipe.schema import Container, Recipe

RULES = [entry for entry in rulebook() if isinstance(entry, Rule)]
PLACES = [entry for entry in rulebook() if isinstance(entry, Place)]


def _code(entry):
    return entry.code


@pytest.mark.parametrize("rule", RULES, ids=_code)
def test_each_sample_gets_its_own_rule_first_and_no_other_error(rule):
    for sample in rule.samples:
        hit = next((hit for hit in hits(text_blocks([sample.encode()])) if hit.entry is rule), None)
        assert hit, sample
        first, *others = diagnose_text(sample)
        assert (first.code, first.severity) == (rule.code, rule.severity), sample
        assert first.fix.startswith(hit.fill(rule.fix)), sample
        assert {finding.code for finding in errors_in(others)} <= {"cpu-fallback"}, sample


@pytest.mark.parametrize("entry", rulebook(), ids=_code)
def test_each_wording_has_a_sample_and_captures_what_the_advice_names(entry):
    samples = "\n".join(entry.samples).replace("\r", "\n").lower().encode()
    named = {"version"} if entry.code == "version" else set()
    if isinstance(entry, Rule):
        named = (entry.names | set(re.findall("[a-z_]+", " ".join(entry.only_if)))) - {"listed", "nearest"}
    for wording in entry.wordings:
        assert any(phrase.pattern.search(samples) for phrase in phrases_of(wording)), wording
    for phrase in entry.phrases:
        assert set(phrase.pattern.groupindex) == named, phrase.text


@pytest.mark.parametrize("place", PLACES, ids=_code)
def test_a_place_explains_a_crash_in_it_and_none_after_the_server_went_on(place):
    for sample in place.samples:
        [finding] = diagnose_text(f"{sample}\nSegmentation fault", place.engine)
        assert (finding.severity, finding.code) == ("error", place.code), sample
        assert sample.strip() in finding.evidence
        later = diagnose_text(f"{sample}\nmain: model loaded\nSegmentation fault", place.engine)
        assert later[0].code == "unknown", sample


def test_rules_refer_only_to_codes_that_exist():
    rules = {rule.code for rule in RULES}
    signals = {entry.code for entry in rulebook() if not isinstance(entry, Rule | Place)}
    assert {code for aside in asides() for code in aside.codes} <= rules | {place.code for place in PLACES}
    assert {aside.signal for aside in asides()} | {code for place in PLACES for code in place.cleared_by} <= signals
    assert {code for rule in RULES for code in rule.hides} <= rules
    assert {code for rule in RULES for code in [*rule.cleared_by, *rule.needs, *rule.lacks]} <= signals
    advised = {rule.code for rule in RULES if rule.engine == SHARED} | {"building", "starting", "serving"}
    assert {code for dialect in dialects().values() for code in dialect.advice} <= advised
    assert {rule.severity for rule in RULES} == {"error", "warning", "info"}


def fixes_of(engine):
    advice = dialects()[engine].advice.values() if engine else []
    sentences = [aside.text + aside.otherwise for aside in asides() if aside.engine == engine]
    return [*(entry.fix for entry in [*RULES, *PLACES] if entry.engine == engine), *advice, *sentences]


@pytest.mark.parametrize("engine", dialects())
def test_an_engine_is_advised_only_flags_that_it_has(engine):
    others = {flag for name in dialects() for flag in engine_named(name).dialect.catalog.spellings}
    foreign = others - set(engine_named(engine).dialect.catalog.spellings) - {"--help"}
    for fix in [*fixes_of(SHARED), *fixes_of(engine)]:
        outside_commands = re.sub(r"`(?!qwenstack up)[^`]*`", "", fix)
        assert not foreign & set(re.findall(r"(?<![\w-])--?[a-z][\w-]+", outside_commands)), fix


def test_no_failure_in_a_log_of_vllm_is_told_to_build_llama_cpp():
    for sample in (sample for entry in rulebook() for sample in entry.samples):
        assert not any("qwenstack build" in finding.fix for finding in diagnose_text(sample, "vllm")), sample


def test_fixes_name_only_commands_options_and_settings_that_exist():
    fixes = " ".join(fix for engine in [SHARED, *dialects()] for fix in fixes_of(engine))
    commands = typer.main.get_command(build_app()).commands
    for name, rest in re.findall(r"`qwenstack (\w+)([^`]*)`", fixes):
        options = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r"--[\w-]+", rest.partition(" -- ")[0])) <= options, name + rest
    for section, field in re.findall(r"--set (container\.)?(\w+)", fixes):
        assert field in (Container if section else Recipe).model_fields


@pytest.mark.parametrize("name", ["failures.jsonl", "failures-2.jsonl", "failures-3.jsonl"])
def test_logs_from_the_field_get_the_right_fix(shared_file, name):
    codes = {
        "gguf-tensor-not-found": "gguf-mismatch",
        "llamacpp-advice-for-vllm": "cuda-oom",
        "tensor-split-allreduce": "split-mode-tensor",
        "embeddings-with-mtp": "embeddings-with-drafting",
        "mtp-assert": "crash-in-drafting",
        "cache-type-misspelt": "unsupported-cache-type",
        "wsl-fp4-not-ready": "wsl-autotuner",
        "fatal-called-warning": "crash-in-sampler",
        "slow-mixed-cache": "cache-pair",
        "spark-told-to-raise-share": "kv-cache-too-small",
    }
    cases = [json.loads(line) for line in shared_file(f"cases/{name}").read_text("utf-8").splitlines()]
    assert cases
    for case in cases:
        found = diagnose_text(case["log"])
        assert any(mention.lower() in found[0].fix.lower() for mention in case["fix_mentions"]), case["id"]
        if case["kind"] == "harmless":
            assert {finding.severity for finding in found} == {"info"}, case["id"]
        else:
            assert found[0].code == codes.get(case["id"], codes.get(case["kind"], case["kind"])), case["id"]
            assert "info" not in {finding.severity for finding in found}, case["id"]
        if case["engine"] in dialects():
            assert diagnose_text(case["log"], case["engine"])[0].code == found[0].code, case["id"]


@pytest.mark.parametrize("name", ["turboquant-healthy.log", "turboquant-help.txt", "vllm-healthy.log"])
def test_a_healthy_start_and_a_help_page_get_nothing_to_act_on(shared_file, name):
    found = diagnose_text(shared_file(f"cases/{name}").read_text("utf-8"))
    assert {(finding.severity, finding.fix[:13]) for finding in found} == {("info", "Nothing to do")}
