"""Every vLLM recipe against the source of each vLLM version that qwenstack names. Downloads four sdists."""

import json

import pytest

from qwenstack import load_recipe
from qwenstack.engines import engine_named
from qwenstack.recipe.builtins import builtin_names
from scripts.flag_catalog import vllm_version
from tests.rig.vllm import vllm_source

pytestmark = pytest.mark.optin

VLLM = engine_named("vllm")
# Where the source lists each flag's allowed values.
CHOICES = {
    "tool-call-parser": "tool_parsers/__init__.py",
    "reasoning-parser": "reasoning/__init__.py",
    "moe-backend": "config/kernel.py",
    "load-format": "model_executor/model_loader/__init__.py",
    "quantization": "model_executor/layers/quantization/__init__.py",
    "kv-cache-dtype": "config/cache.py",
    "dtype": "config/model.py",
}


@pytest.fixture(scope="module", params=VLLM.dialect.catalog.versions)
def release(request):
    return request.param, vllm_source(request.param)


def test_the_catalog_is_what_the_source_says(release):
    version, source = release
    options, facts = vllm_version(source)
    known = {name for name, flag in VLLM.dialect.catalog.spellings.items() if flag.spelling(version)}
    assert {name for option in options for name in option.names} <= known
    assert facts["cache_types"] == VLLM.dialect.catalog.cache_types[version]


@pytest.mark.parametrize("name", [name for name in builtin_names() if load_recipe(name).engine == "vllm"])
def test_every_flag_value_and_variable_is_in_the_source(release, name):
    version, source = release
    launch = VLLM.launch(load_recipe(name, [f"engine_version={version}", "sampling=coding", "thinking=true"]))
    spellings = {name for option in vllm_version(source)[0] for name in [*option.names, *option.negations]}
    assert {word for word in launch.argv if word.startswith("--")} <= spellings

    def text(path):
        return (source / "vllm" / path).read_text()

    flags, _ = VLLM.dialect.syntax.read(launch.argv)
    for flag in CHOICES.keys() & flags.keys():
        assert f'"{flags[flag]}"' in text(CHOICES[flag]), flag
    if "attention-backend" in flags:
        assert f"    {flags['attention-backend'].upper()} = " in text("v1/attention/backends/registry.py")
    for key, value in json.loads(flags.get("speculative-config", "{}")).items():
        assert f"    {key}: " in text("config/speculative.py")
        choices = CHOICES.get(key.replace("_", "-"), "config/speculative.py")
        assert not isinstance(value, str) or f'"{value}"' in text(choices)
    for variable in launch.env:
        assert not variable.startswith("VLLM_") or f'"{variable}"' in text("envs.py")
