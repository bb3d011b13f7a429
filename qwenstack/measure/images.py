"""Images in a chat message."""

import base64
import mimetypes
import struct
import zlib

from qwenstack.errors import InputError
from qwenstack.measure.reply import Json
from qwenstack.userpath import user_path

_MOST_BYTES = 20 << 20


def user_with_images(text: str, images: list[str]) -> Json:
    """A user's message. `images` are data URLs."""
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in images]
    return {"role": "user", "content": [*parts, {"type": "text", "text": text}] if images else text}


def image_from_file(name: str) -> str:
    path = user_path(name)
    if (kind := mimetypes.guess_type(path.name)[0]) not in {"image/png", "image/jpeg", "image/gif", "image/bmp"}:
        raise InputError(f"{name} is not named like an image that engines read.", "Give a PNG, JPEG, GIF or BMP file.")
    if not path.is_file():
        raise InputError(f"There is no file {name}.", "Give the path of an image on this machine.")
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{name} is over the limit of {_MOST_BYTES >> 20} MiB.", "Scale it down.")
    return _data_url(kind, path.read_bytes())


def coloured_square(colour: tuple[int, int, int], side: int) -> str:
    """A PNG in one colour."""

    def chunk(kind: bytes, content: bytes) -> bytes:
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header, rows = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0), (b"\0" + bytes(colour) * side) * side
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    return _data_url("image/png", b"\x89PNG\r\n\x1a\n" + chunks)


def _data_url(kind: str | None, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
