import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from qwenstack.compose.render import render
from qwenstack.errors import InputError
from qwenstack.importing.command import import_file, import_text
from qwenstack.importing.reading import Reading
from qwenstack.loading import load_recipe, with_changes
from qwenstack.recipe.builtins import builtin_names
from qwenstack.redaction import looks_secret
from tests.importing.helpers import engine_service, rendered

STACKS = sorted((Path(__file__).parents[2] / "stacks").glob("*.yml"))
TEXT = st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"])).filter(lambda t: not looks_secret(t))
CUSTOM = [path for path in STACKS if "io.qwenstack.engine: custom" in path.read_text()]


@pytest.mark.parametrize("path", CUSTOM, ids=lambda path: path.name)
def test_a_custom_servers_file_is_refused_as_that(path):
    with pytest.raises(InputError, match="rendered from a recipe with `engine: custom`"):
        import_file(str(path))


def test_a_file_that_reads_whole_is_not_blamed_for_its_syntax():
    with pytest.raises(InputError, match="does not start"):
        import_text("services:\n  db:\n    image: postgres\nvolumes:\n  db: {}\n", Reading("x.yml"))


@pytest.mark.parametrize("path", [path for path in STACKS if path not in CUSTOM], ids=lambda path: path.name)
def test_each_stack_file_gives_back_its_service(path, tmp_path):
    before, after = engine_service(path.read_text()), engine_service(rendered(import_file(str(path)).data, tmp_path))
    for key in before.keys() - {"healthcheck"}:
        assert after[key] == before[key], key


MORE_MODELS = {"other": {"model": "a/b:Q8_0", "context": 2048, "sampling": "chat"}, "same": {"thinking": False}}
RECIPES = {name: {"extends": name} for name in builtin_names() if not load_recipe(name).server} | {
    "several": {"extends": "cpu-demo", "model": "/m/a.gguf", "more_models": MORE_MODELS, "loaded_models": 2},
    "add-ons": {"extends": "cpu-demo", "addons": ["proxy", "webui", "monitoring"], "port": 81, "networks": ["edge"]},
    "keyless": {"extends": "cpu-demo", "require_api_key": False},
    "keyed": {"extends": "gb10-nvfp4", "require_api_key": True, "health": {"hang_after": 240, "start_period": 77}},
}


def running(text):
    """What a file runs. A command's flags and a preset's lines may come in any order."""
    data = YAML(typ="safe").load(text)
    for service in data["services"].values():
        service["command"] = sorted(" ".join(service.get("command", [])).replace(" --", "\n--").split("\n"))
        service["labels"].pop("io.qwenstack.files", None)
    configs = {name: sorted(config["content"].split("\n")) for name, config in data.get("configs", {}).items()}
    return data | {"configs": configs}


@pytest.mark.parametrize("data", RECIPES.values(), ids=RECIPES)
def test_a_rendered_file_comes_back_whole_and_with_nothing_left_out(data, tmp_path):
    text = render(load_recipe(data))
    result = import_text(text, Reading("x.yml"))
    assert running(rendered(result.data, tmp_path)) == running(text)
    assert [found for found in result.findings if "Left out" in found.cause] == []


def test_a_file_whose_watch_is_an_inline_script():
    result = import_file(str(Path(__file__).parent / "rendered/watched-by-inline-script.yml"))
    assert (result.data["addons"], result.data["port"]) == (["proxy"], 8123)
    assert result.data["health"] == {"interval": 5, "start_period": 1200, "hang_after": 240}
    assert [found for found in result.findings if "Left out" in found.cause] == []


@pytest.mark.parametrize("name", ["launches", "launches-2", "launches-3"])
def test_field_samples_keep_their_values(name, shared_file, tmp_path):
    samples = [json.loads(line) for line in shared_file(f"cases/{name}.jsonl").read_text().splitlines()]
    assert samples
    (folder := tmp_path / "scripts").mkdir()
    for sample in samples:
        path = folder / (sample["id"] + sample["suffix"])
        path.write_bytes(sample["text"].encode())
        data = import_file(str(path)).data
        text = rendered(data, tmp_path).replace(str(tmp_path), "/tmp")
        service = json.dumps(engine_service(text))
        assert [value for value in sample.get("must_drop", []) if value in service] == [], sample["id"]
        assert data["engine"] == sample["engine"]
        # The presets of a router hold their values without quotes.
        kept = [value.strip('"') if "more_models" in data else value for value in sample["must_keep"]]
        assert [value for value in kept if value.removeprefix("- ") not in text] == [], sample["id"]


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
