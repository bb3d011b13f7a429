"""Paths as people type them. A shell leaves `~` alone in `--output=~/x`, and a recipe has no shell at all."""

import errno
import os
from pathlib import Path

from qwenstack.errors import InputError
from qwenstack.redaction import printable

_FIXES = {
    errno.ELOOP: ("is a symbolic link that leads back to itself, or lies behind one", "Repair the link: see `ls -l`."),
    errno.ENAMETOOLONG: ("is too long for a path", "Use a shorter name."),
}
_SHOWN = 200


def xdg_folder(variable: str, default: Path) -> Path:
    configured = Path(os.environ.get(variable, ""))
    return configured if configured.is_absolute() else default


def user_path(text: str | Path, folder: Path = Path()) -> Path:
    """The path with `~` expanded, relative to `folder`. It need not exist, but one that never could is refused."""
    text = str(text)
    shown = printable(text[:_SHOWN]) + ("..." if len(text) > _SHOWN else "")
    expanded = text
    try:
        expanded = os.path.expanduser(text)  # noqa: PTH111 - Path.expanduser raises for an unknown ~name
        path = folder / expanded
        path.stat()
    except ValueError:
        raise InputError(f"{shown} holds a character that no path can have.", "Type the path again.") from None
    except OSError as error:
        if error.errno in _FIXES:
            cause, fix = _FIXES[error.errno]
            raise InputError(f"{shown} {cause}.", fix) from None
        first = expanded.partition("/")[0]
        if first.startswith("~") and not os.path.lexists(folder / first):
            raise InputError(
                f"{shown} starts in the home folder of a user {printable(first[1:_SHOWN])}, and there is no such user.",
                f"For your own home folder, write ~/{shown[1:]}",
            ) from None
    return path
