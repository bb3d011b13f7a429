"""Renders chat templates. They come with downloaded models, so they run in a process with limits."""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from qwenstack.errors import QwenstackError

PROCESSOR_SECONDS = 3
_WALL_SECONDS = 30


@dataclass(frozen=True)
class Rendered:
    prompt: str = ""
    error: str = ""
    """What the template raised."""


def render(jobs: Sequence[tuple[str, dict[str, Any]]]) -> list[Rendered]:
    """Each job is a template and its variables. Raises for a template that does not parse or goes past a limit."""
    templates = list(dict.fromkeys(template for template, _ in jobs))
    task = {"templates": templates, "jobs": [(templates.index(template), values) for template, values in jobs]}
    return list(_run(json.dumps(task)))


@lru_cache(maxsize=16)  # `up` asks the same before and after a download
def _run(task: str) -> list[Rendered]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("sandboxed.py")), str(PROCESSOR_SECONDS)]
    try:
        done = subprocess.run(command, input=task.encode(), capture_output=True, timeout=_WALL_SECONDS)
    except subprocess.TimeoutExpired:
        raise _failed(f"it did not end within {_WALL_SECONDS} s") from None
    if done.returncode < 0:
        raise _failed(f"it takes more than the limit of {PROCESSOR_SECONDS} s")
    if done.returncode:
        raise _failed(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    return [Rendered(**result) for result in json.loads(done.stdout)]


def _failed(reason: str) -> QwenstackError:
    return QwenstackError(
        "The chat template cannot be rendered here, so it was not tried with agents' requests.",
        "If the engine fails on it too, name another: --set chat_template=FILE",
        evidence=reason[:200],
        code="template-not-rendered",
    )
