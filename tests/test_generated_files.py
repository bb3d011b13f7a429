import json

import jsonschema
import pytest
from ruamel.yaml import YAML

from qwenstack.recipe.builtins import BUILTIN_FOLDER
from scripts.generate import ROOT, generated_files

SCHEMA = json.loads((ROOT / "recipe.schema.json").read_text())


def test_generated_files_are_current():
    files = generated_files()
    stale = [name for name, text in files.items() if not (ROOT / name).exists() or (ROOT / name).read_text() != text]
    assert stale == [], "run: uv run python scripts/generate.py"
    assert {
        str(path.relative_to(ROOT)) for path in [*ROOT.glob("stacks/*.yml"), *ROOT.glob("schemas/*")]
    } <= files.keys()


@pytest.mark.parametrize("file", sorted(BUILTIN_FOLDER.glob("*.yml")), ids=lambda file: file.stem)
def test_the_editor_schema_takes_every_built_in_recipe(file):
    assert list(jsonschema.Draft202012Validator(SCHEMA).iter_errors(YAML(typ="safe").load(file))) == []


@pytest.mark.parametrize(
    ("data", "valid"),
    [
        ({"extends": "gb10-fp8", "context": "128k", "port": 9001}, True),
        ({"container": {"ulimits": {"memlock": None}}, "env": {"A": None}}, True),
        ({"contxt": 1}, False),
        ({"port": 70000}, False),
        ({"sampling": "wild"}, False),
    ],
)
def test_the_editor_schema_tells_right_from_wrong(data, valid):
    assert jsonschema.Draft202012Validator(SCHEMA).is_valid(data) == valid
