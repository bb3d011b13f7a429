"""Recognises pasted secrets, and keeps them out of messages."""

import re
from collections.abc import Collection
from dataclasses import replace

from qwenstack.findings import Finding
from qwenstack.redaction import SHORTEST_SECRET, is_secret_name, looks_secret, printable, redact


def is_secret(name: str) -> bool:
    """For a variable or a flag. A paste is somebody else's naming, so the net is wider than for recipes."""
    name = name.replace("-", "_")
    return is_secret_name(name) or re.search(r"(?i)(?:^|_)(?:KEYS?|PASS|CREDENTIALS)$", name) is not None


def holds_secret(value: str, secrets: Collection[str]) -> bool:
    return looks_secret(value) or any(len(secret) >= SHORTEST_SECRET and secret in value for secret in secrets)


def scrubbed(finding: Finding, secrets: Collection[str]) -> Finding:
    def scrub(text: str) -> str:
        return printable(redact(text, secrets)[:1000])

    return replace(finding, cause=scrub(finding.cause), fix=scrub(finding.fix), evidence=scrub(finding.evidence))
