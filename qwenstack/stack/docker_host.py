"""The Docker host that a command works on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from docker.errors import APIError

from qwenstack.diagnosis.scan import diagnose_text
from qwenstack.errors import QwenstackError
from qwenstack.findings import Finding, errors_in
from qwenstack.progress import Progress, Report, silent
from qwenstack.runtime.daemon import Daemon, connect
from qwenstack.runtime.machine import host_home
from qwenstack.runtime.stacks import stack_names
from qwenstack.state.stacks import stack_lock, stored_names


@dataclass(frozen=True)
class DockerHost:
    daemon: Daemon
    progress: Progress

    @classmethod
    def current(cls, report: Report = silent) -> Self:
        """The one that `docker` itself would use."""
        return cls(connect(), Progress(report))

    @cached_property
    def home(self) -> str:
        return host_home(self.daemon)

    def path(self, written: str) -> str:
        """What a recipe's path means on this host."""
        return self.home + written[1:] if written.startswith("~") else written

    def report(self, text: str) -> None:
        self.progress.report(text)

    @contextmanager
    def holding(self, name: str) -> Iterator[None]:
        """Keep other commands away from this stack, and explain Docker's refusals."""
        with stack_lock(self.daemon.key, name), explained():
            yield


@contextmanager
def explained() -> Iterator[None]:
    """Turn what Docker said into its cause and fix."""
    try:
        yield
    except APIError as error:
        said = str(error.explanation)
        plain = Finding("error", "Docker refused the request.", "Run `qwenstack doctor`.", said, "docker-refused")
        raise QwenstackError.from_findings(errors_in(diagnose_text(said)) or [plain]) from None


def known_names(daemon: Daemon) -> list[str]:
    """The stacks of which anything is left, in Docker or in the state folder."""
    return sorted({*stack_names(daemon), *stored_names(daemon.key)})
