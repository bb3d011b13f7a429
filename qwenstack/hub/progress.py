"""Turns a growing byte count into an occasional line of progress."""

import threading
import time
from collections.abc import Callable

_SECONDS_BETWEEN_LINES = 5


def size_text(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


class DownloadProgress:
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
