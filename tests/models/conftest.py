import pytest

from tests.models.stand_in_hub import serving


@pytest.fixture
def hub(monkeypatch):
    """A Hub on loopback, which commands started by the test use."""
    with serving() as stand_in:
        monkeypatch.setenv("HF_ENDPOINT", stand_in.url)
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        yield stand_in
