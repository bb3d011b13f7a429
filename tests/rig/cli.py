"""The command line, as a user's shell runs it."""

import os
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

QWENSTACK = (sys.executable, "-m", "qwenstack")


def run(
    *arguments: object, env: Mapping[str, str] | None = None, timeout: float = 300, **options: Any
) -> subprocess.CompletedProcess[str]:
    """`env` adds to the environment. Other options (`input`, `cwd`, `check`...) go to subprocess.run."""
    if options.get("input") is None:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run(
        [*QWENSTACK, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
        **options,
    )
