"""sglang-spark against the parser of the SGLang that it pins. Downloads that wheel, without its dependencies."""

import json
import sys
from pathlib import Path

import pytest

from qwenstack import load_recipe
from qwenstack.engines import engine_for
from qwenstack.engines.values import image_tag
from tests.rig.tools import call

pytestmark = pytest.mark.optin

WRONG = [
    "--no-such-flag",
    "--tool-call-parser=qwen9",
    "--reasoning-parser=qwen9",
    "--attention-backend=none-such",
    "--speculative-draft-model-quantization=fp1",
    "--max-running-requests=many",
]


def test_the_pinned_parser_takes_the_recipe_and_refuses_wrong_flags(tmp_path):
    recipe = load_recipe("sglang-spark")
    wheel = ["--python-version=3.12", "--python-platform=x86_64-manylinux_2_34", "--only-binary=:all:", "--no-deps"]
    call("uv", "pip", "install", "-q", "--no-config", *wheel, "-t", tmp_path, f"sglang=={image_tag(recipe.image)}")
    argv = engine_for(recipe).launch(recipe).argv
    lines = json.dumps([argv, *([*argv, flag] for flag in WRONG)])
    output = call(sys.executable, Path(__file__).with_name("sglang_parser.py"), tmp_path, lines)
    ours, *wrong = json.loads(output.splitlines()[-1])
    assert ours == ""
    assert [flag.partition("=")[0] in said for flag, said in zip(WRONG, wrong, strict=True)] == [True] * len(WRONG)
