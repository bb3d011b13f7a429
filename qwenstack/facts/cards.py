"""Hosts that are described rather than probed, as `--gpu` and `--ram` give them."""

import difflib
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

from qwenstack.errors import InputError
from qwenstack.facts.host import GIB, MIB, Gpu, Host

MAX_GPUS = 16
_SIZE = re.compile(r"(\d{1,5}(?:[.,]\d{1,2}|\.\d{3,9})?) ?(?:g|gb|gib)?")
_LARGEST_GPU_GIB = 1024
_MAKERS_WORDS = re.compile(r"nvidia|geforce|tesla|[\s_-]")


def described_host(gpus: Sequence[str], ram: str | None) -> Host:
    """An empty machine. Without `ram` its RAM is unknown, unless the GPU shares it."""
    if len(gpus) > MAX_GPUS:
        raise InputError(f"At most {MAX_GPUS} GPUs can be sized.", "Give fewer --gpu options.")
    cards = tuple(_gpu(index, text) for index, text in enumerate(text for text in gpus if text.lower() != "none"))
    shared = next((gpu for gpu in cards if gpu.shares_ram), None)
    if shared and any(gpu.name != shared.name for gpu in cards):
        raise InputError(f"A {shared.name} cannot be combined with other cards.", "Give --gpu gb10 alone.")
    # A Spark is sold as 128 GB, and its pool is smaller.
    sizes = [None if ram is None else ram_bytes(ram), shared.memory_total if shared else None]
    total = min(filter(None, sizes), default=None)
    return Host(gpus=(shared,) if shared else cards, ram_total=total, ram_available=total)


def ram_bytes(text: str) -> int:
    if not (size := _gibibytes(text)):
        raise InputError(f"--ram {text[:40]} is not a size.", "Give GiB, such as --ram 64.")
    return round(size * GIB)


def _gibibytes(text: str) -> float | None:
    found = _SIZE.fullmatch(text.strip().lower())
    return float(found[1].replace(",", ".")) if found else None


def _gpu(index: int, text: str) -> Gpu:
    if (size := _gibibytes(text)) and size <= _LARGEST_GPU_GIB:
        return Gpu(index, "card", round(size * GIB), 0)
    cards = tomllib.loads(Path(__file__).with_name("cards.toml").read_text(encoding="utf-8"))
    known = {_plain(alias): name for name, card in cards.items() for alias in (name, *card.get("also", ()))}
    if name := known.get(_plain(text)) or known.get(f"rtx{_plain(text)}"):
        return Gpu(index, name, cards[name]["mib"] * MIB, 0, cards[name]["capability"])
    nearest = difflib.get_close_matches(_plain(text)[:40], known, n=3)
    raise InputError(
        f"--gpu {text[:40]} is neither a size in GiB nor a card that qwenstack knows.",
        f"Give its memory, such as --gpu 16, or a name such as {', '.join(nearest or ['rtx3090', 'h100', 'gb10'])}.",
    )


def _plain(name: str) -> str:
    return _MAKERS_WORDS.sub("", name.lower())
