"""`lock` and `upgrade`, against a registry and a Hub on loopback."""

import io
import json
import re
import subprocess
import tarfile
import time
import uuid
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
import requests
from docker import APIClient
from docker.errors import NotFound
from ruamel.yaml import YAML

from qwenstack.engines import engine_for
from qwenstack.errors import QwenstackError
from qwenstack.facts.targets import target_named
from qwenstack.loading import load_recipe
from qwenstack.preparing import locking
from qwenstack.preparing.pins import apply_pins, asked_by
from qwenstack.state.pins import Pin, lock_path, write_pins
from tests.hub.fixtures import cli, hub
from tests.hub.stand_in_hub import REPOSITORY
from tests.rig.need import program
from tests.rig.ports import unused_port

__all__ = ["cli", "hub"]

DIGEST = "sha256:" + "d" * 64


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    folder, address = tmp_path_factory.mktemp("registry"), f"127.0.0.1:{unused_port()}"
    config = {"version": "0.1", "storage": {"filesystem": {"rootdirectory": str(folder)}}, "http": {"addr": address}}
    (folder / "config.yml").write_text(json.dumps(config))
    command = [program("docker-registry"), "serve", folder / "config.yml"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        for _ in range(200):
            with suppress(requests.ConnectionError):
                requests.get(f"http://{address}/v2/", timeout=5)
                break
            time.sleep(0.1)
        yield address
        server.terminate()


@pytest.fixture
def make_image(engine):
    """Each call gives the name a new image of one empty file, and returns its id."""
    made = []

    def make(name, revision=""):
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            tar.addfile(tarfile.TarInfo(uuid.uuid4().hex))
        repository, _, tag = name.rpartition(":")
        label = [f"LABEL org.opencontainers.image.revision={revision}"] if revision else None
        engine.api.import_image_from_data(archive.getvalue(), repository, tag, label)
        made.append(engine.images.get(name).id)
        return made[-1]

    yield make
    for image in made:
        with suppress(NotFound):
            engine.images.remove(image, force=True)


@pytest.fixture
def local_name():
    return f"qwenstack-test-{uuid.uuid4().hex[:8]}:server-b9000"


@pytest.fixture
def recipe_file(tmp_path):
    def write(**fields):
        (tmp_path / "my recipe.yml").write_text(json.dumps({"extends": "cpu-demo", "model": "/m.gguf"} | fields))
        return tmp_path / "my recipe.yml"

    return write


def answer(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def service(done):
    return YAML(typ="safe").load(done.stdout)["services"]["engine"]


def test_only_upgrade_moves_the_pins(cli, hub, engine, registry, make_image, local_name, recipe_file):
    image = f"{registry}/{local_name}"

    def release(weights):
        make_image(image)
        events = engine.images.push(image, stream=True, decode=True)
        (digest,) = [event["aux"]["Digest"] for event in events if "aux" in event]
        engine.images.remove(image)
        return {"image": f"{image}@{digest}", "revision": hub.publish({"m-Q8_0.gguf": weights})}

    source, old = recipe_file(image=image, model=REPOSITORY, model_file="q8_0"), release(b"old")
    locked = answer(cli("lock", source, "--json"))
    assert (locked["lock"], locked["pins"]) == (f"{source}.lock", old | {"model_file": "m-Q8_0.gguf"})

    new = release(b"new")
    assert answer(cli("lock", source, "--json")) == locked | {"changed": False}
    rendered = service(cli("render", source))
    assert rendered["image"] == old["image"]
    assert any(word.endswith(f"/snapshots/{old['revision']}/m-Q8_0.gguf") for word in rendered["command"])
    assert Path(cli("pull", source).stdout.strip()).read_bytes() == b"old"
    engine.images.remove(engine.images.pull(rendered["image"]).id, force=True)

    hub.status, before = 503, lock_path(source).read_text()
    assert (cli("upgrade", source).returncode, lock_path(source).read_text()) == (1, before)
    hub.status = None
    assert cli("upgrade", source, "--only", "model").stdout == f"revision: {old['revision']} -> {new['revision']}\n"
    moved = answer(cli("upgrade", source, "--json"))["moved"]
    assert moved == [{"field": "image", "from": old["image"], "to": new["image"]}]
    assert service(cli("render", source))["image"] == new["image"]
    assert "Nothing has moved" in cli("upgrade", source).stderr


def test_lock_takes_what_is_here_over_what_is_newest(cli, hub, engine, registry, make_image, local_name, recipe_file):
    image = f"{registry}/{local_name}"
    source, commit = recipe_file(image=image, model=REPOSITORY), hub.publish({"m.gguf": b"old"})
    cli("pull", source)
    hub.publish({"m.gguf": b"new"})
    here = make_image(image)
    engine.images.push(image)
    make_image(image)
    engine.images.push(image)
    engine.images.get(here).tag(image)

    pins = answer(cli("lock", source, "--json"))["pins"]
    assert (engine.images.get(pins["image"]).id, "@" in pins["image"], pins["revision"]) == (here, True, commit)


def test_an_image_of_no_registry_is_pinned_by_id_and_keeps_its_version(cli, make_image, local_name, recipe_file):
    source, first = recipe_file(image=local_name), make_image(local_name)
    assert answer(cli("lock", source, "--json"))["pins"] == {"image": first}
    make_image(local_name)
    pinned = apply_pins(load_recipe(source), source, pytest.fail)
    assert (pinned.image, engine_for(pinned).dialect.version(pinned).label) == (first, "b9000")


@pytest.fixture
def containerd_store(monkeypatch):
    """As that store reports an image: with one hash as both its id and its digest, pushed or not."""
    inspect = APIClient.inspect_image

    def reported(client, image):
        found = inspect(client, image)
        name = (found["RepoDigests"] or [f"{image.rpartition(':')[0]}@{found['Id']}"])[0]
        return found | {"Id": name.partition("@")[2], "RepoDigests": [name]}

    monkeypatch.setattr(APIClient, "inspect_image", reported)


def test_with_the_containerd_store_the_registry_says_what_is_published(
    cli, engine, registry, make_image, local_name, recipe_file, containerd_store
):
    image = f"{registry}/{local_name}"
    source, never_pushed = recipe_file(image=image), make_image(image)
    assert answer(cli("lock", source, "--json"))["pins"] == {"image": never_pushed}

    (digest,) = [e["aux"]["Digest"] for e in engine.images.push(image, stream=True, decode=True) if "aux" in e]
    lock_path(source).unlink()
    assert answer(cli("lock", source, "--json"))["pins"] == {"image": f"{image}@{digest}"}

    rebuilt = make_image(image)
    assert answer(cli("upgrade", source, "--json"))["pins"] == {"image": rebuilt}


def test_with_the_containerd_store_and_no_registry_only_lock_goes_on(
    cli, make_image, local_name, recipe_file, containerd_store
):
    image = f"127.0.0.1:{unused_port()}/{local_name}"
    source, here = recipe_file(image=image), make_image(image)
    assert answer(cli("lock", source, "--json"))["pins"] == {"image": here}
    failed = cli("upgrade", source)
    assert failed.returncode == 1 and "is in its registry" in failed.stderr


def test_a_built_image_outlives_the_next_build(cli, engine, make_image, local_name, recipe_file):
    source = recipe_file(image=local_name, build="cpu")
    first = make_image(local_name, "a" * 40)
    pins = answer(cli("lock", source, "--json"))["pins"]
    second = make_image(local_name, "b" * 40)
    assert (engine.images.get(service(cli("render", source))["image"]).id, pins["build_ref"]) == (first, "a" * 40)
    pins = answer(cli("upgrade", source, "--json"))["pins"]
    assert (engine.images.get(pins["image"]).id, pins["build_ref"]) == (second, "b" * 40)


def test_a_source_branch_is_pinned_to_a_commit(cli, engine, local_name, recipe_file, tmp_path, monkeypatch):
    def git(*arguments):
        command = [program("git"), "-C", tmp_path, "-c", "user.name=t", "-c", "user.email=t@example.org", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def commit():
        git("commit", "--allow-empty", "-m", "change")
        return git("rev-parse", "HEAD")

    git("init", "-b", "work")
    target = target_named("cpu")
    target = replace(target, repository=replace(target.repository, url=str(tmp_path)))
    monkeypatch.setattr(locking, "target_named", lambda _: target)
    source, first = recipe_file(image=local_name, build="cpu", build_ref="work"), commit()

    assert answer(cli("lock", source, "--json"))["pins"] == {"image": f"{local_name}-{first[:12]}", "build_ref": first}
    second = commit()
    assert apply_pins(load_recipe(source), source, pytest.fail).build_ref == first
    assert answer(cli("upgrade", source, "--json"))["pins"]["build_ref"] == second


def test_a_built_in_recipe_s_lock_is_in_the_state_folder(cli, hub, xdg_home):
    commit = hub.publish({"model.safetensors": b"weights"})
    settings = [f"--set=model={REPOSITORY}", f"--set=image=vllm/vllm-openai:v0.20.0@{DIGEST}"]
    locked = answer(cli("lock", "GB10-FP8", "--json", *settings))
    assert locked["lock"] == str(xdg_home / "state/qwenstack/pins/gb10-fp8.lock")
    command = service(cli("render", "gb10-fp8", *settings))["command"]
    assert command[command.index("--revision") + 1] == commit


def test_a_pin_for_another_image_is_reported_and_left_out(cli, recipe_file):
    source = recipe_file(image="old:1", model=REPOSITORY, model_file="m.gguf")
    asked = {subject: asked_by(load_recipe(source), subject) for subject in ("image", "model")}
    pinned = {"image": {"image": f"old:1@{DIGEST}"}, "model": {"revision": "c" * 40}}
    write_pins(lock_path(source), {subject: Pin(asked=asked[subject], pinned=pinned[subject]) for subject in asked})
    recipe_file(image="new:2", model=REPOSITORY, model_file="m.gguf")

    rendered, relocked = cli("render", source), cli("lock", source)

    assert (service(rendered)["image"], "c" * 40 in rendered.stdout) == ("new:2", True)
    assert "made for image old:1, and the recipe now has new:2" in rendered.stderr
    assert (relocked.returncode, "--only image" in relocked.stderr) == (1, True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:20], "cannot be read"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "newer qwenstack"),
        (lambda text: text.replace('"image": "pinned"', '"bind": "0.0.0.0"'), "cannot be used"),
        (lambda text: text.replace('"image": "pinned"', '"image": "${X} y"'), "cannot be used"),
    ],
)
def test_a_damaged_lock_is_refused(recipe_file, change, cause):
    source = recipe_file()
    recipe, path = load_recipe(source), lock_path(source)
    write_pins(path, {"image": Pin(asked=asked_by(recipe, "image"), pinned={"image": "pinned"})})
    text = path.read_text()
    path.write_text(text, "utf-16", newline="\r\n")
    assert apply_pins(recipe, source, pytest.fail).image == "pinned"
    path.write_text(change(text))
    with pytest.raises(QwenstackError, match=cause):
        apply_pins(recipe, source, pytest.fail)


def test_upgrade_needs_a_lock(cli, recipe_file):
    refused = cli("upgrade", recipe_file())
    assert (refused.returncode, "qwenstack lock" in refused.stderr) == (2, True)


def test_encoders_and_a_borrowed_projector_are_pinned_and_moved(cli, hub, make_image, tmp_path):
    files = dict.fromkeys(["chat.gguf", "one.gguf", "other.gguf", "mmproj.gguf"], b"weights")
    first, image = hub.publish(files), f"pinned-{uuid.uuid4().hex[:8]}:1"
    first_id = make_image(image)
    recipe = {"extends": "cpu-demo", "image": image, "model": f"{REPOSITORY}:chat.gguf"}
    recipe |= {"projector": f"{REPOSITORY}:mmproj.gguf", "addons": ["embeddings", "rerank"]}
    recipe["addon_models"] = {"embeddings": f"{REPOSITORY}:one.gguf", "rerank": f"{REPOSITORY}:other.gguf"}
    recipe["addon_images"] = dict.fromkeys(recipe["addons"], image)
    (file := tmp_path / "mine.yml").write_text(json.dumps(recipe))

    def pinned(*more):
        services = YAML().load(cli("render", file, *more).stdout)["services"]
        commands = " ".join(word for service in services.values() for word in service.get("command", []))
        return re.findall(r"snapshots/(\w+)/", commands), services.get("rerank", {}).get("image")

    assert json.loads(cli("lock", file, "--json").stdout)["pins"]["rerank.revision"] == first
    second, second_id = hub.publish(files), make_image(image)
    assert pinned() == ([first] * 4, first_id)
    assert pinned("--set", "addons=proxy", "--with", "rerank") == ([first] * 3, first_id)
    assert pinned("--set", "addons=proxy") == ([first] * 2, None)
    assert "--only model" in cli("render", file, "--set", f"addon_models.rerank={REPOSITORY}:one.gguf").stderr
    cli("upgrade", file, "--only", "model")
    assert pinned() == ([second] * 4, first_id)
    cli("upgrade", file, "--only", "image")
    assert pinned() == ([second] * 4, second_id)
