"""Labels, networks and SELinux options reach the recipe."""

import pytest

from qwenstack.compose.render import render
from qwenstack.loading import load_recipe
from tests.importing.helpers import imported, notes_of, recipe_of, reloaded

IMAGE = "ghcr.io/ggml-org/llama.cpp:server-b9265"
BEHIND_TRAEFIK = f"""
services:
  llm:
    image: {IMAGE}
    command: -m /m/a.gguf --port 9000
    volumes: ["/srv/m:/m:ro"]
    networks: [default, web, renamed, backend]
    labels:
      - traefik.http.routers.llm.rule=Host(`llm9000.example.com`)
      - traefik.http.services.llm.loadbalancer.server.port=9000
      - traefik.http.middlewares.a.basicauth.users=me:$$apr1$$H6uskkkW
      - owner=${{TEAM}}
      - version=1.10
      - count=3
networks:
  web: {{external: true}}
  renamed: {{name: edge}}
  backend:
"""


def test_a_service_behind_a_proxy_stays_behind_it(tmp_path):
    result = imported(BEHIND_TRAEFIK)
    recipe = reloaded(result.data, tmp_path)
    assert (recipe.networks, recipe.publish, recipe.container.selinux) == (["web", "edge"], False, None)
    assert recipe.labels == {
        "traefik.http.routers.llm.rule": "Host(`llm9000.example.com`)",
        "traefik.http.services.llm.loadbalancer.server.port": "8080",
        "version": "1.10",
        "count": "3",
    }
    notes = notes_of(result)
    assert all(words in notes for words in ("network backend", "basicauth.users, which may hold", "$TEAM"))
    assert "H6uskkkW" not in notes


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            "--network a --net b -l x=1 --label y",
            {"networks": ["a", "b"], "publish": False, "labels": {"x": "1", "y": ""}},
        ),
        ("--network a -p 81:8080", {"networks": ["a"]}),
        ("--network host", {}),
        ("--network container:vpn", {}),
    ],
)
def test_docker_run(options, expected):
    data = recipe_of(f"docker run {options} -v /srv/m:/m {IMAGE} -m /m/a.gguf")
    assert {key: data[key] for key in ("networks", "publish", "labels") if key in data} == expected


@pytest.mark.parametrize(
    ("options", "selinux"),
    [
        ("-v /srv/m:/m:ro,z", "relabel"),
        ("-v /srv/m:/m:Z", "relabel"),
        ("--mount type=bind,src=/srv/m,dst=/m,relabel=shared", "relabel"),
        ("-v /srv/m:/m:z --security-opt label=disable", "disable"),
        ("-v /srv/m:/m --security-opt=label:disable", "disable"),
        ("-v /srv/m:/m -v ~/.cache/huggingface:/root/.cache/huggingface:z --security-opt seccomp=unconfined", None),
    ],
)
def test_selinux(options, selinux):
    result = imported(f"podman run {options} {IMAGE} -m /m/a.gguf")
    assert result.data["container"].get("selinux") == selinux
    assert ("seccomp=unconfined" in notes_of(result)) == ("seccomp" in options)


def test_a_rendered_file_comes_back(tmp_path):
    settings = [
        "model=/m/a.gguf",
        "service=llm",
        "networks=edge",
        "publish=false",
        "labels.a.b=$c",
        "container.selinux=relabel",
    ]
    recipe = load_recipe("cpu-demo", settings)
    back = reloaded(recipe_of(render(recipe)), tmp_path)
    assert (back.service, back.networks, back.publish, back.labels) == ("llm", ["edge"], False, {"a.b": "$c"})
    assert back.container.selinux == "relabel"
