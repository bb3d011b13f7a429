"""What an earlier release stored opens whole. The samples in formats/ must never change."""

import json
import os
import shutil
from pathlib import Path

import pytest

from qwenstack import QwenstackError, load_recipe
from qwenstack.preparing.pins import apply_pins
from qwenstack.state.files import write_atomically
from qwenstack.state.keys import load_key
from qwenstack.state.pins import read_pins
from qwenstack.state.runs import load_runs
from qwenstack.state.stacks import hand_edits, load_last_good, load_pause, save_last_good

SAMPLES = Path(__file__).with_name("formats")


@pytest.fixture
def state(xdg_home):
    return shutil.copytree(SAMPLES / "1", xdg_home / "state", dirs_exist_ok=True) / "qwenstack"


def holds(opened, stored):
    """Whether every stored value is there. Later releases may add fields."""
    if isinstance(stored, dict):
        return all(holds(opened[name], value) for name, value in stored.items())
    if isinstance(stored, list):
        return all(holds(*pair) for pair in zip(opened, stored, strict=True))
    return opened == stored


def test_the_last_good_recipe(state):
    stored = json.loads((state / "stacks/local/mine/last-good.json").read_text())
    good = load_last_good("local", "mine")
    assert (good.recipe.to_data(), good.image_id, good.had_key) == (stored["recipe"], stored["image_id"], True)


def test_files_that_were_stored_without_checksums_are_judged_by_their_times(state):
    folder = state / "stacks/local/mine"
    for name, age in {"compose.yml": 10, ".env": -10}.items():
        (folder / name).write_text("text")
        os.utime(folder / name, (0, (folder / "last-good.json").stat().st_mtime - age))
    load_last_good("local", "mine")
    assert hand_edits("local", "mine") == [folder / ".env"]


@pytest.mark.parametrize(("ending", "picked_for"), [("", "host"), (": Qwen3.8-27B", "Qwen3.8-27B"), (" by me", None)])
def test_a_pick_was_told_by_its_description(state, ending, picked_for):
    stored = json.loads((path := state / "stacks/local/mine/last-good.json").read_text())
    stored["recipe"]["description"] = f"Picked for this host{ending}"
    path.write_text(json.dumps(stored))
    assert load_last_good("local", "mine").recipe.picked_for == picked_for


def test_a_run(state):
    (run,) = load_runs(pytest.fail)
    stored = (state / "runs/sample01.json").read_text()
    assert holds(run.to_json(), json.loads(stored.replace('"hunch"', '"first_try"')))


def test_the_fields_that_were_added_to_format_1(xdg_home):
    state = shutil.copytree(SAMPLES / "1-extended", xdg_home / "state", dirs_exist_ok=True) / "qwenstack"
    stored = json.loads((state / "stacks/local/mine/last-good.json").read_text())
    save_last_good("local", load_last_good("local", "mine"))
    assert holds(json.loads((state / "stacks/local/mine/last-good.json").read_text()), stored | {"version": 2})
    assert load_key("local", "mine").key == "sk-qwenstack-sample"
    (run,) = load_runs(pytest.fail)
    assert holds(run.to_json(), json.loads((state / f"runs/{run.id}.json").read_text()))
    assert read_pins(state / "pins/cpu-demo.lock")["image"].pinned == {"image": stored["image_id"]}


def test_a_lock_and_a_pause(state):
    assert apply_pins(load_recipe("cpu-demo"), "cpu-demo", pytest.fail).revision == "3" * 40
    assert load_pause("local", "mine") == ["2" * 64]


@pytest.mark.parametrize(
    ("content", "words"),
    [('{"version": 99}', "newer qwenstack"), ("{", "move it away"), ('{"version": 1}', "move it away")],
)
def test_a_newer_or_damaged_file_is_refused_and_kept(state, content, words):
    path = state / "stacks/local/mine/last-good.json"
    path.write_text(content)
    with pytest.raises(QwenstackError, match=words):
        load_last_good("local", "mine")
    assert path.read_text() == content


def test_a_rewritten_file_keeps_its_mode_and_its_link(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(mode=0o600)
    link.symlink_to(real)
    write_atomically(link, "new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o600)
    assert sorted(tmp_path.iterdir()) == [link, real]
