"""Every rule against its own samples, and the whole book against logs from the field."""

import json
import re
import string

import pytest
import typer

from qwenstack.cli.main import build_app
from qwenstack.diagnose.hits import hits
from qwenstack.diagnose.rulebook import Rule, rulebook
from qwenstack.diagnose.scan import diagnose_text
from qwenstack.diagnose.wording import phrases_of
from qwenstack.findings import errors_in
from qwenstack.recipe.schema import Container, Recipe

RULES = [entry for entry in rulebook() if isinstance(entry, Rule)]


def _code(entry):
    return entry.code


@pytest.mark.parametrize("rule", RULES, ids=_code)
def test_each_sample_gets_its_own_rule_first_and_no_other_error(rule):
    for sample in rule.samples:
        hit = next((hit for hit in hits([sample]) if hit.entry is rule), None)
        assert hit, sample
        first, *others = diagnose_text(sample)
        assert (first.code, first.severity, first.fix) == (rule.code, rule.severity, hit.fill(rule.fix)), sample
        assert {finding.code for finding in errors_in(others)} <= {"cpu-fallback"}, sample


@pytest.mark.parametrize("entry", rulebook(), ids=_code)
def test_each_wording_has_a_sample_and_captures_what_the_advice_names(entry):
    samples = "\n".join(entry.samples).lower().encode()
    advice = entry.cause + entry.fix if isinstance(entry, Rule) else ""
    named = {name for _, name, _, _ in string.Formatter().parse(advice) if name}
    for wording in entry.wordings:
        assert any(phrase.pattern.search(samples) for phrase in phrases_of(wording)), wording
    for phrase in entry.phrases:
        assert set(phrase.pattern.groupindex) == named, phrase.text


def test_rules_refer_only_to_codes_that_exist():
    rules = {rule.code for rule in RULES}
    signals = {entry.code for entry in rulebook()} - rules
    assert {code for rule in RULES for code in rule.hides} <= rules
    assert {code for rule in RULES for code in rule.cleared_by} <= signals
    assert {rule.severity for rule in RULES} == {"error", "warning", "info"}


def test_fixes_name_only_commands_options_and_settings_that_exist():
    fixes = " ".join(rule.fix for rule in RULES)
    commands = typer.main.get_command(build_app()).commands
    for name, rest in re.findall(r"`qwenstack (\w+)([^`]*)`", fixes):
        options = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r"--[\w-]+", rest.partition(" -- ")[0])) <= options, name + rest
    for section, field in re.findall(r"--set (container\.)?(\w+)", fixes):
        assert field in (Container if section else Recipe).model_fields


def test_logs_from_the_field_get_the_right_fix(shared_file):
    cases = [json.loads(line) for line in shared_file("cases/failures.jsonl").read_text("utf-8").splitlines()]
    assert cases
    for case in cases:
        found = diagnose_text(case["log"])
        assert any(mention in found[0].fix.lower() for mention in case["fix_mentions"]), case["id"]
        if case["kind"] == "harmless":
            assert {finding.severity for finding in found} == {"info"}, case["id"]
        else:
            assert (found[0].code, found[0].severity != "info") == (case["kind"], True), case["id"]


@pytest.mark.parametrize("name", ["turboquant-healthy.log", "turboquant-help.txt"])
def test_a_healthy_start_and_a_help_page_get_nothing_to_act_on(shared_file, name):
    [finding] = diagnose_text(shared_file(f"cases/{name}").read_text("utf-8"))
    assert finding.severity == "info"
    assert finding.fix.startswith("Nothing to do")
