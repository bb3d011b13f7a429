"""Server-sent events, from bytes that may be cut anywhere."""

import codecs

MAX_EVENT_BYTES = 4 * 1024 * 1024


class EventParser:
    """Gives each event's data. Event names are dropped: every API that we speak repeats them inside the data."""

    def __init__(self) -> None:
        self._unfinished = bytearray()
        self._data: list[bytes] = []
        self._data_bytes = 0
        self._after_cr = False
        self._first_line = True

    def feed(self, chunk: bytes) -> list[str]:
        """The events that this chunk completes. Raises ValueError for one past the size limit."""
        if not chunk:
            return []
        lines = chunk[1:] if self._after_cr and chunk.startswith(b"\n") else chunk
        self._after_cr = chunk.endswith(b"\r")
        *whole, rest = lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")
        if whole and self._unfinished:
            whole[0] = bytes(self._unfinished) + whole[0]
            self._unfinished.clear()
        self._unfinished += rest
        events = [event for line in whole if (event := self._take(line))]
        if len(self._unfinished) + self._data_bytes > MAX_EVENT_BYTES:
            raise ValueError(f"an event is larger than the limit of {MAX_EVENT_BYTES >> 20} MiB")
        return events

    def _take(self, line: bytes) -> str:
        if self._first_line:
            line, self._first_line = line.removeprefix(codecs.BOM_UTF8), False
        if not line:
            event = b"\n".join(self._data).decode(errors="replace")
            self._data, self._data_bytes = [], 0
            return event
        field, _, value = line.partition(b":")
        if field == b"data":
            self._data.append(value.removeprefix(b" "))
            self._data_bytes += len(line)
        return ""
