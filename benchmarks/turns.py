"""Times long commands in turns, so that a machine whose speed drifts slows them all alike.

One runs while the others are frozen, and each is charged for its own turns, idle cores included.
"""

import resource
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Job:
    script: str
    folder: Path
    environment: dict[str, str]
    log: Path
    turn_seconds: float
    seconds: float = 0
    cpu_seconds: float = 0
    _process: subprocess.Popen[bytes] | None = None

    def take_turn(self) -> bool:
        """Whether there is work left. Ends the benchmark if the script fails."""
        began = time.monotonic()
        self.signal("CONT")
        self._process = self._process or self._start()
        used = _cpu_seconds_of_finished_children()
        try:
            self._process.wait(self.turn_seconds)
        except subprocess.TimeoutExpired:
            for _ in range(3):  # again for processes that were born meanwhile
                self.signal("STOP")
        else:
            self.cpu_seconds = _cpu_seconds_of_finished_children() - used
        self.seconds += time.monotonic() - began
        if self._process.returncode:
            raise SystemExit(self.log.read_text()[-4000:])
        return self._process.returncode is None

    def signal(self, name: str) -> None:
        """By session, since Ninja gives each compiler a process group of its own."""
        if self._process and self._process.returncode is None:
            subprocess.run(["pkill", f"-{name}", "--session", str(self._process.pid)])

    def _start(self) -> subprocess.Popen[bytes]:
        with self.log.open("w") as log:
            return subprocess.Popen(
                ["sh", "-c", self.script],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )


def take_turns(jobs: list[Job]) -> None:
    try:
        while jobs:
            jobs = [job for job in jobs if job.take_turn()]
    finally:
        for job in jobs:
            job.signal("KILL")


def _cpu_seconds_of_finished_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
