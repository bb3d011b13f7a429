"""The engines. Each is a module of this package that is named after it and holds an `ENGINE`."""

import importlib

from qwenstack.engines.base import Engine
from qwenstack.engines.risks import risks
from qwenstack.engines.rules import shared_rules
from qwenstack.errors import InputError
from qwenstack.findings import Finding, errors_in
from qwenstack.recipe.schema import Recipe


def engine_named(name: str) -> Engine:
    engine: Engine = importlib.import_module(f"{__name__}.{name}").ENGINE
    return engine


def engine_for(recipe: Recipe) -> Engine:
    return engine_named(recipe.engine)


def lint(recipe: Recipe) -> list[Finding]:
    """Everything that is wrong or risky in a recipe, on any host."""
    engine = engine_for(recipe)
    return [*shared_rules(engine, recipe), *engine.rules(recipe), *risks(engine, recipe)]


def checked(recipe: Recipe) -> list[Finding]:
    """The recipe's warnings. Raises InputError if it is known to fail."""
    findings = lint(recipe)
    if errors := errors_in(findings):
        raise InputError.from_findings(errors)
    return findings
