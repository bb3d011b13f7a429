"""Adding one engine release to the flag data."""

import json

import pytest

from qwenstack.engines import engine_named
from qwenstack.engines.catalog import Catalog
from qwenstack.engines.llamacpp.versions import snapshot_for
from scripts.flag_catalog import Option, affected_recipes, as_text, main, with_version

STORED = (engine_named("llamacpp").folder / "flags.json").read_text()
FACTS = {"cache_types": ["f16"]}


def catalog_with(folder, version, *options):
    (file := folder / "flags.json").write_text(as_text(with_version(json.loads(STORED), version, options, FACTS)))
    return Catalog(file)


def test_a_new_release_changes_nothing_for_the_others(tmp_path):
    renamed = Option(["--context", "--ctx-size"], "1")
    old, new = (
        engine_named("llamacpp").dialect.catalog,
        catalog_with(tmp_path, "b99999", renamed, Option(["--fresh"], "0")),
    )
    assert new.versions == [*old.versions, "b99999"]
    for name, flag in old.flags.items():
        for version in old.versions:
            for negated in (False, True):
                assert new.flags[name].spelling(version, negated=negated) == flag.spelling(version, negated=negated)
    assert {name for name, flag in new.flags.items() if flag.spelling("b99999")} == {"ctx-size", "fresh"}
    assert new.find("--context")[0].name == "ctx-size"


def test_an_older_release_takes_its_place_and_leaves_the_newer_reading(tmp_path):
    new = catalog_with(tmp_path, "b10000", Option(["--flash-attn"], "0"))
    assert new.versions[:4] == ["turboquant", "b9222", "b10000", "b12651"]
    assert new.flags["flash-attn"].values == "1"


def test_two_flags_that_became_one_both_live_on(tmp_path):
    new = catalog_with(tmp_path, "b99999", Option(["--ui", "--webui"], "0"))
    assert [new.flags[name].spelling("b99999") for name in ("ui", "webui")] == ["--ui", "--webui"]


def test_reading_a_release_again_replaces_it():
    once = with_version(json.loads(STORED), "b99999", [Option(["--mistake"], "0")], FACTS)
    assert "mistake" not in with_version(once, "b99999", [], FACTS)["flags"]


@pytest.mark.parametrize(
    ("label", "snapshot"),
    [
        ("b8000", "b9222"),
        ("b10500", "b9900"),
        ("b10900", "b12651"),
        ("b12999", "b12651"),
        ("b13000", "b13000"),
        ("1.2.0", "b13000"),
        ("turboquant", "turboquant"),
    ],
)
def test_a_build_gets_the_last_snapshot_before_it_that_loads_models_alike(label, snapshot):
    assert snapshot_for(label, ["turboquant", "b9222", "b9900", "b12651", "b13000"]) == snapshot


def test_the_recipes_that_a_release_would_break_are_listed():
    found = dict(affected_recipes("llamacpp", "b9222"))
    assert "--moe-cache-mib" in found["qwen36-35b-16gb"]
    assert "cpu-demo" not in found


@pytest.mark.parametrize(("source", "message"), [("b1", "VERSION=SOURCE"), ("b1=/absent", "cannot be read")])
def test_bad_arguments_are_explained(source, message):
    with pytest.raises(SystemExit, match=message):
        main("llamacpp", source)
