"""A drafter is found, downloaded and locked with its model."""

import json

from qwenstack.hub.lookup import with_prediction_file
from tests.hub.stand_in_hub import REPOSITORY
from tests.sizing.gguf_maker import Design, make_model
from tests.sizing.planning import builtin, machine, plan


def test_a_drafter_is_pulled_and_locked_with_its_model(hub, cli):
    commit = hub.publish({"m.gguf": b"model", "dflash-m.gguf": b"drafter"})
    recipe = ["cpu-demo", f"--set=model={REPOSITORY}:m.gguf", f"--set=drafter={REPOSITORY}:dflash-m.gguf"]
    recipe.append("--set=image=mine/llama:b12407@sha256:" + "a" * 64)
    files = json.loads(cli("pull", *recipe, "--json").stdout)["files"]
    assert [file.rpartition("/")[2] for file in files] == ["m.gguf", "dflash-m.gguf"]
    assert cli("lock", *recipe).returncode == 0
    hub.publish({"m.gguf": b"model", "dflash-m.gguf": b"another"})
    assert f"{commit}/dflash-m.gguf" in cli("render", *recipe).stdout


def test_a_prediction_layer_beside_the_model_is_its_drafter(hub, tmp_path):
    model = make_model(tmp_path / "m.gguf", Design(layers=1)).read_bytes()
    hub.publish({"m.gguf": model, "mtp-m-Q4_0.gguf": b"4", "mtp-m-Q8_0.gguf": b"88"})
    recipe = with_prediction_file(builtin("cpu-demo", model=f"{REPOSITORY}:m.gguf", drafting="mtp"))
    assert recipe.drafter_file == "mtp-m-Q8_0.gguf"
    assert "no-mtp-layers" not in [finding.code for finding in plan(recipe, machine()).findings]
