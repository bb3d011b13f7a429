"""Failures that a recipe foretells. Each is the rule in the engine's logs/ that names it afterwards."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from qwenstack.engines.base import Engine
from qwenstack.engines.values import HUB_CACHE
from qwenstack.facts.engine_data import engine_paths, toml_files
from qwenstack.findings import Finding, Severity
from qwenstack.recipe.schema import Recipe


def _rules(engine: Engine) -> list[dict[str, Any]]:
    folder = engine_paths("logs").get(engine.name)
    return [rule for file in toml_files(folder) for rule in file.get("rule", ())] if folder else []


def foretold(engine: Engine, code: str, severity: Severity, **values: object) -> Finding:
    """The words of the rule with this code, for a failure that takes more than a pattern to see coming."""
    rule = next(rule for rule in _rules(engine) if rule["code"] == code)
    return Finding(severity, rule["cause"].format_map(values), rule["fix"].format_map(values), code=code)


def _facts(engine: Engine, recipe: Recipe) -> dict[str, str]:
    launch = engine.launch(recipe)
    mounted = (HUB_CACHE, *launch.files, *(mount.target for mount in launch.mounts))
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
        for risk in _rules(engine)
        if any(("host" in when) == (host is not None) and all(_matches(when, facts)) for when in risk.get("when", ()))
        and not any(_matches(risk.get("except_when", {}), facts))
    ]
