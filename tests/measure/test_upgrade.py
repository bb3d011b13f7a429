"""`upgrade STACK`: what it finds, what it calls worse, and that it moves a real stack there and back."""

import io
import json

import pytest

from qwenstack import load_recipe
from qwenstack.facts.cards import described_host
from qwenstack.facts.results import Case, Measurement, Speeds, Spread
from qwenstack.measure import upgrade
from qwenstack.preparing.newer import better_model, newer_image
from qwenstack.state.runs import Run, Subject
from tests.hub.fixtures import cli, hub
from tests.hub.stand_in_hub import REPOSITORY
from tests.rig import images

__all__ = ["cli", "hub"]

LLAMA = "ghcr.io/ggml-org/llama.cpp"


@pytest.mark.parametrize(
    ("name", "image", "card", "moves"),
    [
        ("desktop-16gb", f"{LLAMA}:server-cuda-b9246", "rtx3090", True),
        ("desktop-16gb", f"{LLAMA}:server-cuda-b9246@sha256:{'0' * 64}", "rtx3090", True),
        ("desktop-16gb", f"{LLAMA}:server-cuda-b99999", "rtx3090", False),
        ("desktop-16gb", "example.org/mine:server-cuda-b9246", "rtx3090", False),
        ("cpu-demo", f"{LLAMA}:server-b9222", "none", True),
        ("gb10-fp8", "vllm/vllm-openai:v0.20.0-aarch64-cu130-ubuntu2404", "gb10", True),
    ],
)
def test_an_official_image_moves_forward_on_its_own_back_end(name, image, card, moves):
    found = newer_image(load_recipe(name, [f"image={image}"]), described_host([card], "64"), None)
    assert found == (load_recipe(name).image if moves else None)


def test_only_a_model_that_scores_higher_is_suggested():
    host = described_host(["rtx3090"], "32")
    assert better_model(load_recipe("qwen35-4b-6gb"), host).startswith("Qwen3.8-27B")
    assert better_model(load_recipe("qwen38-27b-24gb"), host) is None


@pytest.mark.parametrize(
    ("samples", "is_worse"),
    [([70, 71, 69], True), ([95, 96, 94], False), ([130, 131, 129], False), ([40, 85, 130], False)],
    ids=["slower", "a-little-slower", "faster", "noisy"],
)
def test_a_loss_counts_beyond_the_tolerance_and_the_noise(samples, is_worse):
    def benched(speeds):
        measured = Measurement(case=Case(prompt=512, generate=32), generation_speed=Spread.of(speeds))
        return Run(kind="bench", subject=Subject(name="mine"), speeds=Speeds(measurements=[measured]))

    assert bool(list(upgrade.slowdowns(benched([100, 101, 99]), benched(samples)))) == is_worse


@pytest.mark.optin
@pytest.mark.timeout(1800)
def test_a_stack_moves_to_a_newer_engine_and_commit_and_back_from_a_wrong_one(
    cli, hub, engine, llama_image, small_model, stack_name, free_port, monkeypatch
):
    def running():
        (found,) = engine.containers.list(filters={"label": f"io.qwenstack.stack={stack_name}"})
        return found.attrs["Config"]["Image"], found.attrs["Config"]["Cmd"][1].split("/")[-2]

    old_image, wrong_image = images.older_llama_image(), f"qwenstack-rig/wrong:{llama_image.rpartition(':')[2]}"
    scrambled = '["/app/llama-server", "--override-kv", "llama.rope.freq_base=float:2"]'
    engine.images.build(fileobj=io.BytesIO(f"FROM {llama_image}\nENTRYPOINT {scrambled}".encode()), tag=wrong_image)
    monkeypatch.setattr("qwenstack.preparing.newer.known_good_images", lambda _: {llama_image})
    first = hub.publish({"m.gguf": small_model.read_bytes()})
    settings = [f"image={old_image}", f"model={REPOSITORY}", "model_file=m.gguf", f"port={free_port}", "context=512"]
    started = cli("up", "cpu-demo", "--name", stack_name, *(f"--set={each}" for each in [*settings, "threads=1"]))
    assert started.returncode == 0, started.stderr
    second = hub.publish({"m.gguf": small_model.read_bytes()})

    shown = json.loads(cli("upgrade", stack_name, "--dry-run", "--json").stdout)
    assert [move["after"] for move in shown["moves"]] == [llama_image, second]
    wrong = cli("upgrade", stack_name, f"--set=image={wrong_image}", "--force")
    assert (wrong.returncode, "the check `" in wrong.stderr, "Rolled back" in wrong.stderr) == (1, True, True), wrong
    assert running() == (old_image, first)

    moved = cli("upgrade", stack_name, "--force")
    assert (moved.returncode, "generating: " in moved.stdout) == (0, True), moved.stderr
    assert running() == (llama_image, second)
    assert "Nothing newer" in cli("upgrade", stack_name).stderr
