"""What is known of other programs' files."""

import tomllib
from pathlib import Path

_FORMATS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))

SWAP_PROXY: str = _FORMATS["swap_proxy"]
REFUSALS: dict[str, tuple[str, str]] = {each["pattern"]: (each["cause"], each["fix"]) for each in _FORMATS["refusal"]}
"""The cause and the fix, by the pattern that finds such a text."""
