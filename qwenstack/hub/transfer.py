"""Fetches one file so that it can be resumed.

`hf_hub_download` gives each attempt a file of its own, so a killed download of 20 GB would start again from nothing.
"""

import hashlib
import threading
import time
from collections.abc import Callable
from pathlib import Path

from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

from qwenstack.errors import QwenstackError
from qwenstack.hub.api import HubFile, fetching
from qwenstack.plain import size_text

PARTIAL_SUFFIX = ".qwenstack.incomplete"
_FRUITLESS_ATTEMPTS = 3
_SHA256_LENGTH = 64
_SECONDS_BETWEEN_LINES = 5


class DownloadProgress:
    """Turns a growing byte count into an occasional line."""

    def __init__(self, repository: str, total: int, done: int, report: Callable[[str], None]) -> None:
        self._total, self._done, self._report = total, done, report
        self._reported, self._reported_at = done, time.monotonic()
        self._lock = threading.Lock()
        resumed = f"; resuming with {size_text(done)} already here" if done else ""
        report(f"{repository}, {size_text(total)}{resumed}")

    def add(self, size: int) -> None:
        with self._lock:
            self._done += size
            seconds = time.monotonic() - self._reported_at
            if seconds >= _SECONDS_BETWEEN_LINES and self._done > self._reported:
                speed = (self._done - self._reported) / seconds
                minutes, rest = divmod(round(max(self._total - self._done, 0) / speed), 60)
                self._report(
                    f"{size_text(self._done)} of {size_text(self._total)}, "
                    f"{size_text(speed)}/s, {minutes}:{rest:02} left"
                )
                self._reported, self._reported_at = self._done, time.monotonic()


def partial_of(blob: Path) -> Path:
    return blob.with_name(blob.name + PARTIAL_SUFFIX)


def bytes_held(blob: Path) -> int:
    return partial_of(blob).stat().st_size if partial_of(blob).exists() else 0


def damaged(name: str) -> QwenstackError:
    return QwenstackError(
        f"{name} arrived damaged: it does not match the Hub's size and checksum, and was thrown away.",
        "Run the command again. If this repeats, suspect the proxy, the mirror or the disk.",
        code="download-damaged",
    )


class Transfer:
    def __init__(self, file: HubFile, blob: Path, progress: DownloadProgress, stop: threading.Event) -> None:
        self._file, self._blob, self._progress, self._stop = file, blob, progress, stop
        self._checksum = hashlib.sha256()

    def run(self) -> None:
        """The blob appears only once it is whole and checked."""
        partial = partial_of(self._blob)
        partial.parent.mkdir(parents=True, exist_ok=True)
        partial.touch()
        with partial.open("rb") as held:
            hashlib.file_digest(held, lambda: self._checksum)
        self._fetch_until_whole()
        if self._stop.is_set():
            return
        digest = self._file.digest
        wrong_content = len(digest) == _SHA256_LENGTH and self._checksum.hexdigest() != digest
        if wrong_content or bytes_held(self._blob) != self._file.size:
            partial.unlink()
            raise damaged(self._file.name)
        partial.replace(self._blob)

    def _fetch_until_whole(self) -> None:
        failures = 0
        while (held := bytes_held(self._blob)) < self._file.size and not self._stop.is_set():
            try:
                self._fetch_from(held)
            except httpx.TransportError:
                failures = 0 if bytes_held(self._blob) > held else failures + 1
                if failures == _FRUITLESS_ATTEMPTS:
                    raise
                self._stop.wait(failures)
            else:
                if bytes_held(self._blob) <= held:
                    return

    def _fetch_from(self, start: int) -> None:
        with (
            fetching(self._file, f"{start}-" if start else "") as response,
            partial_of(self._blob).open("ab") as partial,
        ):
            if start and response.status_code != httpx.codes.PARTIAL_CONTENT:  # a server without ranges
                partial.truncate(0)
                self._checksum = hashlib.sha256()
                self._progress.add(-start)
            for chunk in response.iter_bytes():
                if self._stop.is_set():
                    return
                partial.write(chunk)
                self._checksum.update(chunk)
                self._progress.add(len(chunk))
