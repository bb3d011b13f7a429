"""Units go into temporary folders, and stand-ins for systemctl and loginctl answer."""

import json
import os
import re
import shlex
import subprocess

import pytest

from qwenstack.errors import QwenstackError
from qwenstack.stack.boot import service, unit_files
from qwenstack.stack.boot.unit import unit_text
from qwenstack.stack.boot.unit_files import UnitFile
from tests.rig.need import program
from tests.stack.boot.test_unit import PLAN

KEY = "planted-key-5521"
STAND_INS = {
    "systemctl": '[ -z "$BUS_ERROR" ] || { echo "$BUS_ERROR" >&2; exit 1; }\nprintf "%s\\n" $STATE',
    "loginctl": 'echo "Linger=${LINGER:-yes}"',
}


@pytest.fixture(autouse=True)
def _systemd(tmp_path, monkeypatch):
    (tools := tmp_path / "tools").mkdir()
    for name, script in STAND_INS.items():
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
    (tmp_path / "system").mkdir()
    monkeypatch.setattr(unit_files, "SYSTEM_FOLDER", tmp_path / "system")
    monkeypatch.setattr(service, "_is_gone", lambda stack: False)


def installed(system=False):
    (unit := UnitFile("demo", system)).install(unit_text(PLAN))
    return unit


@pytest.mark.parametrize(("system", "wants"), [(False, "default.target.wants"), (True, "multi-user.target.wants")])
def test_install_twice_then_uninstall(system, wants):
    installed(system)
    path = installed(system).path
    assert (path.parent / wants / path.name).resolve() == path.resolve()
    assert [(each.stack, each.system, each.starts_at_boot) for each in service.status()] == [("demo", system, True)]
    assert service.uninstall() == path
    assert [entry.name for entry in path.parent.rglob("*")] == [wants]
    assert service.uninstall("demo") is None
    assert not service.status("demo")[0].starts_at_boot


@pytest.mark.parametrize("is_masked", [False, True])
def test_a_strangers_unit_is_untouched(is_masked):
    (path := UnitFile("demo", system=False).path).parent.mkdir(parents=True)
    path.symlink_to("/dev/null") if is_masked else path.write_text("[Unit]\n")
    for change in (installed, lambda: service.uninstall("demo")):
        with pytest.raises(QwenstackError, match="not written by qwenstack"):
            change()
    assert path.is_symlink() if is_masked else path.read_text() == "[Unit]\n"
    assert service.status() == []


@pytest.mark.parametrize(
    ("variable", "value", "code", "starts"),
    [
        ("LINGER", "no", "linger-off", False),
        ("BUS_ERROR", "Failed to connect to bus: No medium found", "no-session-bus", True),
        ("BUS_ERROR", "System has not been booted with systemd as init system", "no-systemd", False),
        ("STATE", "ActiveState=failed ExecMainStatus=203", "unit-exec", False),
        ("STATE", "ActiveState=failed ExecMainStatus=1", "unit-failed", False),
    ],
)
def test_status_names_what_is_in_the_way(variable, value, code, starts, monkeypatch):
    installed()
    monkeypatch.setenv(variable, value)
    (found,) = service.status()
    assert ([finding.code for finding in found.findings], found.starts_at_boot) == ([code], starts)


def run_as_systemd_would(unit, setting, **secrets):
    """One of the unit's commands, with the unit's environment and no other."""
    env = dict(shlex.split(line)[0].split("=", 1) for line in re.findall(r"^Environment=(.*)", unit, re.MULTILINE))
    argv = shlex.split(re.search(rf"^{setting}=(.*)", unit, re.MULTILINE)[1].replace("$$", "$"))
    env |= {"HOME": os.environ["HOME"]} | secrets
    return subprocess.run(argv, env=env, cwd="/", capture_output=True, text=True, timeout=300)


def test_the_unit_brings_a_real_stack_back_and_never_without_its_key(
    run, engine, stack_name, demo_settings, free_port, tmp_path
):
    settings = [word for setting in [*demo_settings, f"port={free_port}", "threads=1"] for word in ("--set", setting)]
    started = run("up", "cpu-demo", "--name", stack_name, *settings, env={"QWENSTACK_API_KEY": KEY})
    assert started.returncode == 0, started.stderr
    result = run("service", "install", stack_name, "--json", env={"QWENSTACK_API_KEY": KEY, "HF_TOKEN": KEY})
    assert json.loads(result.stdout)["services"][0]["starts_at_boot"]
    path = UnitFile(stack_name, system=False).path
    unit = path.read_text()
    assert KEY not in unit + result.stdout + result.stderr
    verify = [program("systemd-analyze"), "--user", "verify", "--man=no", path]
    subprocess.run(verify, env=os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)}, check=True)

    def containers():
        return engine.containers.list(
            all=True, ignore_removed=True, filters={"label": f"io.qwenstack.stack={stack_name}"}
        )

    def states():
        return [(each.status, f"LLAMA_API_KEY={KEY}" in each.attrs["Config"]["Env"]) for each in containers()]

    assert run_as_systemd_would(unit, "ExecStop").returncode == 0
    assert states() == [("exited", True)]
    assert run_as_systemd_would(unit, "ExecStartPre").returncode == 0
    assert run_as_systemd_would(unit, "ExecStart").returncode == 0
    assert states() == [("running", True)]

    containers()[0].remove(force=True)
    assert "QWENSTACK_API_KEY is not set" in run_as_systemd_would(unit, "ExecStart").stderr
    assert states() == []
    assert run_as_systemd_would(unit, "ExecStart", QWENSTACK_API_KEY=KEY).returncode == 0
    assert states() == [("running", True)]

    run("down", stack_name, check=True)
    status = run("service", "status", stack_name)
    assert (status.returncode, "has nothing to start" in status.stderr) == (1, True)
    run("service", "uninstall", stack_name, check=True)
    assert not path.exists()
