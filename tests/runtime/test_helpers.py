import os
import signal
import subprocess
import sys
import time

from qwenstack.loading import load_recipe
from qwenstack.runtime import helpers
from qwenstack.runtime.daemon import connect
from qwenstack.runtime.ports import port_problem
from qwenstack.runtime.stacks import get_stack
from qwenstack.stack.down import down
from qwenstack.stack.pausing import TRIAL_PORTS, trial_stack_name
from qwenstack.stack.up import up
from qwenstack.state.stacks import save_pause

HANG = """
import sys
from qwenstack.runtime.daemon import connect
from qwenstack.runtime.oneshot import run_once
run_once(connect(), sys.argv[1], ["-c", "sleep 60", sys.argv[2]], entrypoint="sh")
"""


def eventually(condition):
    deadline = time.monotonic() + 40
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_helper_goes_when_its_whole_process_group_is_killed(engine, base_image, stack_name):
    def states():
        return [each["State"] for each in engine.api.containers(all=True) if stack_name in each["Command"]]

    with subprocess.Popen([sys.executable, "-c", HANG, base_image, stack_name], start_new_session=True) as command:
        eventually(lambda: states() == ["running"])
        os.killpg(command.pid, signal.SIGKILL)
    eventually(lambda: not states())


def test_the_next_command_removes_a_helper_that_has_outlived_its_time(engine, base_image, stack_name, monkeypatch):
    # A role of its own keeps the sweep away from the helpers of commands that run beside this test.
    monkeypatch.setattr(helpers, "ONESHOT", f"{stack_name}-oneshot")
    monkeypatch.setattr(helpers, "FETCH", f"{stack_name}-fetch")
    monkeypatch.setattr(helpers, "_GRACE_SECONDS", -1)
    labels = [helpers.oneshot_labels(0), helpers.oneshot_labels(500), {helpers.ROLE_LABEL: helpers.FETCH}]
    made = [engine.containers.run(base_image, ["sleep", "60"], labels=each, detach=True) for each in labels]
    try:
        helpers.remove_abandoned(connect())
        left = {each["Id"] for each in engine.api.containers(all=True)}
        assert [container.id in left for container in made] == [False, True, True]
    finally:
        for container in made[1:]:
            container.remove(force=True)


def test_the_candidate_of_a_killed_tune_goes_with_its_stack(demo_settings, stack_name):
    daemon, trial = connect(), trial_stack_name(stack_name)
    port = next(port for port in reversed(TRIAL_PORTS) if not port_problem(daemon, "127.0.0.1", port, trial))
    up(load_recipe("cpu-demo", [*demo_settings, f"port={port}", "context=512"], name=trial))
    down(stack_name)
    assert get_stack(daemon, trial)  # no tune was killed, so it is somebody's own
    save_pause(daemon.key, stack_name, [])
    down(stack_name)
    assert not get_stack(daemon, trial)
