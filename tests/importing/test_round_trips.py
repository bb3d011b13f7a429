import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qwenstack.compose.render import render
from qwenstack.importing.command import import_file, import_text
from qwenstack.importing.reading import Reading
from qwenstack.loading import load_recipe, with_changes
from qwenstack.redaction import looks_secret
from tests.importing.helpers import engine_service, rendered

STACKS = sorted((Path(__file__).parents[2] / "stacks").glob("*.yml"))
TEXT = st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"])).filter(lambda t: not looks_secret(t))


@pytest.mark.parametrize("path", STACKS, ids=lambda path: path.name)
def test_each_stack_file_gives_back_its_service(path, tmp_path):
    before, after = engine_service(path.read_text()), engine_service(rendered(import_file(str(path)).data, tmp_path))
    for key in before.keys() - {"healthcheck"}:
        assert after[key] == before[key], key


@pytest.mark.parametrize("name", ["launches", "launches-2"])
def test_field_samples_keep_their_values(name, shared_file, tmp_path):
    samples = [json.loads(line) for line in shared_file(f"cases/{name}.jsonl").read_text().splitlines()]
    assert samples
    for sample in samples:
        path = tmp_path / (sample["id"] + sample["suffix"])
        path.write_bytes(sample["text"].encode())
        data = import_file(str(path)).data
        text = rendered(data, tmp_path)
        assert data["engine"] == sample["engine"]
        assert [value for value in sample["must_keep"] if value.removeprefix("- ") not in text] == [], sample["id"]


@settings(max_examples=40)
@given(TEXT)
def test_any_text_survives_render_and_import(text):
    recipe = with_changes(load_recipe("cpu-demo"), {"flags": {"reverse-prompt": f"x{text}"}, "env": {"A": f"x{text}"}})
    data = import_text(render(recipe), Reading("x.yml")).data
    assert data["flags"]["reverse-prompt"] in (f"x{text}", [f"x{text}"])
    assert data["env"]["A"] == f"x{text}"


@settings(max_examples=40)
@given(TEXT.filter(str.isprintable))
def test_any_quoted_text_survives_docker_run(text):
    line = shlex.join(["docker", "run", "-e", f"A=x{text}", "vllm/vllm-openai:v0.28.0", "a/b"])
    assert import_text(line, Reading("x.sh")).data["env"] == {"A": f"x{text}"}
