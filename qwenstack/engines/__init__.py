"""The engines. Each is a folder of this package that is named after it and holds an `ENGINE`."""

import importlib
from pathlib import Path

from qwenstack.engines.base import Engine
from qwenstack.engines.risks import risks
from qwenstack.engines.rules import shared_rules
from qwenstack.engines.values import Settings
from qwenstack.errors import InputError
from qwenstack.facts.engine_data import engine_paths
from qwenstack.findings import Finding, errors_in
from qwenstack.recipe.members import of_each
from qwenstack.recipe.schema import Recipe


def engine_folders() -> dict[str, Path]:
    """Each engine's folder, by its name. Reading an engine's data this way imports none of its code."""
    return {name: file.parent for name, file in engine_paths("__init__.py").items()}


def engine_named(name: str) -> Engine:
    engine: Engine = importlib.import_module(f"{__name__}.{name}").ENGINE
    return engine


def all_engines() -> list[Engine]:
    return [engine_named(name) for name in engine_folders()]


def engine_for(recipe: Recipe) -> Engine:
    return engine_named(recipe.engine)


def settings_for(recipe: Recipe) -> Settings:
    return engine_for(recipe).settings(recipe)


def lint(recipe: Recipe) -> list[Finding]:
    """Everything that is wrong or risky in a recipe, on any host."""
    together = engine_for(recipe).router.findings(recipe, settings_for(recipe)) if recipe.more_models else ()
    return [*of_each(recipe, _lint_one_model), *together]


def _lint_one_model(recipe: Recipe) -> list[Finding]:
    engine, settings = engine_for(recipe), settings_for(recipe)
    return [*shared_rules(engine, recipe, settings), *engine.rules.of_recipe(recipe, settings), *risks(engine, recipe)]


def checked(recipe: Recipe) -> list[Finding]:
    """The recipe's warnings. Raises InputError if it is known to fail."""
    findings = lint(recipe)
    if errors := errors_in(findings):
        raise InputError.from_findings(errors)
    return findings
