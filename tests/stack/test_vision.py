"""`vision: true` finds the projector, and an image reaches the model through it."""

import base64
import json

import pytest

from qwenstack import InputError, load_recipe, render
from qwenstack.engines.preferences import Preferences
from qwenstack.engines.weights import needed_files
from qwenstack.hub.commits import at_commit
from qwenstack.hub.lookup import Models
from qwenstack.measure.images import coloured_square
from qwenstack.sizing.choose import choose
from tests.hub.fixtures import hub
from tests.hub.stand_in_hub import REPOSITORY
from tests.rig.cli import run
from tests.rig.projector import write_projector
from tests.sizing.planning import builtin, machine, plan

__all__ = ["hub"]


def test_a_repositorys_projector_is_found_and_pinned():
    recipe = builtin("cpu-demo", model="a/b:m.gguf", vision=True)
    names = needed_files(recipe, ["m.gguf", "mmproj-m-f32.gguf", "mmproj-m-f16.gguf", "mmproj-m-bf16.gguf"])
    assert f"{'c' * 40}/mmproj-m-f16.gguf" in render(at_commit(recipe, "c" * 40, names))
    with pytest.raises(InputError, match="none or several"):
        needed_files(recipe, ["m.gguf", "mmproj-one-f16.gguf", "mmproj-other-f16.gguf"])


@pytest.mark.parametrize(("name", "flag"), [("desktop-16gb", "--no-mmproj"), ("gb10-awq", "--language-model-only")])
def test_vision_is_one_switch_on_both_engines(name, flag):
    assert [flag in render(load_recipe(name, [f"vision={value}"])) for value in ("true", "false")] == [False, True]


def test_the_projector_is_sized():
    sizes = [plan(builtin("qwen38-27b-24gb", vision=on), machine(32)).usage.weights for on in (False, True)]
    assert sizes[1] - sizes[0] == 927_607_488


@pytest.mark.parametrize(("gib", "on_the_cpu"), [(6, True), (12, True), (24, True), (48, False)])
def test_a_pick_sees_even_where_the_card_is_full(gib, on_the_cpu):
    changes = choose(machine(gib), Models(ask_hub=False), Preferences()).changes
    assert changes["vision"] and (changes.get("flags", {}).get("mmproj-offload") is False) == on_the_cpu


def test_a_pick_whose_repository_has_no_projector_borrows_one():
    changes = choose(machine("rtx5070ti"), Models(ask_hub=False), Preferences()).changes
    assert changes["model"].startswith("ISTA") and changes["projector"] == "unsloth/Qwen3.8-27B-GGUF:mmproj-F16.gguf"
    seeing, blind = (builtin("qwen38-27b-16gb", **changes | {"vision": on}) for on in (True, False))
    ram = [plan(recipe, machine(16)).devices[-1].usage.weights for recipe in (seeing, blind)]
    assert ram[0] - ram[1] == 927_607_488
    assert "https://huggingface.co/unsloth/Qwen3.8-27B-GGUF/resolve/main/mmproj-F16.gguf" in render(seeing)
    assert "mmproj-url" not in render(blind)


def test_a_borrowed_projector_is_downloaded_and_loaded(hub, demo_settings, stack_name, free_port, tmp_path):
    commit = hub.publish({"mmproj-F32.gguf": write_projector(tmp_path / "made.gguf").read_bytes()})
    settings = [*demo_settings, f"port={free_port}", "threads=1", f"projector={REPOSITORY}:mmproj-F32.gguf"]
    started = run("up", "cpu-demo", "--name", stack_name, *(f"--set={setting}" for setting in settings))
    assert started.returncode == 0, started.stderr
    assert f"{commit}/mmproj-F32.gguf" in run("logs", stack_name).stdout
    assert "the model did not say" in run("check", stack_name, "--only", "image").stderr


def test_an_image_goes_through_a_real_projector(llama_image, small_model, stack_name, free_port, tmp_path):
    (model := tmp_path / "small.gguf").symlink_to(small_model)
    (image := tmp_path / "red.png").write_bytes(base64.b64decode(coloured_square((255, 0, 0), 64).partition(",")[2]))
    settings = [f"image={llama_image}", f"model={model}", f"port={free_port}", "threads=1", "vision=true"]
    up = ["up", "cpu-demo", "--name", stack_name, *(f"--set={setting}" for setting in settings)]
    assert "needs one projector" in run(*up).stderr
    write_projector(tmp_path / "mmproj-F32.gguf")
    assert (started := run(*up)).returncode == 0, started.stderr
    ask = ["chat", stack_name, "What is this?", "--max-tokens", "2", "--json"]
    plain, seen = (json.loads(run(*ask, *more).stdout)["prompt_tokens"] for more in ([], ["--image", image]))
    assert seen > plain
    # Its weights are random, so the check gets an answer, and a wrong one.
    assert "the model did not say" in run("check", stack_name, "--only", "image").stderr
