"""A build that is stopped in any phase leaves the good image and lets the next build work."""

import os
import secrets
import signal
import subprocess
import time

import pytest

from tests.images.local_git import commit_all
from tests.rig.cli import QWENSTACK

SLOW = ["--cmake=-DCMAKE_PROJECT_INCLUDE=slow.cmake", "--cmake=-DCMAKE_C_FLAGS=-DSLOW_HELP"]


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["kill -9", "Ctrl-C"])
def test_a_build_stopped_in_each_phase(run, engine, origin, on_bases, tag, xdg_home, tmp_path, stop):
    build = ["build", "cpu", "--ref", "work", "--tag", tag, *on_bases]
    assert run(*build).returncode == 0
    good = engine.images.get(tag).id
    commit = commit_all(origin)
    built_now = {"label": f"org.opencontainers.image.revision={commit}"}
    unique = f"--cmake=-DRUN={secrets.token_hex(4)}"

    hook = tmp_path / "template/hooks/post-checkout"
    hook.parent.mkdir(parents=True)
    hook.write_text(f"#!/bin/sh\n[ -e '{tmp_path}/cloning' ] || {{ touch '{tmp_path}/cloning'; sleep 5; }}\n")
    hook.chmod(0o755)
    phases = [
        (tmp_path / "cloning").exists,
        lambda: any("slowly" in log.read_text() for log in xdg_home.glob("state/qwenstack/builds/*")),
        lambda: engine.api.containers(filters=built_now),
    ]

    try:
        for reached in phases:
            with subprocess.Popen(
                [*QWENSTACK, *build, *SLOW, unique],
                env=os.environ | {"GIT_TEMPLATE_DIR": str(hook.parents[1])},
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            ) as process:
                wait_for(reached, process)
                # A terminal signals the whole group; kill -9 leaves git and Buildx running.
                (os.kill if stop == signal.SIGKILL else os.killpg)(process.pid, stop)
                assert "Traceback" not in process.stderr.read()
            assert process.returncode != 0 and engine.images.get(tag).id == good

        done = run(*build, *SLOW, unique)
        assert done.returncode == 0, done.stderr
        assert [image.tags for image in engine.images.list(filters=built_now)] == [[tag]]
        assert not list(xdg_home.glob("cache/qwenstack/sources/*/.cloning-*"))
    finally:
        for container in engine.containers.list(all=True, ignore_removed=True, filters=built_now):
            container.remove(force=True)
