"""Real coding agents, from their makers' packages, and a way to run them with no route but to one stack."""

import json
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from tests.rig.cache import CACHE, making
from tests.rig.need import Unavailable
from tests.rig.tools import call

# The requirement, and the program's place in its environment.
_FROM_PYPI = {
    "claude-code": ("claude-agent-sdk==0.2.205", "lib/*/site-packages/claude_agent_sdk/_bundled/claude"),
    "codex": ("openai-codex-cli-bin==0.173.0", "lib/*/site-packages/codex_cli_bin/bin/codex"),
    "aider": ("aider-chat==0.86.2", "bin/aider"),
}
_FROM_NPM = {"opencode": ("opencode-ai", "opencode"), "qwen-code": ("@qwen-code/qwen-code", "qwen")}
_INSIDE = """ip link set lo up
socat TCP-LISTEN:"$0",bind=127.0.0.1,fork,reuseaddr UNIX-CONNECT:"$1" >/dev/null 2>&1 &
shift; "$@"; code=$?; kill $!; exit $code"""


def client_program(name: str) -> Path:
    folder = CACHE / "clients" / name
    with making(f"client-{name}"):
        if name in _FROM_PYPI:
            requirement, place = _FROM_PYPI[name]
            if not any(folder.glob(place)):
                call("uv", "venv", "--quiet", "--clear", "--python", "3.11", folder)
                call("uv", "pip", "install", "--quiet", "--python", folder, requirement)
            return next(folder.glob(place))
        package, program = _FROM_NPM[name]
        if not (path := folder / "node_modules/.bin" / program).exists():
            call("npm", "install", "--fetch-retries", "0", "--prefix", folder, package)
        return path


class Cell:
    """A network namespace with nothing but a loopback, on which the stack's port is relayed through a socket file."""

    def __init__(self, port: int, folder: Path) -> None:
        self.port, self.socket, self.sent = port, folder / "stack.sock", folder / "sent"

    def run(self, command: Sequence[object], env: Mapping[str, str], cwd: Path) -> subprocess.CompletedProcess[str]:
        """`env` is the whole environment."""
        unshare = [shutil.which("unshare"), "--map-root-user", "--net", "sh", "-c", _INSIDE, self.port, self.socket]
        argv = [*map(str, [*unshare, *command])]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 300}
        return subprocess.run(argv, env=env, cwd=cwd, **options)

    def requests(self) -> list[tuple[str, dict]]:
        """The head and the body of each POST."""
        sent = self.sent.read_text()
        heads = re.finditer(r"POST /\S+ HTTP/1.1\n.*?\n\n", sent, re.DOTALL)
        return [(head[0], json.JSONDecoder().raw_decode(sent, head.end())[0]) for head in heads]


@contextmanager
def cell(port: int) -> Iterator[Cell]:
    if missing := [name for name in ("unshare", "ip", "socat") if not shutil.which(name)]:
        raise Unavailable(f"{missing[0]} is not installed")
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        made = Cell(port, Path(folder))
        with subprocess.Popen(
            ["socat", "-r", made.sent, f"UNIX-LISTEN:{made.socket},fork", f"TCP:127.0.0.1:{port}"]
        ) as relay:
            while not made.socket.exists() and relay.poll() is None:
                time.sleep(0.02)
            try:
                yield made
            finally:
                relay.terminate()
