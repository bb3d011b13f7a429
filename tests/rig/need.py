"""What a test does when something outside the project is missing."""

import os
import shutil
from typing import NoReturn

import pytest


class Unavailable(Exception):
    """A part of the rig cannot be had on this machine."""


def in_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")


def unavailable(reason: str) -> NoReturn:
    """Skip the test. Under CI, conftest.py turns that into a failure."""
    __tracebackhide__ = True
    pytest.skip(reason)


def program(name: str) -> str:
    """The path of an outside program, or a skip."""
    __tracebackhide__ = True
    return shutil.which(name) or unavailable(f"{name} is not installed")
