"""Expected failures. The command line prints their findings; anything else is a bug."""

from collections.abc import Iterable
from typing import Self

from qwenstack.findings import Finding


class QwenstackError(Exception):
    """An operation or a check failed."""

    exit_code = 1

    def __init__(self, cause: str, fix: str = "", *, evidence: str = "", code: str = "") -> None:
        super().__init__(cause)
        self.findings = [Finding("error", cause, fix, evidence, code)]

    @classmethod
    def from_findings(cls, findings: Iterable[Finding]) -> Self:
        found = list(findings)
        error = cls(found[0].cause)
        error.findings = found
        return error

    @property
    def cause(self) -> str:
        return self.findings[0].cause

    def __str__(self) -> str:
        return "\n".join(str(finding) for finding in self.findings)


class InputError(QwenstackError):
    """A recipe, an option or a file cannot be used as given."""

    exit_code = 2


class HostError(QwenstackError):
    """The machine is at fault, whatever the recipe: Docker is away, a disk is full, or a port or a stack is taken."""
