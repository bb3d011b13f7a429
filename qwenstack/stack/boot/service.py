"""`service`: a systemd unit that brings a stack back at boot."""

import os
import pwd
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, computed_field

from qwenstack.compose import names
from qwenstack.errors import QwenstackError
from qwenstack.findings import Finding
from qwenstack.redaction import API_KEY_VARIABLE
from qwenstack.runtime import snap
from qwenstack.runtime.daemon import connect
from qwenstack.runtime.stacks import Stack, choose_name, find_stack, get_stack, stack_name_in
from qwenstack.stack.boot.manager import Manager
from qwenstack.stack.boot.unit import DOCKER_UNIT, UnitSettings, unit_text
from qwenstack.stack.boot.unit_files import UnitFile, config_home, installed_stacks
from qwenstack.state.keys import is_kept
from qwenstack.state.stacks import has_record

# Where this shell keeps things. A unit inherits nothing from it.
_PLACES = ("XDG_STATE_HOME", "XDG_CACHE_HOME", "HF_HOME", "DOCKER_CONFIG", names.MODELS_VARIABLE, names.CACHE_VARIABLE)
_SYSTEM_PATH = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"]
_CANNOT_EXECUTE = "203"
_ONLY_THIS_SHELL = "no-session-bus"


@dataclass(frozen=True)
class BootService:
    stack: str
    path: Path
    system: bool
    installed: bool
    enabled: bool
    state: str
    findings: list[Finding]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def starts_at_boot(self) -> bool:
        blocked = any(found.severity != "info" and found.code != _ONLY_THIS_SHELL for found in self.findings)
        return self.installed and self.enabled and not blocked


class Services(BaseModel):
    services: list[BootService]


def plan_unit(name: str | None, *, system: bool) -> tuple[Stack, UnitSettings]:
    daemon = connect()
    if not daemon.is_local:
        raise QwenstackError(
            f"The stack runs on {daemon.host_name}, and a unit here would not follow that machine's boot.",
            "Run this command there. Until then, Docker's restart policy brings the stack back.",
            code="remote-service",
        )
    stack = find_stack(daemon, name)
    docker = Path(shutil.which("docker") or "docker").absolute()
    user, home = _account(system)
    environment = {
        "DOCKER_HOST": daemon.url,
        "PATH": ":".join(dict.fromkeys([str(docker.parent), *_SYSTEM_PATH])),
    } | {variable: os.environ[variable] for variable in _PLACES if os.environ.get(variable)}
    secrets_file = config_home(home) / "qwenstack" / f"{stack.name}.env"
    # -P: the unit starts in the home folder, where a checkout named qwenstack must not be imported instead.
    qwenstack = [sys.executable, "-P", "-m", "qwenstack"]
    runs_as, docker_unit = user if system else None, snap.DAEMON_UNIT if snap.docker_is_snap() else DOCKER_UNIT
    return stack, UnitSettings(stack.name, qwenstack, str(docker), environment, str(secrets_file), runs_as, docker_unit)


def install(name: str | None = None, *, system: bool = False) -> BootService:
    """Writes and enables the unit. The running stack is left alone."""
    if not shutil.which("systemctl"):
        raise QwenstackError(
            "This machine has no systemd.",
            "Have Docker start at boot; the stack's restart policy then brings it back.",
            code="no-systemd",
        )
    stack, plan = plan_unit(name, system=system)
    unit = UnitFile(stack.name, system)
    unit.install(unit_text(plan))
    Manager(system).reload()
    service = _inspect(unit)
    if stack.api_key and not is_kept(stack.api_key):
        cause = (
            "The API key stays in the container. If that is ever removed, the unit fails rather than start without it."
        )
        fix = (
            f"To cover that case, write {API_KEY_VARIABLE}=... into {plan.secrets_file} (chmod 600), "
            f"or have a key made and kept: qwenstack key {stack.name} --rotate"
        )
        service.findings.append(Finding("info", cause, fix, code="key-file"))
    if "archive-v" in sys.executable:
        cause = "This qwenstack lives in uv's cache, and the unit breaks when that is cleaned."
        fix = "Install it with `uv tool install`, and install the service again."
        service.findings.append(Finding("warning", cause, fix, code="temporary-install"))
    return service


def uninstall(name: str | None = None, *, system: bool = False) -> Path | None:
    """Returns the unit that was removed. The stack keeps running."""
    system = system or _is_only_in_system(name)
    if name is None and not installed_stacks(system):
        return None
    unit = UnitFile(stack_name_in(name) if name else choose_name(None, installed_stacks(system)), system)
    if not unit.remove():
        return None
    Manager(system).reload()
    return unit.path


def status(name: str | None = None, *, system: bool = False) -> list[BootService]:
    units = [UnitFile(stack, kind) for kind in sorted({system, True}) for stack in installed_stacks(kind)]
    if name:
        units = [unit for unit in units if unit.stack == stack_name_in(name)] or [UnitFile(stack_name_in(name), system)]
    return [_inspect(unit) for unit in units]


def _is_only_in_system(name: str | None) -> bool:
    users, systems = (
        [s for s in installed_stacks(kind) if not name or s == stack_name_in(name)] for kind in (False, True)
    )
    return bool(systems) and not users


def _account(system: bool) -> tuple[str, Path]:
    """Under sudo, a system unit runs as the person who owns the stack's state."""
    try:
        if system and os.getuid() == 0 and "SUDO_USER" in os.environ:
            entry = pwd.getpwnam(os.environ["SUDO_USER"])
            return entry.pw_name, Path(entry.pw_dir)
        return pwd.getpwuid(os.getuid()).pw_name, Path.home()
    except KeyError:
        return str(os.getuid()), Path.home()


def _is_gone(stack: str) -> bool:
    try:
        daemon = connect()
        return daemon.is_local and not get_stack(daemon, stack) and not has_record(daemon.key, stack)
    except QwenstackError:
        return False


def _inspect(unit: UnitFile) -> BootService:
    manager = Manager(unit.system)
    findings = manager.obstacles(_account(unit.system)[0])
    state = manager.state(unit.path.name)
    again = f"qwenstack service install {unit.stack}" + (" --system" if unit.system else "")
    if not unit.is_installed or not unit.is_enabled:
        findings.append(Finding("warning", f"{unit.stack} has no enabled unit.", again, code="not-enabled"))
    elif _is_gone(unit.stack):
        cause = f"The stack {unit.stack} is gone, so its unit has nothing to start."
        fix = f"Start it with `qwenstack up`, or: qwenstack service uninstall {unit.stack}"
        findings.append(Finding("warning", cause, fix, code="no-stack"))
    elif state.get("ExecMainStatus") == _CANNOT_EXECUTE:
        cause = "systemd could not run the unit's command (203/EXEC): qwenstack has moved or is gone."
        findings.append(Finding("warning", cause, again, code="unit-exec"))
    elif state.get("ActiveState") == "failed":
        log = f"journalctl {'--unit' if unit.system else '--user-unit'} {unit.path.name} | qwenstack diagnose -"
        findings.append(Finding("warning", f"The last start of {unit.path.name} failed.", log, code="unit-failed"))
    active = state.get("ActiveState", "unknown")
    return BootService(unit.stack, unit.path, unit.system, unit.is_installed, unit.is_enabled, active, findings)
