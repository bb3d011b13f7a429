"""The file with which a client trusts a stack's own certificate authority."""

import os
import re
from pathlib import Path

import certifi

from qwenstack.clients.target import ServedStack
from qwenstack.state.files import write_atomically
from qwenstack.state.paths import state_dir
from qwenstack.textfile import read_text

_MOST_BYTES = 8 << 20
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)


def exported_authorities() -> str:
    """What this shell trusts in place of the system's authorities. On a laptop, that is how one names the stack's."""
    path = os.environ.get("SSL_CERT_FILE")
    return read_text(path, _MOST_BYTES) if path and os.access(path, os.R_OK) else ""


def trust_file(target: ServedStack, authority: str) -> Path:
    """Write it, with the public authorities too, since some clients then trust nothing else."""
    path = state_dir() / "authorities" / target.daemon_key / f"{target.name}.pem"
    certificates = _CERTIFICATE.findall(authority + exported_authorities() + certifi.contents())
    write_atomically(path, "".join(f"{each}\n" for each in dict.fromkeys(certificates)))
    return path
