"""What Docker is asked to label. Whether SELinux then grants access needs a host that enforces it."""

import pytest

from qwenstack.compose.render import render
from qwenstack.host.selinux import selinux_findings
from qwenstack.loading import load_recipe
from tests.compose.config import compose_config

ENFORCING = {"SecurityOptions": ["name=seccomp,profile=builtin", "name=selinux"]}


def service(*settings):
    return compose_config(render(load_recipe("gb10-fp8", list(settings))))["services"]["engine"]


def test_caches_are_always_labelled_and_a_users_files_only_when_asked():
    *caches, template, _key = service("chat_template=/mine.jinja")["volumes"]
    assert {cache["bind"]["selinux"] for cache in caches} == {"z"}
    assert template["source"] == "/mine.jinja" and "selinux" not in template.get("bind", {})


def test_the_engine_can_be_exempted():
    assert service("container.selinux=disable")["security_opt"] == ["label=disable"]
    assert "security_opt" not in service()


def test_the_label_of_a_model_file_reaches_docker(demo):
    demo.started("container.selinux=relabel")
    (model,) = [mount for mount in demo.containers()[0].attrs["Mounts"] if mount["Destination"].startswith("/models/")]
    assert set(model["Mode"].split(",")) == {"ro", "z"}


@pytest.mark.parametrize(
    ("settings", "info", "warns"),
    [
        (["model=/m.gguf"], ENFORCING, True),
        (["model=/m.gguf", "container.selinux=relabel"], ENFORCING, False),
        (["model=/m.gguf"], {"SecurityOptions": None}, False),
        ([], ENFORCING, False),
    ],
)
def test_unlabelled_files_are_warned_of(settings, info, warns):
    assert bool(selinux_findings(load_recipe("cpu-demo", settings), info)) == warns
