"""Reads a GGUF header, and none of the weights. The `gguf` package builds every token, which takes it ten seconds."""

import math
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from qwenstack.errors import InputError
from qwenstack.facts.models.ggml_types import BY_NUMBER

# Qwen3.6 has an 11 MiB header, about 50 keys, 500,000 strings in its vocabulary and merges, and 733 tensors.
MAX_HEADER_BYTES = 48 << 20
MAX_KEYS = 4096
MAX_STRINGS = 1_500_000
MAX_TENSORS = 32768
MAX_NAME_BYTES = 1024
MAX_TEMPLATE_BYTES = 256 << 10
CHAT_TEMPLATE_KEY = "tokenizer.chat_template"

_MAX_DIMENSIONS = 4
_MAX_KEPT_ITEMS = 1024
_MAX_KEPT_ARRAYS = 256
_CHUNK_BYTES = 2 << 20
_DEFAULT_ALIGNMENT = 32

_STRING, _ARRAY = 8, 9
_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_LENGTH = struct.Struct("<Q")

Read = Callable[[int], bytes]
"""Gives the file's next bytes: about as many as asked for, and none at its end."""


@dataclass(frozen=True)
class Skipped:
    """Stands for a long text or array, such as the vocabulary."""

    length: int


@dataclass(frozen=True)
class Tensor:
    dimensions: tuple[int, ...]
    size: int


@dataclass(frozen=True)
class Header:
    metadata: dict[str, Any]
    tensors: dict[str, Tensor]
    missing_bytes: int
    """How much shorter the file is than its header says."""


def read_header(read: Read, file_size: int, name: str) -> Header:
    return _Reader(read, file_size, name).header()


class _Reader:
    def __init__(self, read: Read, file_size: int, name: str) -> None:
        self._read, self._file_size, self._name = read, file_size, name
        self._buffer = bytearray()
        self._position = 0
        self._strings = 0
        self._arrays = 0

    def header(self) -> Header:
        if self._file_size < 4 or self._numbers("4s") != (b"GGUF",):
            raise self._broken("does not start as a GGUF file does")
        version, tensor_count, key_count = self._numbers("IQQ")
        if version not in (2, 3):
            raise self._broken(f"has GGUF version {version}, and only 2 and 3 in little-endian order can be read")
        self._limit(key_count, MAX_KEYS, "keys")
        self._limit(tensor_count, MAX_TENSORS, "tensors")
        metadata = {(key := self._label()): self._value(key) for _ in range(key_count)}
        entries = [self._tensor_entry() for _ in range(tensor_count)]
        alignment = metadata.get("general.alignment", _DEFAULT_ALIGNMENT)
        if not isinstance(alignment, int) or alignment < 1:
            raise self._broken("has an alignment that is no positive number")
        data_bytes = self._file_size - self._position - -self._position % alignment
        entries.sort(key=lambda entry: entry[0])
        ends = [*(entry[0] for entry in entries[1:]), data_bytes]
        tensors, extent = {}, 0
        for (offset, name, dimensions, kind), end in zip(entries, ends, strict=False):
            size = BY_NUMBER[kind].bytes_for(math.prod(dimensions)) if kind in BY_NUMBER else max(end - offset, 0)
            tensors[name], extent = Tensor(dimensions, size), max(extent, offset + size)
        return Header(metadata, tensors, max(extent - data_bytes, 0) if tensors else 0)

    def _tensor_entry(self) -> tuple[int, str, tuple[int, ...], int]:
        name = self._label()
        (rank,) = self._numbers("I")
        self._limit(rank, _MAX_DIMENSIONS, "dimensions in a tensor")
        *dimensions, kind, offset = self._numbers(f"{rank}QIQ")
        self._limit(math.prod(dimensions), 1 << 48, "values in a tensor")
        return offset, name, tuple(dimensions), kind

    def _value(self, key: str) -> Any:
        (kind,) = self._numbers("I")
        if kind == _STRING:
            (length,) = self._numbers("Q")
            if length <= (MAX_TEMPLATE_BYTES if key.startswith(CHAT_TEMPLATE_KEY) else MAX_NAME_BYTES):
                return self._text(length)
            self._advance(length)
            return Skipped(length)
        return self._array() if kind == _ARRAY else self._numbers(self._code(kind))[0]

    def _array(self) -> Any:
        kind, count = self._numbers("IQ")
        self._arrays += 1
        if kind == _STRING:
            self._skip_strings(count)
        elif count <= _MAX_KEPT_ITEMS and self._arrays <= _MAX_KEPT_ARRAYS:
            return self._numbers(f"{count}{self._code(kind)}")
        else:
            self._advance(count * struct.calcsize(self._code(kind)))
        return Skipped(count)

    def _skip_strings(self, count: int) -> None:
        self._strings += count
        self._limit(self._strings, MAX_STRINGS, "strings")
        buffer, length_at, position = self._buffer, _LENGTH.unpack_from, self._position
        for _ in range(count):  # nearly all of the time goes here
            try:
                position += length_at(buffer, position)[0] + 8
            except (struct.error, OverflowError, IndexError):
                self._fill(position + 8)
                position += length_at(buffer, position)[0] + 8
        self._advance(position - self._position)

    def _label(self) -> str:
        (length,) = self._numbers("Q")
        self._limit(length, MAX_NAME_BYTES, "bytes in a name")
        return self._text(length)

    def _text(self, length: int) -> str:
        start = self._advance(length)
        return self._buffer[start : start + length].decode(errors="replace")

    def _code(self, kind: int) -> str:
        if kind not in _NUMBERS:
            raise self._broken(f"has a value of type {kind} where the format allows none")
        return _NUMBERS[kind]

    def _numbers(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack_from(f"<{layout}", self._buffer, self._advance(struct.calcsize(f"<{layout}")))

    def _advance(self, size: int) -> int:
        start = self._position
        self._position += size
        self._fill(self._position)
        return start

    def _fill(self, end: int) -> None:
        self._limit(end, MAX_HEADER_BYTES, "bytes in its header")
        while len(self._buffer) < end:
            chunk = self._read(_CHUNK_BYTES) if end <= self._file_size else b""
            if not chunk:
                raise self._broken("ends in the middle of its header")
            self._buffer += chunk

    def _limit(self, found: int, limit: int, what: str) -> None:
        if found > limit:
            raise self._broken(f"claims more than the limit of {limit:,} {what}")

    def _broken(self, problem: str) -> InputError:
        return InputError(
            f"{self._name} {problem}.",
            "Check that it is the model you meant; if so, delete it and download it again.",
            code="model-file-broken",
        )
