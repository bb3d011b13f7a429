"""Every vLLM recipe's arguments, through the real argument parser of the version that it pins."""

import json
from pathlib import Path

import pytest

from qwenstack import load_recipe
from qwenstack.engines import engine_named
from qwenstack.recipe.builtins import builtin_names
from tests.rig.tools import call
from tests.rig.vllm import vllm_source

pytestmark = [pytest.mark.optin, pytest.mark.vllm, pytest.mark.timeout(600, func_only=True)]

VLLM = engine_named("vllm")
RECIPES = [recipe for recipe in map(load_recipe, builtin_names()) if recipe.engine == "vllm"]
# These show that the parser can object: to a flag, to a value and to a combination.
WRONG = (["--no-such-flag"], ["--dtype", "float7"], ["--enable-auto-tool-choice"])


def command_lines(recipe):
    nodes = range(len(recipe.cluster.addresses)) if recipe.cluster else []
    variants = [[], ["sampling=coding", "thinking=true"], *([f"cluster.node={node}"] for node in nodes)]
    return {" ".join([recipe.name, *each]): VLLM.launch(load_recipe(recipe.name, each)).argv for each in variants}


@pytest.mark.parametrize("version", sorted({VLLM.dialect.version(recipe).label for recipe in RECIPES}))
def test_the_pinned_parser_takes_every_recipe(engine, vllm_image, tmp_path, version):
    lines = {"wrong " + flags[0]: ["model", *flags] for flags in WRONG}
    for recipe in RECIPES:
        lines |= command_lines(recipe) if VLLM.dialect.version(recipe).label == version else {}
    # Older releases import two packages that the image's no longer needs, and tell the device from their version.
    call("uv", "pip", "install", "--quiet", "--no-config", "--no-deps", "--target", tmp_path, "gguf", "diskcache")
    metadata = tmp_path / f"vllm-{version}+cpu.dist-info" / "METADATA"
    metadata.parent.mkdir()
    metadata.write_text(f"Metadata-Version: 2.1\nName: vllm\nVersion: {version}+cpu\n")
    mounted = {tmp_path: "/extra", vllm_source(version): "/source", Path(__file__).parent: "/test"}
    output = engine.containers.run(
        vllm_image,
        ["/test/parse_inside.py", json.dumps(lines)],
        entrypoint="python3",
        volumes=[f"{source}:{target}:ro" for source, target in mounted.items()],
        environment={"PYTHONPATH": "/extra:/source"},
        network_mode="none",
        remove=True,
    )
    result = json.loads(output.splitlines()[-1])
    assert result["version"].partition("+")[0] == version
    refused = {name: why for name, why in result["objections"].items() if why}
    assert refused.keys() == {name for name in lines if name.startswith("wrong ")}, refused
    assert len(lines) > len(WRONG)
