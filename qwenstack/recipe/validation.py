"""Merged layers to a Recipe, or to errors that point at the line that caused them."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pydantic import ValidationError

from qwenstack.errors import InputError
from qwenstack.findings import Finding
from qwenstack.recipe.keys import SECTIONS
from qwenstack.recipe.layers import Layer
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import API_KEY_VARIABLE, is_secret_name, looks_secret
from qwenstack.yamlio import KeyPath

_MOST_ERRORS = 10
# A flag or a variable for a secret, with a value that is not the name of a variable. Flags may be abbreviated.
_SECRET_ARGUMENT = re.compile(
    r"(?:(?<![\w-])(?:--(?:[a-z-]+-)?(?:api[-_]?k(?:ey?|eys)?|(?:hf|auth|access)[-_]token|password)|-hft)[= ]+"
    r"|\b(?:[A-Z_]+_)?(?:API_?KEY|TOKEN|SECRET|PASSWORD)=)[\"']?[^\s$\"']"
)
_PLAIN_WORDS = {
    "int_parsing": "should be a whole number",
    "int_from_float": "should be a whole number",
    "float_parsing": "should be a number",
    "bool_parsing": "should be true or false",
    "model_type": "should be a mapping of `key: value` lines",
    "dict_type": "should be a mapping of `key: value` lines",
    "string_pattern_mismatch": "has a form or a character that cannot be used here",
    "string_type": "should be a single value",
}


def validate(data: dict[str, Any], layers: Sequence[Layer], key_variable: Callable[[Recipe], str]) -> Recipe:
    """`key_variable` tells where the engine looks for its API key."""
    try:
        recipe = Recipe.model_validate(data)
    except ValidationError as error:
        # A union reports one error per alternative, and the last is the most telling.
        by_key = {found["loc"][: 2 if found["loc"][0] == "flags" else None]: found for found in error.errors()}
        findings = [_explain(key, found, layers) for key, found in list(by_key.items())[:_MOST_ERRORS]]
        raise InputError.from_findings(findings) from None
    if findings := list(_secrets(recipe, layers, key_variable(recipe))):
        raise InputError.from_findings(findings)
    return recipe


def place_of(path: KeyPath, layers: Sequence[Layer]) -> str:
    def depth(layer: Layer) -> int:
        inner = layer.data.get(str(path[0]))
        if isinstance(inner, dict) and len(path) > 1 and path[1] in inner:
            return 2
        return 1 if path[0] in layer.data else 0

    return max(reversed(layers), key=depth).place(path)


def _explain(path: KeyPath, error: Any, layers: Sequence[Layer]) -> Finding:
    key = ".".join(map(str, path))
    place = place_of(path, layers)
    if error["type"] == "missing":
        return Finding(
            "error", f"{place}: {key} is missing.", "Add it, or start from a built-in recipe with `extends`."
        )
    problem = _PLAIN_WORDS.get(error["type"]) or re.sub(r"^(Value error,|Input|String|List) ", "", error["msg"])
    section = SECTIONS.get(str(path[0])) if len(path) > 1 else None
    field = (section or Recipe).model_fields.get(str(path[1 if section else 0]))
    value = "" if path[0] == "env" or isinstance(error["input"], dict) else f" (got {str(error['input'])[:80]!r})"
    about = f" {key}: {field.description}" if field else ""
    return Finding("error", f"{place}: {key} {problem}{value}.", f"Change the value.{about}", code="bad-value")


def _secrets(recipe: Recipe, layers: Sequence[Layer], key_variable: str) -> Iterator[Finding]:
    for name in {key_variable} & {*recipe.pass_env, *recipe.env} | {n for n in recipe.env if is_secret_name(n)}:
        fix = f"export {API_KEY_VARIABLE}" if name == key_variable else f"export it and list it: pass_env: [{name}]"
        place = place_of(("env", name) if name in recipe.env else ("pass_env",), layers)
        yield Finding(
            "error", f"{place}: {name} is a secret, and recipes hold none.", f"Remove it, then {fix}", code="secret"
        )
    for path, text in _texts(recipe.to_data()):
        if (looks_secret(text) or _SECRET_ARGUMENT.search(text)) and not (path[0] == "env" and is_secret_name(path[1])):
            yield Finding(
                "error",
                f"{place_of(path, layers)}: {'.'.join(path)} holds a key, a token or a password.",
                f"Remove it. Export {API_KEY_VARIABLE} or HF_TOKEN, or export a variable and name it under pass_env.",
                code="secret",
            )


def _texts(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Every text in a recipe, with its key. A list's words are joined, as they are on a command line."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _texts(item, (*path, key))
    elif path[0] == "flags":
        yield path, f"--{path[1].lstrip('-')} {value}"
    else:
        yield path, " ".join(map(str, value)) if isinstance(value, list) else str(value)
