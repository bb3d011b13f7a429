"""Docker as a snap, imitated: the real client behind a program that confines it as Snap does."""

import json
import os
import shutil
import sys
import uuid

import pytest

from qwenstack.errors import QwenstackError
from qwenstack.runtime.buildx import bake
from qwenstack.runtime.snap import readable_by_docker

CONFINED = r"""#!{python}
import os, re, stat, subprocess, sys

home, arguments = os.environ["HOME"], sys.argv[1:]
given = sys.stdin.read() if "--file=-" in arguments else None
paths = [word for word in arguments if word.startswith("/")] + re.findall(r'"(/[^"]+)"', given or "")
if given and stat.S_ISREG(os.fstat(0).st_mode):
    sys.exit("read /dev/stdin: permission denied")
for path in paths:
    if not path.startswith(home + "/") or path.startswith(home + "/."):
        sys.exit("open " + path + ": permission denied")
os.environ["HOME"] = home + "/snap/docker/1"
sys.exit(subprocess.run([{docker!r}, *arguments], input=given, text=True).returncode)
"""


@pytest.fixture
def snap_home(engine, tmp_path, monkeypatch):
    programs, home = tmp_path / "bin", tmp_path / "me"
    programs.mkdir()
    home.mkdir()
    (programs / "snap").write_text(CONFINED.format(python=sys.executable, docker=shutil.which("docker")))
    (programs / "snap").chmod(0o755)
    (programs / "docker").symlink_to("snap")
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("XDG_STATE_HOME", str(home / ".local/state"))
    return home


def test_a_stack_starts_from_hidden_state_with_a_file_in_the_home_folder(demo, snap_home):
    (snap_home / "notes").write_text("mine")
    demo.started("container.mounts=[{source: ~/notes, target: /notes}]")
    assert demo.containers()[0].exec_run(["cat", "/notes"]).output == b"mine"
    assert not list((snap_home / "snap/docker/common").iterdir())
    unit = demo.run("service", "install", demo.name, "--system", "--print")
    assert "Wants=snap.docker.dockerd.service" in unit.stdout and "docker.service" not in unit.stdout, unit.stderr


def test_an_image_builds_from_hidden_folders(engine, snap_home):
    source, files, tag = snap_home / ".cache/src", snap_home / ".local/images", f"qwenstack-test-{uuid.uuid4().hex[:8]}"
    source.mkdir(parents=True)
    files.mkdir(parents=True)
    (source / "main.c").write_text("")
    (files / "Dockerfile").write_text("FROM scratch\nCOPY main.c /\n")
    target = {"context": str(source), "dockerfile": str(files / "Dockerfile"), "tags": [tag]}
    said = []
    assert bake(json.dumps({"target": {"default": target}}), said.append), "".join(said)
    engine.images.remove(tag)
    assert not list((snap_home / "snap/docker/common").iterdir())


def test_a_copy_that_fails_is_explained(snap_home, tmp_path):
    (snap_home / "snap").write_text("not a folder")
    with pytest.raises(QwenstackError, match="Docker is a snap"), readable_by_docker(tmp_path / "bin"):
        pass
