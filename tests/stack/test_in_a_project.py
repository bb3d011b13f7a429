"""Stacks that another Compose project owns, and stacks with the user's own Compose settings, on real Docker."""

import json
import subprocess

import pytest

from qwenstack.runtime.daemon import current_key
from qwenstack.state.stacks import stack_folder
from tests.stack.boot.test_service import run_as_systemd_would


def idle(image, **more):
    return {"image": image, "command": ["sleep", "600"], "stop_signal": "SIGKILL", **more}


def compose(folder, *arguments):
    done = subprocess.run(["docker", "compose", *arguments], cwd=folder, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return done.stdout


def members(engine, project):
    """Each service's state, and what changes when it is replaced or restarted."""
    found = engine.containers.list(all=True, filters={"label": f"com.docker.compose.project={project}"})
    return {c.labels["com.docker.compose.service"]: (c.status, c.id, c.attrs["State"]["StartedAt"]) for c in found}


def test_a_project_includes_two_stacks_and_each_command_keeps_to_one(demo, run, engine, base_image, tmp_path):
    project, other = f"qwenstack-{demo.name}-shop", f"{demo.name}-b"
    run(
        "render",
        *demo.arguments("publish=false", "require_api_key=false", f"served_names={other}"),
        "--name",
        other,
        "-o",
        tmp_path / "b.yml",
        check=True,
    )
    run("render", *demo.arguments(), "-o", tmp_path / "a.yml", check=True)
    parent = {"name": project, "include": ["a.yml", "b.yml"], "services": {"web": idle(base_image)}}
    (tmp_path / "compose.yml").write_text(json.dumps(parent))
    compose(tmp_path, "up", "-d")
    before = members(engine, project)
    assert set(before) == {"web", "engine", demo.name, f"{demo.name}-key"}

    assert demo.url in demo.started().stdout
    changed = demo.up("context=512")
    assert (changed.returncode, f"docker compose up -d {demo.name}" in changed.stderr) == (1, True)
    rerun = {f"{demo.name}-key": None}  # it keeps the key that it has made
    assert members(engine, project) | rerun == before | rerun

    unit = run("service", "install", demo.name, "--print", check=True).stdout
    assert run_as_systemd_would(unit, "ExecStop").returncode == 0
    assert members(engine, project)[demo.name][0] == "exited"
    assert run_as_systemd_would(unit, "ExecStart").returncode == 0
    assert [each.id for each in demo.containers() if each.status == "running"] == [before[demo.name][1]]

    url = json.loads(run("up", other, "--json", check=True).stdout)["url"]
    assert other in compose(tmp_path, "exec", "-T", demo.name, "curl", "-fsS", "--noproxy", "*", f"{url}/v1/models")
    assert f"project {project} stays" in run("down", demo.name, check=True).stderr
    assert members(engine, project) == {service: before[service] for service in ("web", "engine")}
    assert [network.name for network in engine.networks.list(names=[f"qwenstack-{demo.name}"])] == [
        f"{project}_default"
    ]


def test_an_unpublished_stack_with_labels_a_network_and_an_override(demo, run, engine, base_image, tmp_path):
    project, edge = f"qwenstack-{demo.name}", f"{demo.name}-edge"
    (tmp_path / "note").touch()
    extra = {"services": {"llm": {"volumes": ["./note:/note:ro"]}, "proxy": idle(base_image)}}
    (override := tmp_path / "extra.yml").write_text(json.dumps(extra))
    settings = ["service=llm", "publish=false", f"networks={edge}", "labels.a.b=$c", f"compose_override={override}"]
    missing = demo.up(*settings)
    assert (missing.returncode, f"docker network create {edge}" in missing.stderr) == (2, True)
    network = engine.networks.create(edge, labels={"com.docker.compose.project": f"{project}-edge"})

    assert f"http://{demo.name}:8080/v1 (no port is published" in demo.started(*settings).stdout
    before = members(engine, project)
    attrs = engine.containers.get(before["llm"][1]).attrs
    assert (attrs["Config"]["Labels"]["a.b"], attrs["HostConfig"]["PortBindings"] or None) == ("$c", None)
    assert set(attrs["NetworkSettings"]["Networks"]) == {f"{project}_default", edge}
    assert str(tmp_path / "note") in [mount["Source"] for mount in attrs["Mounts"]]
    assert (demo.status()["state"], before["proxy"][0]) == ("ready", "running")

    def plan():
        return run("up", demo.name, "--dry-run")

    override.write_text(json.dumps(extra) + "\n# only a comment")
    assert "already runs" in plan().stdout
    override.write_text(json.dumps(extra).replace("600", "700"))
    assert f"proxy: Compose settings have changed, in {override}" in plan().stdout
    override.write_text("services: {llm: {cpus: [}}")
    for broken in (plan(), run("up", demo.name)):
        assert (broken.returncode, f"Compose cannot merge {override}" in broken.stderr) == (1, True)
    assert members(engine, project) == before
    run("down", demo.name, check=True)
    assert (members(engine, project), engine.networks.list(names=[demo.name])) == ({}, [network])


@pytest.mark.optin
def test_every_command_reaches_an_unpublished_stack(demo, run):
    demo.started("publish=false", "require_api_key=true")
    assert "paris" in run("chat", demo.name, input="What is the capital of France?\n", check=True).stdout.lower()
    checked = json.loads(run("check", demo.name, "--only", "chat", "--json").stdout)
    assert "pass" in {check["status"] for check in checked["checks"]}
    short = ["--prompt=64", "--generate=8", "--depth=0", "--concurrency=1", "--repeats=1"]
    run("bench", demo.name, *short, check=True)
    assert "worker" not in run("restart", demo.name, check=True).stdout


@pytest.mark.optin
def test_a_stack_is_renamed_and_overridden_in_place(demo, run, engine):
    project = f"qwenstack-{demo.name}"
    demo.started()
    override = stack_folder(current_key(), demo.name) / "compose.override.yml"
    override.write_text("services: {engine: {labels: {mine: kept}}}\n")
    run("up", demo.name, check=True)
    assert [each.labels["mine"] for each in demo.containers()] == ["kept"]
    override.unlink()
    run("up", demo.name, "--set", "service=llm", check=True)
    assert (list(members(engine, project)), demo.status()["url"]) == (["llm"], demo.url)


def test_an_override_of_the_engines_image_needs_no_other_image(demo, llama_image, tmp_path):
    (override := tmp_path / "extra.yml").write_text(json.dumps({"services": {"engine": {"image": llama_image}}}))
    demo.started("image=127.0.0.1:1/absent:server-b9222", f"compose_override={override}")
    assert {container.attrs["Config"]["Image"] for container in demo.containers()} == {llama_image}
