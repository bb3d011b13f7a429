"""The one type in which recipe rules, doctor, verify, diagnose and check report."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Finding:
    severity: Severity
    cause: str
    fix: str = ""
    evidence: str = ""
    code: str = ""
    """A stable name for the kind of finding, such as `port-in-use`."""

    def __str__(self) -> str:
        lines = [f"{self.severity}: {self.cause}"]
        for label, text in (("seen", self.evidence), ("fix", self.fix)):
            if text:
                lines.append(f"  {label}: " + text.replace("\n", "\n" + " " * (len(label) + 4)))
        return "\n".join(lines)


def errors_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]
