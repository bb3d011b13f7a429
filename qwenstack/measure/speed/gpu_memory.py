"""The most GPU memory in use while something runs."""

import threading
from collections.abc import Callable
from typing import Self

from qwenstack.facts.host import MIB
from qwenstack.facts.results import Speeds

_SECONDS_BETWEEN_SAMPLES = 1.0


class PeakMemory:
    """Samples in the background for the length of a `with` block. `mib` stays None where there is no GPU."""

    def __init__(self, bytes_in_use: Callable[[], int | None]) -> None:
        self.mib: int | None = None
        self._bytes_in_use = bytes_in_use
        self._ended = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._watcher.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._ended.set()
        if failure is None:
            self._watcher.join()
            self._sample()

    def record_in(self, speeds: Speeds, *, counts_other_programs: bool) -> None:
        speeds.peak_gpu_mib = self.mib
        if self.mib is not None and counts_other_programs:
            speeds.notes.append("The peak GPU memory counts other programs too, as the server's part is not known.")

    def _watch(self) -> None:
        self._sample()
        while not self._ended.wait(_SECONDS_BETWEEN_SAMPLES):
            self._sample()

    def _sample(self) -> None:
        if (used := self._bytes_in_use()) is not None:
            self.mib = max(self.mib or 0, used // MIB)
