"""The add-ons as data."""

import json
import re
import subprocess

import pytest

from qwenstack.compose.addons import addon_parts, addon_ports
from qwenstack.compose.render import compose_data, render
from qwenstack.errors import InputError
from qwenstack.loading import load_recipe

ALL = "addons=webui,monitoring,proxy"


@pytest.mark.parametrize("name", ["gb10-fp8", "desktop-16gb"])
def test_only_the_proxy_leaves_loopback_and_the_key_stays_out_of_files(engine, monkeypatch, name):
    monkeypatch.setenv("QWENSTACK_API_KEY", "planted-key")
    text = render(load_recipe(name, [ALL, "bind=0.0.0.0", "port=7000", "served_names=a$b"]))
    command = ["docker", "compose", "-f", "-", "config", "--format", "json"]
    done = subprocess.run(command, input=text, text=True, capture_output=True, check=True)
    parsed = json.loads(done.stdout)

    assert "not set" not in done.stderr
    assert "planted-key" not in text + json.dumps(parsed["configs"])
    ports = {
        name: [f"{port['host_ip']}:{port['published']}" for port in service.get("ports", [])]
        for name, service in parsed["services"].items()
    }
    assert ports == {
        "engine": [],
        "key": [],
        "proxy": ["0.0.0.0:7000"],
        "webui": ["127.0.0.1:3000"],
        "grafana": ["127.0.0.1:3001"],
        "prometheus": ["127.0.0.1:9090"],
    }
    waiting = {name for name, service in parsed["services"].items() if "engine" in service.get("depends_on", ())}
    assert waiting == {"webui", "grafana", "prometheus"}


def test_every_image_is_pinned_and_can_be_replaced():
    services = compose_data(load_recipe("gb10-fp8", [ALL]))["services"]
    assert all(re.search(r":v?\d+\.\d+\.\d+", service["image"]) for service in services.values())
    mirrored = load_recipe("cpu-demo", [ALL, "addon_images.grafana=mirror/grafana:1"])
    assert compose_data(mirrored)["services"]["grafana"]["image"] == "mirror/grafana:1"


def test_a_changed_config_changes_the_service():
    """Compose replaces a container only for a change in the service itself."""
    recipe = load_recipe("cpu-demo", [ALL])
    assert addon_parts(recipe, 1)[0]["services"] != addon_parts(recipe, 2)[0]["services"]


def test_ports_follow_their_variables(monkeypatch):
    monkeypatch.setenv("QWENSTACK_GRAFANA_PORT", "4000")
    assert addon_ports(load_recipe("cpu-demo", ["addons=monitoring,proxy"])) == {
        "prometheus": "9090",
        "grafana": "4000",
    }


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [("gb10-pair", [ALL], "cluster"), ("cpu-demo", [ALL, "addon_images.graphana=x"], "graphana")],
)
def test_refusals(name, settings, cause):
    recipe = load_recipe(name, settings)
    with pytest.raises(InputError, match=cause):
        addon_parts(recipe, 8000)
