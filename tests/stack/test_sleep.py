import signal
import subprocess
import time

from tests.rig.cli import QWENSTACK


def test_an_idle_stack_sleeps_through_status_and_health_checks_and_answers_again(demo, run):
    key = {"QWENSTACK_API_KEY": "a-key-for-this-test"}
    demo.started("idle_unload=1s", "health.interval=1", env=key)
    (container,) = demo.containers()
    assert any(demo.status()["state"] == "asleep" for _ in range(20))

    def checks():
        container.reload()
        return {check["Start"] for check in container.attrs["State"]["Health"]["Log"] if not check["ExitCode"]}

    before, wakes = checks(), container.logs().count(b"server is exiting sleeping state")
    assert any(len(checks() - before) >= 2 or time.sleep(0.2) for _ in range(150))
    with subprocess.Popen([*QWENSTACK, "status", demo.name, "--watch"], stdout=subprocess.PIPE, text=True) as watch:
        shown = [next(line for line in watch.stdout if demo.url in line) for _ in range(2)]
        watch.send_signal(signal.SIGINT)
    assert (watch.returncode, [line.split()[1] for line in shown]) == (0, ["asleep", "asleep"])
    assert container.logs().count(b"server is exiting sleeping state") == wakes

    assert run("chat", demo.name, "-m", "Say hello.", "--max-tokens", "4").stdout.strip()
    assert container.logs().count(b"server is exiting sleeping state") > wakes
