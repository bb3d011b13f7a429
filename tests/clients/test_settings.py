"""What is printed for each client."""

import ast
import json
import subprocess
import tomllib

import pytest
from ruamel.yaml import YAML

from qwenstack.agents.shapes import shapes
from qwenstack.clients.connect import Evidence, describe
from qwenstack.clients.definition import load_definition
from qwenstack.clients.names import client_named, client_names
from qwenstack.clients.settings_file import patch_for
from qwenstack.errors import InputError
from qwenstack.measure.agent_trial import AgentOutcome
from qwenstack.measure.client import ServerError
from tests.clients.helpers import TARGET, connection, said

ODD_NAME = """a "b" 'c' $(d) `e` <url> \\ é: #f"""


@pytest.mark.parametrize("client", client_names())
def test_every_client_names_the_stack_and_only_refers_to_the_key(client, monkeypatch):
    monkeypatch.setenv("QWENSTACK_API_KEY", "planted-key")
    plain, keyed = connection(client, "here"), connection(client, "here", has_key=True)
    assert "http://127.0.0.1:9001" in plain.text
    assert "qwen" in (plain.text + said(plain)).replace("qwenstack", "")
    assert plain.can_serve
    assert "QWENSTACK_API_KEY" not in plain.text
    assert ("QWENSTACK_DEMO_API_KEY" in said(keyed)) if client == "zed" else ("QWENSTACK_API_KEY" in keyed.text)
    assert "planted-key" not in keyed.text + said(keyed)


def test_an_odd_model_name_stays_text():
    def text(client):
        return connection(client, models=[ODD_NAME], has_key=True).text

    assert list(json.loads(text("opencode"))["provider"]["qwenstack-demo"]["models"]) == [ODD_NAME]
    assert tomllib.loads(text("codex"))["model"] == ODD_NAME
    assert YAML(typ="safe").load(text("hermes"))["model"]["default"] == ODD_NAME
    assert ODD_NAME in [node.value for node in ast.walk(ast.parse(text("openai"))) if isinstance(node, ast.Constant)]
    script = text("claude-code") + 'printf "%s %s" "$ANTHROPIC_MODEL" "$ANTHROPIC_AUTH_TOKEN"'
    shell = subprocess.run(["/bin/sh", "-c", script], capture_output=True, env={"QWENSTACK_API_KEY": "k"}, check=True)
    assert shell.stdout.decode() == f"{ODD_NAME} k"


@pytest.mark.parametrize("client", [name for name in client_names() if load_definition(name).files])
def test_every_client_is_told_whether_the_model_takes_images(client):
    blind, seeing = (connection(client, with_images=frozenset(names)) for names in ([], ["qwen"]))
    assert ["takes no images" in said(made) for made in (blind, seeing)] == [True, False]
    told = [[patch_for(file, made.values) for file in made.client.files] for made in (blind, seeing)]
    assert (told[0] != told[1]) == (client != "claude-code")  # it has no such setting


def test_open_webui_is_told_too():
    for names, told in (([], '{"vision": false}'), (["qwen"], '{"vision": true}')):
        assert told in connection("open-webui", with_images=frozenset(names)).text


def test_a_client_compacts_when_only_an_answers_room_is_left():
    assert json.loads(connection("opencode", context=32768).text)["compaction"] == {"reserved": 8192}
    assert tomllib.loads(connection("codex", context=32768).text)["model_auto_compact_token_limit"] == 24576


def test_n8n_gets_an_id_that_its_database_takes():
    first, second = (json.loads(connection("n8n", name="long-" * 8 + end).text)[0]["id"] for end in "ab")
    assert (len(first), first != second) == (36, True)


def test_names_as_people_type_them():
    typed = ["Claude Code", "claude", "OpenWebUI", "openai-sdk", "qwen_code", "codex-cli", "hermes-agent"]
    expected = ["claude-code", "claude-code", "open-webui", "openai", "qwen-code", "codex", "hermes"]
    assert list(map(client_named, typed)) == expected
    with pytest.raises(InputError, match="no client 'emacs'"):
        client_named("emacs")


def test_a_container_gets_the_stacks_network():
    made = connection("n8n")
    assert json.loads(made.text)[0]["data"]["url"] == "http://demo:8000/v1"
    assert "docker network connect qwenstack-demo_default CONTAINER" in said(made)


def test_another_machine_gets_a_tunnel_unless_the_port_is_open():
    assert "ssh -N -L 9001:127.0.0.1:9001 " in connection("curl", "remote").routes["remote"].setup
    through_docker = connection("curl", docker_url="ssh://me@spark:2222")
    assert through_docker.routes["here"].setup == "ssh -N -L 9001:127.0.0.1:9001 -p 2222 me@spark"
    assert connection("curl", docker_url="ssh://me@spark", bind="0.0.0.0").url == "http://spark:9001"
    assert connection("curl", bind="::1").url == "http://[::1]:9001"


def refusal(status, diagnosis=""):
    error = ServerError("It failed.", evidence="the server's words")
    error.status, error.diagnosis = status, diagnosis
    return error


@pytest.mark.parametrize(
    ("client", "changes", "words"),
    [
        ("hermes", {"context": 63999}, "--set context=65536"),
        ("opencode", {"context": 8192}, "little room"),
        ("claude-code", {"engine_version": "0.22.1"}, "vLLM 0.22.1 is too old"),
        ("codex", {"engine_version": "0.20.0"}, "vLLM 0.20.0 is too old"),
        ("claude-code", {"models": ["a/b"]}, "--set served_names=demo"),
        ("claude-code", {"failed": {"claude-code": refusal(500, "chat-template-role")}}, "--template"),
        ("codex", {"failed": {"codex": refusal(404)}}, "has no /v1/responses"),
        ("opencode", {"failed": {"tools": refusal(400)}}, "--enable-auto-tool-choice"),
    ],
)
def test_a_stack_that_cannot_serve_the_client(client, changes, words):
    made = connection(client, **changes)
    assert not made.can_serve
    assert words in said(made)


def test_what_does_not_stand_in_the_way():
    assert connection("claude-code", engine_version="0.22.1", failed={"claude-code": None}).can_serve
    assert connection("hermes", context=64000).can_serve
    assert connection("opencode", engine_version="0.20.0").can_serve
    assert connection("codex", failed={"tools": refusal(0)}).can_serve
    assert connection("claude-code", models=["a/b", "b"]).model == "b"
    assert connection("claude-code", models=["a/b"], engine="llamacpp").model == "demo"


def test_a_stack_without_a_published_port_needs_a_url_or_a_container():
    with pytest.raises(InputError, match="publishes no port"):
        connection("codex", port=None)
    assert connection("codex", port=None, url="https://llm.example.org").url == "https://llm.example.org"
    assert "network connect theirs_default" in said(
        connection("codex", "container", port=None, network="theirs_default")
    )


def test_every_cure_of_a_shape_is_a_setting_of_its_client():
    for name in client_names():
        client = load_definition(name)
        for cure, about in (shapes()[client.needs.shape].cures if client.needs.shape else {}).items():
            made = describe(client, TARGET, evidence=Evidence({client.needs.shape: AgentOutcome(cures=(cure,))}))
            setting = about.setting.removeprefix("features.")
            assert setting in made.text
            assert about.always == (setting in connection(name).text)
            assert setting.split("=")[0].strip() in str(patch_for(client.files[0], made.values))
