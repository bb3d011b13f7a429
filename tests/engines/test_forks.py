"""A fork of llama.cpp is one entry in forks.toml."""

import json

import pytest
from typer.testing import CliRunner

from qwenstack import engines, lint, load_recipe, render, yamlio
from qwenstack.cli.main import build_app
from qwenstack.engines import engine_for
from qwenstack.engines.llamacpp.versions import forks
from qwenstack.facts.engine_data import engine_data
from qwenstack.facts.host import Host
from qwenstack.hub.lookup import Models
from qwenstack.measure.tuning.goals import Goal
from qwenstack.measure.tuning.space import search_space
from tests.sizing.planning import builtin, codes, machine, plan

SECOND = """
[beecache]
title = "the Bee fork"
based_on = 12000
cache_types = { bee1 = 20 }
tune_caches = ["q8_0/bee1"]
build.own_dockerfile = "docker/Dockerfile"
build.repository.url = "https://example.com/bee"
build.repository.branch = "main"
build.repository.commit = "0123456789abcdef"
build.repository.build_number = 12003
"""
IMAGE = "somebody/llama-beecache:latest"


@pytest.fixture(autouse=True)
def second_fork(tmp_path, monkeypatch):
    shipped = engines.engine_folders()["llamacpp"] / "forks.toml"
    (tmp_path / "llamacpp").mkdir()
    (tmp_path / "llamacpp/forks.toml").write_text(shipped.read_text() + SECOND)
    monkeypatch.setattr(engines.__spec__, "submodule_search_locations", [*engines.__path__, str(tmp_path)])
    engine_data.cache_clear()
    forks.cache_clear()
    yield
    engine_data.cache_clear()
    forks.cache_clear()


def test_its_image_takes_its_cache_type_and_the_flags_of_the_build_that_it_left_from():
    recipe = builtin("desktop-16gb", image=IMAGE, cache_type_v="bee1", speculative_tokens=2)
    assert lint(recipe) == []
    assert "--load-mode" in engine_for(recipe).launch(recipe).argv


@pytest.mark.parametrize("name", ["desktop-16gb", "turboquant"])
def test_other_images_refuse_that_type_and_name_the_fork(name):
    (refusal,) = (found for found in lint(builtin(name, cache_type_v="bee1")) if found.severity == "error")
    assert (refusal.code, "the Bee fork" in refusal.cause) == ("unsupported-cache-type", True)


def test_it_does_not_get_the_first_forks_types():
    assert codes(lint(builtin("desktop-16gb", image=IMAGE, cache_type_v="turbo3"))) == ["unsupported-cache-type"]


def test_fit_sizes_its_cache_and_tune_tries_it():
    recipe = builtin("desktop-16gb", image=IMAGE, cache_type_k="bee1", cache_type_v="bee1", context=1024)
    layers, heads, groups_per_head = 10, 2, 2
    assert plan(recipe, machine(48)).usage.kv_cache == 1024 * layers * 2 * heads * groups_per_head * 20
    (caches,) = (knob for knob in search_space(recipe, Goal(), [], machine(48), Models()) if knob.name == "cache")
    assert "q8_0/bee1" in caches.values


def test_a_recipe_can_build_it():
    recipe = load_recipe("desktop-16gb", ["build=beecache", "cache_type_v=bee1"])
    assert lint(recipe) == []
    service = yamlio.Document(render(recipe), "compose").data["services"]["engine"]
    assert service["image"] == "qwenstack/beecache:cuda-server"
    assert service["build"]["context"] == "https://example.com/bee.git#0123456789abcdef"
    assert service["build"]["dockerfile"] == "docker/Dockerfile"


@pytest.mark.parametrize(("ref", "severity"), [("0123456", "error"), ("69d8e4b", "warning")])
def test_what_is_known_of_it_holds_for_its_own_pin(ref, severity):
    findings = lint(load_recipe("desktop-16gb", ["build=beecache", f"build_ref={ref}", "cache_type_v=bee2"]))
    assert [found.severity for found in findings if found.code == "unsupported-cache-type"] == [severity]


@pytest.mark.parametrize(
    ("name", "dockerfile"), [("beecache", "docker/Dockerfile"), ("beecache-fallback", "llamacpp/Dockerfile")]
)
def test_build_prints_it_and_its_fallback(name, dockerfile, monkeypatch):
    monkeypatch.setattr("qwenstack.building.build.probe_host", lambda daemon: Host())
    done = CliRunner().invoke(build_app("build"), ["build", name, "--arch", "86", "--print"])
    target = json.loads(done.stdout)["target"][name]
    assert target["context"] == "https://example.com/bee.git#0123456789abcdef"
    assert target["dockerfile"].endswith(dockerfile)
    assert (target["tags"], target["labels"]["io.qwenstack.target"]) == (["qwenstack/beecache:cuda-server"], "beecache")
