"""Real llama.cpp drafts with a second model: a lower quant of the small one."""

import json
import subprocess

import pytest

from tests.hub.stand_in_hub import REPOSITORY
from tests.hub.test_with_the_engine import hub
from tests.rig.model import smaller_quant
from tests.sizing.gguf_maker import Design, make_model

__all__ = ["hub"]

pytestmark = [pytest.mark.optin, pytest.mark.timeout(900, func_only=True)]

ONCE = ("--prompt=64", "--generate=16", "--repeats=1", "--concurrency=1", "--depth=0", "--json")


@pytest.mark.parametrize("starter", ["up", "compose"])
@pytest.mark.parametrize("source", ["local", "quant", "file"])
def test_bench_reports_accepted_drafts(
    run, hub, llama_image, small_model, stack_name, free_port, tmp_path, source, starter
):
    hub.publish({"tiny-Q8_0.gguf": small_model.read_bytes(), "tiny-Q4_0.gguf": smaller_quant().read_bytes()})
    model, drafter = {
        "local": (str(small_model), str(smaller_quant())),
        "quant": (f"{REPOSITORY}:Q8_0", f"{REPOSITORY}:Q4_0"),
        "file": (f"{REPOSITORY}:tiny-Q8_0.gguf", f"{REPOSITORY}:tiny-Q4_0.gguf"),
    }[source]
    settings = {"extends": "cpu-demo", "image": llama_image, "port": free_port, "context": 512, "threads": 1}
    recipe = tmp_path / f"{stack_name}.yml"
    recipe.write_text(json.dumps(settings | {"model": model, "drafter": drafter, "env": {"HF_ENDPOINT": hub.url}}))
    if starter == "up":
        run("up", recipe, check=True)
    else:
        run("render", recipe, "-o", tmp_path / "compose.yml", check=True)
        subprocess.run(["docker", "compose", "up", "--wait"], cwd=tmp_path, check=True)

    log = run("logs", stack_name).stdout
    assert any("loading draft model" in line and "Q4_0.gguf" in line for line in log.splitlines()), log
    measured = json.loads(run("bench", stack_name, *ONCE, check=True).stdout)["speeds"]["measurements"]
    print(accepted := [case["acceptance"] for case in measured])
    assert any(accepted)


def test_up_warns_of_a_drafter_for_another_model(run, demo_settings, stack_name, free_port, tmp_path):
    other = make_model(tmp_path / "other.gguf", Design(layers=1, vocabulary=32000))
    settings = [*demo_settings, f"drafter={other}", f"name={stack_name}", f"port={free_port}", "threads=1"]
    started = run("up", "cpu-demo", *(f"--set={setting}" for setting in settings), check=True)
    assert "could not set up drafting" in started.stderr
    assert "started again" not in run("diagnose", stack_name).stdout
