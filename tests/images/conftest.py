"""Stand-in bases, a stand-in source tree and a local repository in place of GitHub's."""

import re
import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path

import pytest
from docker.errors import APIError

from qwenstack.facts.targets import targets
from tests.images.local_git import commit_all, git
from tests.rig.need import program
from tests.rig.tools import call

STANDIN = Path(__file__).with_name("standin")


@pytest.fixture(scope="session")
def bases(base_image):
    """Kept between runs, like the rig's own images."""
    tags = {stage: f"qwenstack-rig/standin:{stage}" for stage in ("runtime", "devel", "vllm")}
    for stage, tag in tags.items():
        options = [f"--build-arg=BASE={base_image}", f"--target={stage}", f"--tag={tag}"]
        call("docker", "buildx", "build", "--load", *options, STANDIN / "bases")
    return tags


@pytest.fixture
def on_bases(bases):
    return ["--base-image", bases["devel"], "--runtime-image", bases["runtime"]]


@pytest.fixture
def source(tmp_path):
    return Path(shutil.copytree(STANDIN / "source", tmp_path / "my ${source}"))


@pytest.fixture
def origin(source, monkeypatch):
    """A repository with the branch `work`, which git uses for every target's URL."""
    program("git")
    git(source, "init", "--initial-branch=work")
    git(source, "config", "uploadpack.allowFilter", "true")
    commit_all(source)
    urls = {target.repository.url for target in targets().values() if target.repository}
    monkeypatch.setenv("GIT_CONFIG_COUNT", str(len(urls)))
    for index, url in enumerate(urls):
        monkeypatch.setenv(f"GIT_CONFIG_KEY_{index}", f"url.{source.as_uri()}.insteadOf")
        monkeypatch.setenv(f"GIT_CONFIG_VALUE_{index}", url)
    return source


@pytest.fixture
def tag(engine):
    name = f"qwenstack-test-{secrets.token_hex(4)}"
    started = time.time()
    yield f"{name}:image"
    for image in engine.images.list(name):
        for own in (each for each in image.tags if each.startswith(name)):
            with suppress(APIError):
                engine.images.remove(own, force=True)
    # Images that lost the tag to a later build.
    for event in engine.events(since=int(started), until=f"{time.time():.3f}", filters={"event": "tag"}, decode=True):
        if event["Actor"]["Attributes"].get("name", "").startswith(name):
            with suppress(APIError):
                if not engine.images.get(event["Actor"]["ID"]).tags:
                    engine.images.remove(event["Actor"]["ID"])


@pytest.fixture
def build(run, on_bases, tag):
    def build(*arguments, exit_code=0):
        done = run("build", *on_bases, "--tag", tag, *arguments)
        assert done.returncode == exit_code, done.stderr
        return done

    return build


@pytest.fixture
def look(engine, tag):
    """The CMake arguments that the image was built with, and its files."""

    def look():
        script = "/app/llama-server; echo; ls /app /opt/cuda /usr/local/cuda; command -v g++; true"
        record, files = (
            engine.containers.run(tag, ["-c", script], entrypoint="sh", remove=True).decode().split("\n\n", 1)
        )
        return dict(line.split("=", 1) for line in record.splitlines()), set(re.findall(r"(?m)^.*[^:\n]$", files))

    return look
