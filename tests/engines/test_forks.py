"""A fork of llama.cpp is one entry in forks.toml."""

import pytest

from qwenstack import lint
from qwenstack.engines import engine_for
from qwenstack.engines.llamacpp import versions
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
"""
IMAGE = "somebody/llama-beecache:latest"


@pytest.fixture(autouse=True)
def second_fork(tmp_path, monkeypatch):
    (tmp_path / "forks.toml").write_text(versions.FORKS_FILE.read_text() + SECOND)
    monkeypatch.setattr(versions, "FORKS_FILE", tmp_path / "forks.toml")
    versions.forks.cache_clear()
    yield
    versions.forks.cache_clear()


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
