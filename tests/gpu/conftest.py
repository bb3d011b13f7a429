"""Real engines in real Docker on this machine's first NVIDIA GPU; docs/testing.md says how to run them."""

import json
import shutil
import time
from contextlib import ExitStack

import pytest

from tests.gpu import card
from tests.gpu.load import KEY, Server
from tests.rig.need import Unavailable, unavailable
from tests.rig.ports import unused_port


@pytest.fixture(autouse=True)
def gpu(engine, xdg_home, monkeypatch):
    try:
        card.query("name")
    except Unavailable as error:
        unavailable(f"there is no NVIDIA GPU: {error}")
    monkeypatch.setenv("QWENSTACK_API_KEY", KEY)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")  # or an engine would fetch the real weights in place of their shape
    yield
    shutil.rmtree(xdg_home / "cache" / "huggingface", ignore_errors=True)  # a backup would not keep them sparse


@pytest.fixture
def or_skip():
    def obtain(function, *arguments):
        try:
            return function(*arguments)
        except Unavailable as error:
            unavailable(str(error))

    return obtain


@pytest.fixture
def cut_card_to(or_skip):
    with ExitStack() as held:
        yield lambda gib: or_skip(held.enter_context, card.card_of(gib))


@pytest.fixture
def figures(request):
    """Records what a test measured. `-rP` shows it."""
    return lambda **values: print(json.dumps({"test": request.node.name, **values}), flush=True)


class Stacks:
    """The command line for one stack, which has a name and a port of its own and so leaves the user's alone."""

    def __init__(self, run, engine, name):
        self.run, self.engine, self.name, self.port = run, engine, name, unused_port()
        self.seconds, self.said = 0.0, ""

    def fit(self, recipe, *settings):
        done = self.run("fit", recipe, "--json", *(f"--set={setting}" for setting in settings))
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def up(self, recipe, *settings, flags=()):
        options = [f"--set={setting}" for setting in (*settings, f"port={self.port}")]
        began = time.monotonic()
        done = self.run("up", recipe, "--name", self.name, *options, "--", *flags, timeout=3000)
        self.seconds, self.said = round(time.monotonic() - began, 1), done.stderr
        assert done.returncode == 0, done.stderr
        model = next(line.split()[1] for line in done.stdout.splitlines() if line.startswith("model:"))
        return Server(f"http://127.0.0.1:{self.port}", model)

    def container(self):
        labels = [f"com.docker.compose.project=qwenstack-{self.name}", "io.qwenstack.role=engine"]
        (found,) = self.engine.containers.list(all=True, filters={"label": labels})
        return found

    def log(self):
        return self.container().logs().decode(errors="replace")

    def down(self):
        done = self.run("down", self.name)
        assert done.returncode == 0, done.stderr


@pytest.fixture
def stack(run, engine, cut_card_to, stack_name):
    """It asks for `cut_card_to`, so that the stack is removed before the card is whole again."""
    return Stacks(run, engine, stack_name)
