"""Units on disk. One that qwenstack did not write is never changed."""

import os
from dataclasses import dataclass
from pathlib import Path

from qwenstack.compose.names import project_name
from qwenstack.errors import QwenstackError
from qwenstack.stack.boot.unit import MARK, boot_target, unit_name
from qwenstack.state.files import write_atomically
from qwenstack.userpath import xdg_folder

SYSTEM_FOLDER = Path("/etc/systemd/system")


def config_home(home: Path) -> Path:
    return xdg_folder("XDG_CONFIG_HOME", home / ".config")


def unit_folder(system: bool) -> Path:
    return SYSTEM_FOLDER if system else config_home(Path.home()) / "systemd" / "user"


def installed_stacks(system: bool) -> list[str]:
    paths = unit_folder(system).glob(f"{project_name('*')}.service")
    return sorted(path.stem.removeprefix(project_name("")) for path in paths if _is_ours(path))


def uninstall_commands(stack: str) -> list[str]:
    """One for each unit that starts this stack at boot."""
    commands = {
        False: f"qwenstack service uninstall {stack}",
        True: f'sudo "$(command -v qwenstack)" service uninstall {stack} --system',
    }
    return [command for system, command in commands.items() if stack in installed_stacks(system)]


def _is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(len(MARK)) == MARK.encode()


@dataclass(frozen=True)
class UnitFile:
    stack: str
    system: bool

    @property
    def path(self) -> Path:
        return unit_folder(self.system) / unit_name(self.stack)

    @property
    def _link(self) -> Path:
        """What `systemctl enable` makes. Made directly, it needs no session bus."""
        return self.path.parent / f"{boot_target(self.system)}.wants" / self.path.name

    @property
    def is_installed(self) -> bool:
        return _is_ours(self.path)

    @property
    def is_enabled(self) -> bool:
        return self._link.is_symlink()

    def install(self, text: str) -> None:
        self._check_ownership()
        write_atomically(self.path, text, mode=0o644)
        self._link.parent.mkdir(exist_ok=True)
        if not self.is_enabled:
            self._link.symlink_to(self.path)

    def remove(self) -> bool:
        if not os.path.lexists(self.path):
            return False
        self._check_ownership()
        self._link.unlink(missing_ok=True)
        self.path.unlink()
        return True

    def _check_ownership(self) -> None:
        links_elsewhere = os.path.lexists(self._link) and os.path.realpath(self._link) != os.path.realpath(self.path)
        if links_elsewhere or (os.path.lexists(self.path) and not self.is_installed):
            raise QwenstackError(
                f"{self._link if links_elsewhere else self.path} was not written by qwenstack, so it stays as it is.",
                "Move it away yourself, or give the stack another name.",
                code="foreign-unit",
            )
        if self.system and not os.access(self.path.parent, os.W_OK):
            raise QwenstackError(
                f"Only root can change {self.path.parent}.",
                'Run the same command as `sudo "$(command -v qwenstack)" service ...`, or leave --system out.',
                code="needs-root",
            )
