"""Runs the outside programs that set the rig up."""

import os
import subprocess
from pathlib import Path

from tests.rig.need import Unavailable

# The user's own environment, not that of whichever test first needs the rig.
_ENVIRONMENT = dict(os.environ)


def call(*argv: str | Path, timeout: float = 580) -> str:
    try:
        done = subprocess.run(
            argv, capture_output=True, text=True, timeout=timeout, env=_ENVIRONMENT, stdin=subprocess.DEVNULL
        )
    except FileNotFoundError:
        raise Unavailable(f"{argv[0]} is not installed") from None
    except subprocess.TimeoutExpired:
        raise Unavailable(f"`{argv[0]} {argv[1]}` did not end within {timeout:.0f} s") from None
    if done.returncode:
        raise Unavailable(f"`{argv[0]} {argv[1]}` failed: {(done.stderr or done.stdout).strip()[-600:]}")
    return done.stdout
