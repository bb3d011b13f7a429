"""Rendered files in somebody's project, as the real Compose reads them."""

import json
import shutil
import subprocess

import pytest

from qwenstack.compose.render import render
from qwenstack.errors import InputError
from qwenstack.loading import load_recipe
from tests.compose.config import compose_config
from tests.rig.cli import QWENSTACK
from tests.rig.need import program


def project_config(folder):
    done = subprocess.run([program("docker"), "compose", "config", "--format", "json"], cwd=folder, capture_output=True)
    assert not done.returncode, done.stderr
    return json.loads(done.stdout)


def test_two_stacks_with_add_ons_stay_apart_and_leave_the_parents_network_alone(run, tmp_path):
    for name in ("fast", "smart"):
        options = ["--name", name, "--with", "webui,monitoring,proxy", "-o", f"{name}.yml"]
        said = run("render", "cpu-demo", *options, cwd=tmp_path, check=True).stderr
    assert "fast.yml has the service `engine` already, so this one is `smart`" in said
    (tmp_path / "compose.yml").write_text("name: shop\ninclude: [fast.yml, smart.yml]\nservices: {web: {image: web}}\n")
    config = project_config(tmp_path)
    assert {key: (net["name"], net.get("labels")) for key, net in config["networks"].items()} == {
        "default": ("shop_default", None)
    }
    addons = ["key", "webui", "prometheus", "grafana", "proxy"]
    assert set(config["services"]) == {"web", "engine", *addons, "smart", *(f"smart-{addon}" for addon in addons)}
    webui = config["services"]["smart-webui"]
    assert webui["environment"]["OPENAI_API_BASE_URL"] == "http://smart-proxy:8080/v1"
    assert ("smart" in webui["depends_on"], webui["volumes"][0]["source"]) == (True, "smart-webui")
    assert "http://smart-prometheus:9090" in config["configs"]["smart-grafana-datasource"]["content"]

    (tmp_path / "fast.yml").unlink()
    before = (tmp_path / "smart.yml").read_text()
    run("render", "cpu-demo", *options, cwd=tmp_path, check=True)
    assert (tmp_path / "smart.yml").read_text() == before


@pytest.mark.parametrize(("addons", "front"), [("null", "engine"), ("proxy", "proxy")])
def test_labels_and_networks_go_to_the_container_that_takes_requests(addons, front):
    settings = ["labels.a.b-c=Host(`x`) $apr1$y", "labels.on=true", "networks=edge", "publish=no", f"addons={addons}"]
    config = compose_config(render(load_recipe("cpu-demo", settings)))
    assert config["networks"]["edge"]["external"]
    for name, service in config["services"].items():
        labels = {key: value for key, value in service["labels"].items() if not key.startswith("io.qwenstack.")}
        assert labels == ({"a.b-c": "Host(`x`) $$apr1$$y", "on": "true"} if name == front else {})
        assert ("edge" in service.get("networks", ()), "ports" in service) == (name == front, False)


def test_labels_may_be_a_list_as_in_compose(tmp_path):
    (file := tmp_path / "r.yml").write_text("extends: cpu-demo\nlabels:\n  - a.rule=x=y\n  - bare\n")
    assert load_recipe(file).labels == {"a.rule": "x=y", "bare": ""}
    assert load_recipe(file, ["labels.more=1", "labels.bare=null"]).labels == {"a.rule": "x=y", "more": "1"}


@pytest.mark.parametrize(
    ("recipe", "setting", "words"),
    [
        ("cpu-demo", "labels.io.qwenstack.stack=other", "cannot hold io.qwenstack.stack"),
        ("cpu-demo", "labels.com.docker.compose.project=x", "cannot hold com.docker.compose.project"),
        ("cpu-demo", f"labels.token=hf_{'a1B2' * 9}", "a token"),
        ("cpu-demo", "networks=host", "cannot hold host"),
        ("cpu-demo", "networks=a b", "networks.0"),
        ("cpu-demo", "service=My Service", "service has a form"),
        ("gb10-pair", "publish=false", "host's network"),
    ],
)
def test_what_cannot_work_is_refused(recipe, setting, words):
    with pytest.raises(InputError, match=words):
        render(load_recipe(recipe, [setting]))


@pytest.fixture
def repository(tmp_path):
    for folder in ("deploy", "my models", "recipes"):
        (tmp_path / "repo" / folder).mkdir(parents=True)
    (tmp_path / "repo/my models/m.gguf").touch()
    (tmp_path / "repo/recipes/llm.yml").write_text(
        "extends: cpu-demo\nmodel: ../my models\ncontainer: {mounts: [{source: /etc/hosts, target: /hosts}]}\n"
    )
    return tmp_path / "repo"


@pytest.mark.parametrize("setting", ["description=it's $HOME; " + "long " * 40 + "text", "chat_template=./t.jinja"])
def test_a_file_moves_with_its_repository_and_its_header_makes_it_again(run, repository, tmp_path, setting):
    arguments = ["recipes/llm.yml", "--set", setting, "-o", "deploy/compose.yml", "--", "--seed", "1"]
    run("render", *arguments, cwd=repository, check=True)
    clone = shutil.move(repository, tmp_path / "clone")
    text = (file := clone / "deploy/compose.yml").read_text()
    assert str(tmp_path) not in text
    sources = {volume["source"] for volume in project_config(file.parent)["services"]["engine"]["volumes"]} - {"key"}
    template = [f"{clone}/t.jinja"] * setting.startswith("chat")
    assert sources == {f"{clone}/my models/m.gguf", "/etc/hosts", *template}
    assert run("render", "--check", file, cwd="/").returncode == 0

    file.unlink()
    command = next(line[1:] for line in text.splitlines() if "qwenstack render ./" in line or "render ../" in line)
    subprocess.run(
        ["sh", "-c", f'qwenstack() {{ {" ".join(QWENSTACK)} "$@"; }}; {command}'], cwd=file.parent, check=True
    )
    assert file.read_text() == text


def test_check_shows_what_is_stale_and_writes_nothing(run, repository):
    file, recipe = repository / "deploy/llm.yml", repository / "recipes/llm.yml"
    assert run("render", recipe, "-o", file, "--check").returncode == 1
    run("render", recipe, "-o", file, check=True)
    file.write_bytes(saved := file.read_bytes().replace(b"\n", b"\r\n"))
    assert run("render", "llm.yml", "-o", "../deploy/llm.yml", "--check", cwd=recipe.parent).returncode == 0
    recipe.write_text(recipe.read_text() + "context: 4096\n")
    stale = run("render", "--check", file)
    assert (stale.returncode, '+      --ctx-size, "4096",' in stale.stdout, file.read_bytes()) == (1, True, saved)
    unmarked = run("render", "--check", recipe)
    assert (unmarked.returncode, "does not say how it was made" in unmarked.stderr) == (2, True)
