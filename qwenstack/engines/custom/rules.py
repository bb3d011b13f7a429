"""Refuses the settings that would never reach the server, and the placeholders that have no value."""

from collections.abc import Iterator

from qwenstack.engines.custom.launch import placeholder_values
from qwenstack.engines.parts import Rules
from qwenstack.engines.values import Settings
from qwenstack.findings import Finding
from qwenstack.recipe.keys import nearest
from qwenstack.recipe.schema import PLACEHOLDER, Recipe

_NEEDED_PLACEHOLDERS = [
    *((key, key) for key in ("parallel", "batch_size", "speculative_tokens", "drafter", "chat_template")),
    *((key, "model") for key in ("model_file", "revision", "drafter")),
    ("template_text", "chat_template"),
]
_ENGINES_ONLY = ("thinking", "effort", "sampling", "engine_version")


class CustomRules(Rules[Settings]):
    def of_recipe(self, recipe: Recipe, settings: Settings) -> Iterator[Finding]:
        if recipe.server is None:
            fix = "Add it, with the `port` on which the image listens and any `command` that it needs."
            yield Finding("error", "A recipe with `engine: custom` needs a `server` section.", fix, code="no-server")
            return
        yield from _unusable_placeholders(recipe, recipe.server.command)
        yield from _unused_settings(recipe)


def _unusable_placeholders(recipe: Recipe, command: list[str]) -> Iterator[Finding]:
    """A variable, or a word such as `--flag={name}`, can be left out when it has no value. Other words cannot."""
    values = placeholder_values(recipe)
    needed = {name for word in command if not word.startswith("-") for name in PLACEHOLDER.findall(word)}
    for name in sorted(recipe.placeholders):
        if name not in values:
            fix = f"{nearest(name, values)}The placeholders are {', '.join(values)}."
            yield Finding("error", f"{{{name}}} is no placeholder.", fix, code="unknown-placeholder")
        elif name in needed and values[name] is None:
            fix = f"Set {name}, or write the flag as one word, --flag={{{name}}}, which is then left out."
            yield Finding("error", f"server.command needs {{{name}}}, which is not set.", fix, code="unset-placeholder")


def _unused_settings(recipe: Recipe) -> Iterator[Finding]:
    for key, name in _NEEDED_PLACEHOLDERS:
        if getattr(recipe, key) is not None and not recipe.hands_on(name):
            fix = f"Write {{{name}}} where the server takes it, in server.command or env, or remove {key}."
            yield Finding("error", f"{key} would not reach the server.", fix, code="unused-setting")
    for key in _ENGINES_ONLY:
        if getattr(recipe, key) is not None:
            fix = "Remove it, and put the server's own flag in server.command."
            yield Finding("error", f"{key} is not available for a custom server.", fix, code="not-available")
    if recipe.context and not recipe.hands_on("context"):
        cause = f"Clients are told of a context of {recipe.context} tokens, but the server is not."
        fix = "Write {context} where the server takes it, in server.command or env."
        yield Finding("warning", cause, fix, code="unused-setting")


PART = CustomRules()
