"""Fixtures for tests of downloads and pins."""

import subprocess

import pytest
from huggingface_hub import constants

from qwenstack.cli.main import main
from tests.hub.stand_in_hub import serving


def use_hub(monkeypatch, url):
    """In this process, where huggingface_hub has read its variables already, and in those that it starts."""
    monkeypatch.setenv("HF_ENDPOINT", url)
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", "/nonexistent")


@pytest.fixture
def hub(monkeypatch):
    with serving() as stand_in:
        use_hub(monkeypatch, stand_in.url)
        yield stand_in


@pytest.fixture
def cli(capsys):
    """Like `run`, but in this process, which saves loading the Hub's and Docker's clients for every command."""

    def call(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return subprocess.CompletedProcess(arguments, ended.value.code, *capsys.readouterr())

    return call
