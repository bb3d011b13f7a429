"""Runs programs on the Docker host, which may be this machine or one reached by ssh."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qwenstack.runtime.daemon import Daemon

NOT_FOUND = 127
TIMED_OUT = 124
# A daemon reached by plain TCP tells nothing of its users, so caches go to a system folder there.
_HOME_WITHOUT_A_SHELL = "/var/lib/qwenstack"


@dataclass(frozen=True)
class Machine:
    ssh: Sequence[str] | None = None

    def run(self, argv: Sequence[str], timeout: float = 10) -> subprocess.CompletedProcess[str]:
        """Never raises: a missing program exits with NOT_FOUND and a hung one with TIMED_OUT, as in a shell."""
        command = [*self.ssh, shlex.join(argv)] if self.ssh else list(argv)
        pipe = subprocess.PIPE
        try:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, text=True, errors="replace"
            )
        except OSError as error:
            return subprocess.CompletedProcess(command, NOT_FOUND, "", f"{command[0]}: {error.strerror}")
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            # Not waited for: nvidia-smi on a wedged driver cannot be killed.
            process.kill()
            return subprocess.CompletedProcess(command, TIMED_OUT, "", f"{argv[0]}: no answer in {timeout:g} s")
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def has(self, path: str) -> bool:
        return self.run(["test", "-e", path]).returncode == 0 if self.ssh else os.access(path, os.F_OK)

    def read(self, path: str) -> str:
        """Empty for a file that cannot be read."""
        try:
            return self.run(["cat", path]).stdout if self.ssh else Path(path).read_text(errors="replace")
        except OSError:
            return ""


def machine_of(daemon: "Daemon | None") -> Machine | None:
    """None for a daemon reached by plain TCP, whose host offers no shell."""
    if daemon is None or daemon.is_local:
        return Machine()
    return Machine(daemon.ssh) if daemon.ssh else None


def host_home(daemon: "Daemon") -> str:
    """The folder that `~` means on the Docker host."""
    if daemon.is_local:
        return str(Path.home())
    machine = machine_of(daemon)
    return (machine and machine.run(["printenv", "HOME"]).stdout.strip()) or _HOME_WITHOUT_A_SHELL
