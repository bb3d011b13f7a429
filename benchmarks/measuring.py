"""Times one run of a command."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from typing import Any, NamedTuple


class Sample(NamedTuple):
    seconds: float
    peak_mb: float
    output: str


def measure(argv: Sequence[object], **options: Any) -> Sample:
    """Ends the benchmark if the command fails, since a failure can be quick."""
    with tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        process = subprocess.Popen(list(map(str, argv)), stdout=output, stderr=output, **options)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    if process.returncode:
        sys.exit(f"{' '.join(map(str, argv))} failed:\n{text}")
    return Sample(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024), text)
