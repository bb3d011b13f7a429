"""gb10-pair, cut down to two CPUs, for a user who sits at the first of two machines."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tests.rig.cli import QWENSTACK
from tests.rig.machines import LINK, RigMachine, two_machines
from tests.rig.need import Unavailable, unavailable

NAME = "duo"
_RECIPE = {
    "extends": "gb10-pair",
    "model_context": 8192,
    "served_names": ["small"],
    "context": 2048,
    "parallel": 4,
    "batch_size": 2048,
    "memory_share": 0.1,
    "kv_cache_type": None,
    "cluster": {"addresses": LINK, "interface": "link0", "firewalled": True},
    "flags": {
        "enforce-eager": True,
        "kv-cache-memory-bytes": "256M",
        "reasoning-parser": None,
        "attention-backend": None,
    },
    "env": {"VLLM_CPU_OMP_THREADS_BIND": "nobind", "OMP_NUM_THREADS": 1},
    "container": {"gpus": "none", "devices": [], "ulimits": {"memlock": None}, "memory": None},
}


@dataclass(frozen=True)
class Pair:
    first: RigMachine
    second: RigMachine
    recipe: Path
    env: dict[str, str] = field(default_factory=dict)

    def argv(self, *arguments: object) -> list[str]:
        return self.first.argv(*QWENSTACK, *arguments, env=self.env)

    def run(self, *arguments: object, code: int = 0) -> subprocess.CompletedProcess[str]:
        """qwenstack, which must end with this exit code."""
        done = self.first.run(*QWENSTACK, *arguments, env=self.env)
        assert (done.returncode, "/qwenstack/cli/" in done.stderr) == (code, False), done.stdout + done.stderr
        return done

    def up(self, *options: object, code: int = 0) -> subprocess.CompletedProcess[str]:
        return self.run("up", self.recipe, *options, code=code)

    def status(self, code: int = 0) -> dict:
        [stack] = json.loads(self.run("status", "--json", code=code).stdout)["stacks"]
        return stack

    def running(self) -> list[list[str]]:
        return [self.first.running(), self.second.running()]


@contextmanager
def pair_of(image: str, folder: Path, **changes: object) -> Iterator[Pair]:
    recipe = folder / f"{NAME}.yml"
    recipe.write_text(json.dumps(_RECIPE | {"image": image} | changes))
    try:
        with two_machines(image) as machines:
            yield Pair(*machines, recipe)
    except Unavailable as error:
        unavailable(str(error))
