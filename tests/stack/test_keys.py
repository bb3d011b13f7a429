"""The key belongs to the stack: it is made, kept and rotated, and goes off only when asked."""

import json
import subprocess
from types import SimpleNamespace

import pytest

from qwenstack import InputError, QwenstackError, load_recipe
from qwenstack.compose.render import render
from qwenstack.errors import HostError
from qwenstack.redaction import redact
from qwenstack.runtime.daemon import current_key
from qwenstack.stack.deployment import Deployment, compose_project
from qwenstack.stack.docker_host import DockerHost
from qwenstack.stack.keys import HeldKey, choose_key, keep_key, key_change
from qwenstack.state.keys import key_path, load_key, new_key, save_key
from qwenstack.state.stacks import stack_folder
from tests.rig.ports import unused_port
from tests.stack.test_secrets import chat_status

NONE = HeldKey(exists=False, value=None, in_container=None, is_open=False)
OLD = HeldKey(exists=True, value="old", in_container="old", is_open=False)
LOST = HeldKey(exists=True, value=None, in_container=None, is_open=False)
NEVER_HAD = HeldKey(exists=False, value=None, in_container=None, is_open=True)
OPENED = HeldKey(exists=True, value="old", in_container=None, is_open=True)


@pytest.mark.parametrize(
    ("held", "required", "exported", "key", "words"),
    [
        (NONE, "null", None, "made", None),
        (NONE, "false", None, None, None),
        (NEVER_HAD, "null", None, "made", "none -> one that `qwenstack key mine` prints; clients need it"),
        (NEVER_HAD, "null", "new", "new", "none -> the one in QWENSTACK_API_KEY"),
        (OLD, "null", None, "old", None),
        (OLD, "true", "old", "old", None),
        (OLD, "null", "new", "new", "changed to the one in QWENSTACK_API_KEY"),
        (OLD, "false", "new", None, "turned off"),
        (LOST, "null", "new", "new", "may differ"),
        (OPENED, "null", None, "old", "none -> one that `qwenstack key mine` prints"),
    ],
)
def test_which_key_a_start_uses_and_what_it_says(monkeypatch, held, required, exported, key, words):
    monkeypatch.setattr("qwenstack.stack.keys.new_key", lambda: "made")
    if exported:
        monkeypatch.setenv("QWENSTACK_API_KEY", exported)
    assert choose_key(load_recipe("cpu-demo", [f"require_api_key={required}"]), held) == key
    said = key_change("mine", held, key)
    assert words in said if words else said is None


@pytest.mark.parametrize("required", ["null", "true"])
def test_a_lost_key_is_neither_dropped_nor_replaced(required):
    with pytest.raises(InputError, match="--rotate"):
        choose_key(load_recipe("cpu-demo", [f"require_api_key={required}"]), LOST)


def test_only_a_key_made_here_is_written_down_and_it_is_masked_anywhere():
    save_key("local", "mine", made := new_key())
    assert (load_key("local", "mine").key, key_path("local", "mine").stat().st_mode & 0o777) == (made, 0o600)
    assert redact(f"key={made}.") == "key=[hidden]."
    save_key("local", "mine", "my-own-key")
    assert load_key("local", "mine").key is None


@pytest.mark.parametrize("content", ["", '{"version": 1}', '{"version": 1, "key": 5}', '{"version": 2, "key": "k"}'])
def test_a_damaged_key_file_never_means_no_key(content):
    save_key("local", "mine", None)
    key_path("local", "mine").write_text(content)
    with pytest.raises(QwenstackError, match=r"mine\.json"):
        load_key("local", "mine")


def test_a_made_key_stays_with_its_stack(demo, run, xdg_home):
    def accepted(*keys):
        return [key for key in ("wrong", *keys) if chat_status(demo.url, key) == 200]

    def printed(*options):
        return run("key", demo.name, *options, check=True).stdout.strip()

    results = [demo.started("env.BEFORE=echo $LLAMA_API_KEY")]
    first = printed()
    assert accepted(first) == [first]
    results.append(run("chat", demo.name, "-m", "Hi", "--max-tokens=2", check=True))

    folder = stack_folder(current_key(), demo.name)
    plain = subprocess.run(["docker", "compose", "up", "-d"], cwd=folder, capture_output=True, text=True)
    assert plain.returncode and "needs an API key" in plain.stderr

    broken = "--set=env.BEFORE=echo $LLAMA_API_KEY; exit 1"
    results.append(run("up", demo.name, broken, env={"QWENSTACK_API_KEY": "of-this-shell"}))
    assert "API key: changed" in results[-1].stderr and "with its earlier API key" in results[-1].stderr
    assert accepted(first, "of-this-shell") == [first]

    elsewhere = {"QWENSTACK_BIND": "127.0.0.2"}
    second = run("key", demo.name, "--rotate", env=elsewhere, check=True).stdout.strip()
    assert accepted(first, second) == [second]
    run("stop", demo.name, check=True)
    third = printed("--rotate")
    results.append(run("restart", demo.name, env=elsewhere, check=True))
    assert accepted(second, third) == [third]

    files = {path: path.read_text() for path in xdg_home.rglob("*") if path.is_file()}
    assert [path for path, text in files.items() if "sk-qwenstack" in text] == [key_path(current_key(), demo.name)]
    assert not [result for result in results if "sk-qwenstack" in result.stdout + result.stderr]

    run("down", demo.name, check=True)
    assert printed() == third
    assert "API key" not in demo.started().stderr and accepted(third) == [third]
    run("down", demo.name, "--forget-key", check=True)
    assert not key_path(current_key(), demo.name).exists()


def test_a_key_of_the_users_own_stays_with_the_container(demo, run):
    demo.started(env={"QWENSTACK_API_KEY": "my-own-key"})
    assert json.loads(run("up", demo.name, "--dry-run", "--json").stdout)["action"] == "keep"
    assert run("key", demo.name).stdout == "my-own-key\n"
    save_key(current_key(), demo.name, new_key())  # as on a machine that missed a change of key
    assert json.loads(run("up", demo.name, "--dry-run", "--json").stdout)["changes"] == []
    key_path(current_key(), demo.name).unlink()
    run("down", demo.name, check=True)
    refused = demo.up()
    assert (refused.returncode, "last ran with an API key" in refused.stderr, demo.containers()) == (2, True, [])


def test_a_key_that_cannot_be_stored_does_not_leave_the_old_one(monkeypatch):
    def full_disk(*_):
        raise HostError("No space left on device.")

    save_key("local", "mine", new_key())
    monkeypatch.setattr("qwenstack.stack.keys.save_key", full_disk)
    with pytest.raises(HostError):
        keep_key(SimpleNamespace(key="local"), "mine", new_key())
    assert load_key("local", "mine") is None


def test_a_stack_that_is_open_fails_and_every_published_port_is_listed(demo, run, tmp_path):
    ignores_its_key = "env.BEFORE=unset LLAMA_API_KEY"
    refused = demo.up(ignores_its_key)
    assert (refused.returncode, "without its API key" in refused.stderr) == (1, True)
    (container,) = demo.containers()
    assert container.status == "exited"
    assert "without its API key" in run("restart", demo.name, check=True).stderr
    assert (run("status", demo.name).returncode, demo.status()["state"]) == (1, "open")

    extra = unused_port()
    (override := tmp_path / "extra.yml").write_text(f"services: {{engine: {{ports: ['127.0.0.2:{extra}:8080']}}}}")
    demo.started("require_api_key=false", f"compose_override={override}")
    assert f"127.0.0.2:{extra}" in run("status", demo.name, check=True).stdout


@pytest.mark.optin
def test_measurements_find_the_key_and_no_candidate_is_open(demo, run, tmp_path):
    """Its engine refuses to start without a key."""
    demo.started()
    key = demo.key
    short = ["--prompt=64", "--generate=4", "--repeats=2"]
    guarded = demo.arguments("env.BEFORE=[[ $LLAMA_API_KEY ]] || exit 1")
    search = [*short, "--only=stream", "--space=threads=1,2", "--budget=1s", "--json"]
    tuned = run("tune", *guarded, *search, cwd=tmp_path, check=True)
    assert json.loads(tuned.stdout)["tuning"]["trials"][0]["status"] == "passed"
    assert not key_path(current_key(), f"{demo.name}-tuning").exists()

    report = run("prove", demo.name, "--quick").stdout
    assert "## up: ok" in report and "## bench: ok" in report and key not in report + tuned.stdout
    assert [chat_status(demo.url, each) for each in ("wrong", key)] == [401, 200]


@pytest.mark.parametrize(
    "engine_service",
    [
        "{environment: !override {A: b}}",
        "{environment: !reset null}",
        "{environment: {LLAMA_API_KEY: ''}}",
        "{environment: [LLAMA_API_KEY=another]}",
        "!override {image: other}",
    ],
)
def test_an_override_cannot_take_the_key_away(engine, engine_service, tmp_path):
    (override := tmp_path / "extra.yml").write_text("services: {engine: {environment: {A: b}}}")
    recipe = load_recipe("cpu-demo", ["require_api_key=true", f"compose_override={override}"])
    wanted, host = Deployment(recipe, recipe, {}, "my$own", {}), DockerHost.current()
    with compose_project(wanted, host) as project:
        assert list(project.services()) == ["engine"]
    override.write_text(f"services: {{engine: {engine_service}}}")
    with pytest.raises(QwenstackError, match="take the API key of cpu-demo away"), compose_project(wanted, host):
        pass


@pytest.mark.parametrize(("required", "is_optional"), [("null", True), ("true", False), ("false", False)])
def test_a_files_header_says_whether_it_needs_the_key(required, is_optional):
    text = render(load_recipe("cpu-demo", [f"require_api_key={required}"]))
    assert ("or else the key that the stack makes" in text) == is_optional
    assert ("# Required variable: QWENSTACK_API_KEY" in text) == (required == "true")
