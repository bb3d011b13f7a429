"""The text of a stack's systemd unit."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from qwenstack.compose.names import STACK_LABEL, project_name
from qwenstack.errors import InputError
from qwenstack.recipe.schema import STACK_NAME

MARK = "# Written by qwenstack, unit format "
UNIT_VERSION = 1
DOCKER_UNIT = "docker.service"

# A user unit cannot be ordered after the system's docker.service, so both kinds ask Docker until it answers.
_AWAIT_DOCKER = 'n=0; until "$0" info >/dev/null 2>&1; do n=$((n + 1)); [ $n -lt 150 ] || exec "$0" info; sleep 2; done'
# By label, since the stack's Compose project may be somebody else's and hold other services.
_STOP = 'ids=$("$0" ps --quiet --filter "label=$1") && { [ -z "$ids" ] || "$0" stop $ids; }'
_ESCAPES = str.maketrans(
    {"\\": "\\\\", '"': '\\"', "%": "%%"} | {chr(code): f"\\x{code:02x}" for code in [*range(32), 127]}
)


@dataclass(frozen=True)
class UnitSettings:
    stack: str
    qwenstack: Sequence[str]
    """The command that runs qwenstack, by absolute path."""
    docker: str
    environment: Mapping[str, str]
    secrets_file: str
    user: str | None
    """Whom a system unit runs as; None makes a user unit."""
    docker_unit: str = DOCKER_UNIT


def unit_name(stack: str) -> str:
    if not re.fullmatch(STACK_NAME, stack):
        raise InputError(f"{stack!r} is not a stack's name.", "`qwenstack status` lists them.")
    return f"{project_name(stack)}.service"


def boot_target(system: bool) -> str:
    return "multi-user.target" if system else "default.target"


def unit_text(plan: UnitSettings) -> str:
    system = plan.user is not None
    lines = [
        f"{MARK}{UNIT_VERSION}. `qwenstack service install` overwrites it; `systemctl edit` keeps your changes.",
        "[Unit]",
        f"Description=qwenstack stack {plan.stack}",
        *([f"Wants={plan.docker_unit} network-online.target"] if system else []),
        f"After={plan.docker_unit}" + (" network-online.target" if system else ""),
        "StartLimitIntervalSec=1h",
        "StartLimitBurst=5",
        "",
        "[Service]",
        "Type=oneshot",
        "RemainAfterExit=yes",
        *([f"User={plan.user.replace('%', '%%')}"] if plan.user else []),
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in plan.environment.items()),
        "# Yours to write. Its secrets are needed only if the containers have to be made again.",
        f"EnvironmentFile=-{_path_pattern(plan.secrets_file)}",
        f"ExecStartPre={_command(['/bin/sh', '-c', _AWAIT_DOCKER, plan.docker])}",
        "# This starts the containers that exist, key and all, and ends once the model has answered.",
        f"ExecStart={_command([*plan.qwenstack, 'restart', plan.stack])}",
        f"ExecStop={_command(['/bin/sh', '-c', _STOP, plan.docker, f'{STACK_LABEL}={plan.stack}'])}",
        "Restart=on-failure",
        "RestartSec=30",
        "",
        "[Install]",
        f"WantedBy={boot_target(system)}",
    ]
    text = "\n".join(lines) + "\n"
    if re.search("[\ud800-\udfff]", text):
        raise InputError("A path for the unit is not UTF-8, and systemd reads nothing else.", "Rename that folder.")
    return text


def _quoted(word: str) -> str:
    return word if re.fullmatch(r"[\w/.=:@+,-]+", word) else f'"{word.translate(_ESCAPES)}"'


def _command(argv: Sequence[str]) -> str:
    # systemd refuses some characters in a program's path, however they are escaped, and none in an argument.
    launcher = [] if re.fullmatch(r"[\w/.@+ -]+", argv[0]) else ["/bin/sh", "-c", 'exec "$0" "$@"']
    return " ".join(_quoted(word.replace("$", "$$")) for word in [*launcher, *argv])


def _path_pattern(path: str) -> str:
    """This setting takes no quotes, and is a wildcard pattern."""
    return re.sub(r"[\\*\[\x00-\x1f]", "?", path).replace("%", "%%")
