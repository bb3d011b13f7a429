"""What check, bench, tune and report print with --json: runs as they are stored, and so without secrets."""

from pathlib import Path

from qwenstack.cli.json_outputs import Output
from qwenstack.state.runs import Run


class StoredRun(Run):
    version: int


class FinishedRun(StoredRun):
    ok: bool


class TunedRun(StoredRun):
    file: Path | None


class RunList(Output):
    runs: list[StoredRun]
