"""What the tag of a published llama.cpp image tells, in any registry. The facts are in images.toml."""

import re
from collections.abc import Iterator

from qwenstack.engines.values import image_tag
from qwenstack.facts.engine_data import engine_data
from qwenstack.findings import Finding
from qwenstack.recipe.schema import Recipe

_TAG = re.compile(r"(?:server|full|light)\b(?P<variant>.*?)(?:-b(?P<build>\d{4,6})(?:-.*)?)?")
_FACTS = engine_data("images.toml")["llamacpp"]


def broken_image_findings(recipe: Recipe) -> Iterator[Finding]:
    tag = _TAG.fullmatch(image_tag(recipe.image))
    if recipe.build or not tag or not (broken := _FACTS["broken"].get(f"b{tag['build']}")):
        return
    if (cure := broken.get("workaround")) and cure["value"] in recipe.env.get(cure["variable"], "").split(":"):
        return
    start, _, end = recipe.image.partition("@")[0].rpartition(f"b{tag['build']}")
    yield Finding(
        "warning",
        f"{recipe.image} is reported broken: it {broken['problem']}.",
        f"--set image={start}{broken['use']}{end}"
        + (f", or keep it with --set env.{cure['variable']}={cure['value']}" if cure else ""),
        code="broken-image",
    )


def cuda13_toolkits(image: str) -> list[str]:
    """One for a known build, and otherwise all that it could have. None for another variant."""
    tag = _TAG.fullmatch(image_tag(image))
    if not tag or not re.match(r"-cuda13(-|$)", tag["variant"]):
        return []
    spans: dict[str, list[int]] = _FACTS["cuda13"]
    known = [toolkit for toolkit, (first, last) in spans.items() if first <= int(tag["build"] or 0) <= last]
    return known or list(spans)
