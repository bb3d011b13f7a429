import time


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
    assert demo.status()["state"] == "asleep"
    assert container.logs().count(b"server is exiting sleeping state") == wakes

    assert run("chat", demo.name, "-m", "Say hello.", "--max-tokens", "4").stdout.strip()
    assert container.logs().count(b"server is exiting sleeping state") > wakes
