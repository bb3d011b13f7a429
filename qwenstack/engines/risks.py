"""Failures that a launch is known to run into. They are data, in each engine's risks.toml."""

import re
from collections.abc import Iterator, Mapping

from qwenstack.engines.base import Engine
from qwenstack.engines.values import HUB_CACHE
from qwenstack.facts.engine_data import engine_data
from qwenstack.findings import Finding
from qwenstack.recipe.schema import Recipe


def _facts(engine: Engine, recipe: Recipe) -> dict[str, str]:
    launch = engine.launch(recipe)
    mounted = (HUB_CACHE, *(mount.target for mount in launch.mounts))
    return {
        "command": " ".join(launch.argv),
        "unmounted": " ".join("MOUNTED" if word.startswith(mounted) else word for word in launch.argv),
        "env": " ".join(f"{name}={value}" for name, value in launch.env.items()),
        "model": recipe.model,
        "version": engine.settings(recipe).version.label,
    }


def _matches(patterns: Mapping[str, str], facts: Mapping[str, str]) -> Iterator[bool]:
    return (bool(re.search(pattern, facts[name], re.IGNORECASE)) for name, pattern in patterns.items())


def risks(engine: Engine, recipe: Recipe, host: str | None = None) -> list[Finding]:
    """Those on any host; or, given a host's traits such as `wsl sm120`, those that come from the host."""
    facts = _facts(engine, recipe) | {"host": host or ""}
    return [
        Finding("warning", risk["cause"], risk["fix"], code=risk["code"])
        for risk in engine_data("risks.toml").get(engine.name, {}).get("risk", ())
        if any(("host" in when) == (host is not None) and all(_matches(when, facts)) for when in risk["when"])
        and not any(_matches(risk.get("unless", {}), facts))
    ]
