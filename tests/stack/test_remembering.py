"""A stack's name in a recipe's place, what `up` says before it replaces one, `stop`, and damaged state."""

import json
import re
import shutil
from pathlib import Path

import pytest

from qwenstack import down, load_recipe, prepare, status
from qwenstack.compose import names
from qwenstack.engines.values import CHAT_TEMPLATE
from qwenstack.measure.tuning.tuned_recipe import tuned_text
from qwenstack.recipe.differences import differences
from qwenstack.runtime.daemon import connect, current_key
from qwenstack.runtime.ports import outward_addresses
from qwenstack.runtime.stacks import containers_of, list_stacks
from qwenstack.stack.boot.unit import MARK
from qwenstack.stack.boot.unit_files import UnitFile
from qwenstack.state.stacks import LastGood, save_last_good, stack_folder
from tests.rig.need import program


@pytest.fixture
def stored():
    """Stores a stack as if it had answered."""
    program("docker")

    def store(name, *settings, had_key=False):
        recipe = load_recipe("cpu-demo", settings, name=name)
        save_last_good(current_key(), LastGood(recipe, recipe, {}, "sha256:0", "0", had_key, [], {}))

    return store


def shown(run, *arguments, **more):
    return json.loads(run("show", "--json", *arguments, check=True, **more).stdout)


def test_a_stacks_name_stands_for_its_recipe(run, stored, tmp_path):
    stored("mine", "port=9123", "context=2048", had_key=True)
    found = shown(run, "Mine", "--set=context=4096")
    assert [found[key] for key in ("name", "port", "context")] == ["mine", 9123, 4096]
    text = run("render", "mine", check=True).stdout
    assert ":-9123}" in text and "${QWENSTACK_API_KEY:?" in text
    (tmp_path / "mine.yml").touch()
    refused = run("lock", "mine", cwd=tmp_path)
    assert (refused.returncode, "qwenstack show mine > mine-2.yml" in refused.stderr) == (2, True)


def test_a_built_in_name_and_a_file_win_over_a_stack_and_a_folder_does_not(run, stored, tmp_path):
    for name in ("cpu-demo", "file", "folder"):
        stored(name, "port=9123")
    (tmp_path / "file").write_text("extends: cpu-demo\nport: 9200\n")
    (tmp_path / "folder").mkdir()
    ports = [shown(run, name, cwd=tmp_path)["port"] for name in ("cpu-demo", "stack:cpu-demo", "file", "folder")]
    assert ports == [load_recipe("cpu-demo").port, 9123, 9200, 9123]
    missing = run("show", "stack:other")
    assert (missing.returncode, "cpu-demo, file, folder" in missing.stderr) == (2, True)


def test_the_recipe_of_a_released_stack_is_found_by_name(run, xdg_home):
    program("docker")
    sample = Path(__file__).parents[1] / "state/formats/1/qwenstack/stacks/local/mine"
    shutil.copytree(sample, stack_folder(current_key(), "mine"))
    recipe = json.loads((sample / "last-good.json").read_text())["recipe"]
    assert [shown(run, "mine")[key] for key in ("model", "require_api_key")] == [recipe["model"], True]


def test_the_folders_recipe_is_the_default(run, tmp_path):
    missing = run("show", cwd=tmp_path)
    assert (missing.returncode, "no qwenstack.yml" in missing.stderr) == (2, True)
    (tmp_path / "qwenstack.yml").write_text("extends: cpu-demo\nport: 9200\n")
    found = shown(run, "--", "-c", "512", cwd=tmp_path)
    assert (found["port"], found["context"]) == (9200, 512)


def test_differences_are_named_as_set_takes_them():
    old = load_recipe("cpu-demo", ["env.A=1", "container.memory=2g", "context=512", "description=One"])
    new = load_recipe("cpu-demo", ["env.A=2", "context=512", "require_api_key=true"])
    assert differences(old, new) == {"env.A": ("1", "2"), "container.memory": ("2g", None)}


def test_only_addresses_that_another_machine_can_use_are_listed():
    def link(name, *addresses, state="UP"):
        info = [dict(zip(("family", "local", "scope"), address.split(), strict=True)) for address in addresses]
        return {"ifname": name, "operstate": state, "addr_info": info}

    listed = json.dumps(
        [
            link("lo", "inet 127.0.0.1 host"),
            link("enp1s0", "inet 192.0.2.7 global", "inet6 2001:db8::7 global", "inet6 fe80::7 link"),
            link("enp2s0", "inet 192.0.2.8 global", state="DOWN"),
            link("docker0", "inet 172.17.0.1 global"),
            {},
        ]
    )
    assert [outward_addresses(listed, bind) for bind in ("0.0.0.0", "::")] == [["192.0.2.7"], ["2001:db8::7"]]


@pytest.mark.optin
def test_the_second_day_of_a_stack(demo, run, tmp_path):
    (template := tmp_path / "chat.jinja").write_text("{% for m in messages %}{{ m.content }}{% endfor %}")
    demo.started(f"chat_template={template}", "env.WORD=kept", "pass_env=PASSED", env={"PASSED": "once"})
    (first,) = demo.containers()

    compose = stack_folder(current_key(), demo.name) / "compose.yml"
    written = compose.read_text()
    compose.write_text(written + "# mine\n")
    plan = run("up", *demo.arguments(f"chat_template={template}"), "--dry-run", check=True).stdout
    assert "env.WORD: kept -> unset (drops an earlier --set)" in plan and f"qwenstack up {demo.name} --set" in plan
    assert f"undoes your edits to {compose}" in plan and compose.read_text().endswith("# mine\n")
    assert [found.id for found in demo.containers()] == [first.id]
    compose.write_text(written)

    said = run("up", demo.name, "--set=context=512", check=True).stderr
    assert re.search(rf"{demo.name} will be replaced:\n  context: 1024 -> 512\n\S", said)
    (second,) = demo.containers()
    assert {"WORD=kept", "PASSED=once"} <= {*second.attrs["Config"]["Env"]} and demo.status()["context"] == 512

    (newer := tmp_path / "newer").write_text("New. " + template.read_text())
    newer.replace(template)
    second.pause()
    assert f"{template} is not the file that the engine loaded" in run("up", demo.name, check=True).stderr
    assert second.exec_run(["cat", CHAT_TEMPLATE]).output.startswith(b"New. ")

    second.pause()
    assert "will be resumed" in run("up", demo.name, check=True).stderr
    assert json.loads(run("up", demo.name, "--dry-run", "--json").stdout)["action"] == "keep"

    failed = run("up", demo.name, "--set=env.BEFORE=echo last words; exit 3")
    assert (failed.returncode, f"qwenstack logs {demo.name} --failed" in failed.stderr) == (1, True)
    assert "last words" in run("logs", demo.name, "--failed", check=True).stdout

    unit = UnitFile(demo.name, system=False)
    unit.install(f"{MARK}1\n")
    assert "again at the next boot" in run("stop", demo.name, check=True).stderr
    assert [found.status for found in demo.containers()] == ["exited"] and demo.status()["state"] == "stopped"

    folder = stack_folder(current_key(), demo.name)
    (folder.parent / ".DS_Store").write_bytes(b"\0")
    (folder.parent / "broken").mkdir()
    for damaged in (folder, folder.parent / "broken"):
        (damaged / "last-good.json").write_text("{")
    said = run("restart", demo.name, check=True).stderr
    assert f"{folder}/last-good.json cannot be read" in said and "broken" not in said
    stacks = {found["name"]: found for found in json.loads(run("status", "--json", check=True).stdout)["stacks"]}
    assert stacks[demo.name]["state"] == "ready" and "cannot be read" in stacks["broken"]["detail"]
    assert ".DS_Store" not in stacks and "cannot be read" in run("restart", "broken").stderr

    assert f"qwenstack service uninstall {demo.name}" in run("down", demo.name, check=True).stderr


def test_a_tuned_stack_is_written_whole(stored, tmp_path):
    stored("mine", "port=9123")
    winner = prepare("mine", ["threads=3"])
    (path := tmp_path / "tuned.yml").write_text(tuned_text("mine", winner, path))
    assert (load_recipe(path), winner.port) == (winner, 9123)


def test_status_outlives_a_container_that_has_just_gone(engine, base_image, stack_name, monkeypatch):
    labels = names.labels(stack_name, names.ENGINE_SERVICE) | {names.ENGINE_LABEL: "vllm", names.MODEL_LABEL: "m"}
    container = engine.containers.run(base_image, ["true"], labels=labels, detach=True)
    container.wait()
    seen = list_stacks(connect(), stack_name)
    container.remove()
    monkeypatch.setattr("qwenstack.stack.status.list_stacks", lambda _: seen)
    monkeypatch.setattr("qwenstack.stack.status.known_names", lambda _: [stack_name])
    assert [found.state for found in status()] == ["incomplete"]


def test_a_stack_of_an_unknown_engine_troubles_no_other(engine, base_image, stack_name):
    labels = names.labels(stack_name, names.ENGINE_SERVICE) | {names.ENGINE_LABEL: "of-a-later-release"}
    labels[names.PROJECT_LABEL] = names.project_name(stack_name)
    engine.containers.create(base_image, ["true"], labels=labels, name=f"qwenstack-{stack_name}-engine-1")
    assert stack_name not in [stack.name for stack in list_stacks(connect())]
    assert "does not know" in status(stack_name)[0].detail
    assert down(stack_name) == stack_name and containers_of(connect(), stack_name) == []
