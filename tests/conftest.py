"""Fixtures and rules for the whole suite; docs/testing.md describes them."""

import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.rig import cli, daemon, images, model
from tests.rig.home import move_home
from tests.rig.need import Unavailable, in_ci, unavailable
from tests.rig.ports import unused_port

_SHARED = Path(__file__).resolve().parents[2] / "shared"
_NO_SHARED_FILE = "an optional file outside the repository is absent"

# A shell starts background jobs with Ctrl-C ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("repeatable")


@pytest.hookimpl(tryfirst=True)  # before `-m` reads the marks
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "engine" in item.fixturenames:
            item.add_marker("docker")
    for mark in ("optin", "gpu"):
        if mark not in config.option.markexpr:
            config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(mark)])
            items[:] = [item for item in items if not item.get_closest_marker(mark)]


def _no_skips_in_ci(report):
    if in_ci() and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if _NO_SHARED_FILE not in reason:
            report.outcome, report.longrepr = "failed", f"A skip is a failure in CI. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _no_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skips_in_ci((yield))


def _or_skip(obtain):
    try:
        return obtain()
    except Unavailable as error:
        unavailable(str(error))


@pytest.fixture(scope="session", autouse=True)
def _session_home(tmp_path_factory):
    """For fixtures that live longer than one test."""
    with pytest.MonkeyPatch.context() as patch:
        move_home(patch, tmp_path_factory.mktemp("home"))
        yield


@pytest.fixture(autouse=True)
def xdg_home(tmp_path_factory, monkeypatch):
    """The folder that holds this test's `state`, `cache` and `config`."""
    home = tmp_path_factory.mktemp("home")
    move_home(monkeypatch, home)
    return home


@pytest.fixture(scope="session")
def run():
    return cli.run


@pytest.fixture(scope="session")
def shared_file():
    def find(name: str) -> Path:
        if not (_SHARED / name).exists():
            pytest.skip(f"{_NO_SHARED_FILE}: ../shared/{name}")
        return _SHARED / name

    return find


@pytest.fixture
def free_port():
    return unused_port()


@pytest.fixture(scope="session")
def engine():
    client = _or_skip(daemon.connect)
    yield client
    client.close()


@pytest.fixture
def stack_name(engine):
    with daemon.unique_stack(engine) as name:
        yield name


@pytest.fixture(scope="session")
def base_image(engine):
    return _or_skip(images.base_image)


@pytest.fixture(scope="session")
def llama_image(engine):
    return _or_skip(images.llama_image)


@pytest.fixture(scope="session")
def small_model():
    return _or_skip(model.small_model)


@pytest.fixture
def demo_settings(llama_image, small_model):
    return [f"image={llama_image}", f"model={small_model}"]
