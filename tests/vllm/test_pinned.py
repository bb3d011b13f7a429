"""vLLM starts a stored commit with no call to the Hub."""

import pytest

from tests.hub.fixtures import hub
from tests.hub.stand_in_hub import REPOSITORY
from tests.rig import model

__all__ = ["hub"]
pytestmark = [pytest.mark.optin, pytest.mark.vllm, pytest.mark.timeout(600, func_only=True)]


def test_a_model_from_the_hub_runs_offline_at_its_commit(run, engine, hub, recipe_file, stack_name):
    commit = hub.publish(
        {path.name: path.read_bytes() for path in model.small_checkpoint().iterdir() if path.is_file()}
    )
    started = run("up", recipe_file(stack_name, model=REPOSITORY), timeout=550)
    assert started.returncode == 0, started.stderr
    # The stand-in is on this machine's loopback, which the container cannot reach.
    (container,) = engine.containers.list(filters={"label": f"io.qwenstack.stack={stack_name}"})
    assert commit in container.attrs["Config"]["Cmd"] and "HF_HUB_OFFLINE=1" in container.attrs["Config"]["Env"]
