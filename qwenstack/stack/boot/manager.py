"""Asks systemd and logind whether a unit will run at boot."""

import os
from dataclasses import dataclass

from qwenstack.findings import Finding
from qwenstack.runtime.machine import Machine


@dataclass(frozen=True)
class Manager:
    system: bool

    def command(self, *arguments: str) -> list[str]:
        return ["systemctl", *([] if self.system else ["--user"]), "--no-ask-password", *arguments]

    def reload(self) -> None:
        """A manager that cannot be reached reads the unit when it starts; `obstacles` reports it."""
        Machine().run(self.command("daemon-reload"), timeout=30)

    def state(self, unit: str) -> dict[str, str]:
        answer = Machine().run(self.command("show", unit, "--property=ActiveState,ExecMainStatus"))
        return dict(line.partition("=")[::2] for line in answer.stdout.splitlines())

    def obstacles(self, user: str) -> list[Finding]:
        answer = Machine().run(self.command("show", "--property=Version"))
        said = answer.stderr.strip()
        if "not been booted with systemd" in said or (self.system and answer.returncode):
            cause = "systemd is not running, so no unit starts at boot."
            fix = "Under WSL2, put `systemd=true` under [boot] in /etc/wsl.conf."
            return [Finding("warning", cause, fix, said, "no-systemd")]
        if self.system:
            return []
        findings = []
        if answer.returncode:
            cause = "This shell has no session bus, so `systemctl --user` cannot reach your units."
            fix = f"Log in directly rather than through su or sudo, or: export XDG_RUNTIME_DIR=/run/user/{os.getuid()}"
            findings.append(Finding("warning", cause, fix, said, "no-session-bus"))
        if Machine().run(["loginctl", "show-user", user, "--property=Linger"]).stdout.strip() != "Linger=yes":
            cause = "Linger is off: a user unit starts only when you log in, and stops when you log out."
            findings.append(Finding("warning", cause, f"sudo loginctl enable-linger {user}", code="linger-off"))
        return findings
