"""The public surface as short statements, such as `qwenstack up: -h takes no value`.

Each statement stays true when something is added beside it. None names a module, so code may move.
"""

import functools
import inspect
import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

from pydantic import BaseModel

import qwenstack
from tests.rig.cli import run

ROOT = Path(__file__).parents[2]

# Other names in an annotation are those of internal types.
_PUBLIC_TYPES = {"Mapping", "None", "Path", "bool", "dict", "float", "int", "list", "str", *qwenstack.__all__}
# Their keys are the user's data or a recipe's, not fields.
_MAPPINGS = {"addon_images", "changes", "env", "flags", "point", "recipe", "ulimits", "winner"}
# Whether a search has a winner is up to the clock.
_EITHER_WAY = {"tune: file", "tune: tuning.winner"}
_REQUIRES = " requires only "
_JSON_TYPES = {bool: "a boolean", int: "a number", float: "a number", str: "text", list: "a list", dict: "an object"}


def lost(released, today):
    """The released statements that no longer hold. Requiring less than before is no loss."""
    today = set(today)
    required = dict(fact.split(_REQUIRES) for fact in today if _REQUIRES in fact)

    def holds(fact):
        name, requires, then = fact.partition(_REQUIRES)
        return (
            set(json.loads(required[name])) <= set(json.loads(then)) if requires and name in required else fact in today
        )

    return [fact for fact in released if not holds(fact)]


def _requires(name, inputs):
    return name + _REQUIRES + json.dumps(sorted(inputs))


def python_api():
    for name in qwenstack.__all__:
        exported = getattr(qwenstack, name)
        yield f"{name} is exported"
        yield from _class(name, exported) if inspect.isclass(exported) else _signature(name, exported)


def _class(name, exported):
    ours = [base for base in exported.__mro__ if base.__module__.startswith("qwenstack")]
    for base in exported.__mro__[1:]:
        if base.__name__ in {*qwenstack.__all__, "BaseModel", "Exception"}:
            yield f"{name} is a {base.__name__}"
    if issubclass(exported, BaseModel):  # its signature is empty until its first use
        yield _requires(name, [key for key, field in exported.model_fields.items() if field.is_required()])
    else:
        yield from _signature(name, exported)
    members = {member for base in ours for member in [*vars(base), *inspect.get_annotations(base)]}
    if issubclass(exported, Exception):
        members |= vars(exported("cause")).keys()
        yield f"{name}.exit_code is {exported.exit_code}"
    for member in members:
        if not member.startswith("_") and member != "model_config":
            yield f"{name}.{member} exists"
            if inspect.isroutine(method := getattr(exported, member, None)):
                yield from _signature(f"{name}.{member}", method)


def _signature(name, function):
    signature = inspect.signature(function)
    required = []
    for position, parameter in enumerate(each for each in signature.parameters.values() if each.name != "self"):
        label = f"{name}({parameter.name})"
        if parameter.kind in {parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD}:
            yield f"{label} is at position {position}"
        if parameter.kind in {parameter.KEYWORD_ONLY, parameter.POSITIONAL_OR_KEYWORD}:
            yield f"{label} is a keyword"
        if isinstance(parameter.default, str | int | tuple | None):
            yield f"{label} defaults to {parameter.default!r}"
        if parameter.default is parameter.empty and parameter.kind not in {
            parameter.VAR_POSITIONAL,
            parameter.VAR_KEYWORD,
        }:
            required.append(parameter.name)
        yield from (f"{label} has {kind} in its type" for kind in _types_in(parameter.annotation))
    yield _requires(name, required)
    if not inspect.isclass(function):
        yield from (f"{name} has {kind} in its return type" for kind in _types_in(signature.return_annotation))


def _types_in(annotation):
    return _PUBLIC_TYPES.intersection(re.findall(r"\b\w+\b(?!\.)", inspect.formatannotation(annotation)))


@functools.cache
def command_line():
    return [*_scripts(), *_help_page()]


def _scripts():
    for script, target in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"].items():
        start = "import pkgutil, sys; sys.exit(pkgutil.resolve_name(sys.argv.pop(1))())"
        said = subprocess.check_output([sys.executable, "-c", start, target, "--version"], text=True)
        yield f"the script {script} starts {said.split()[0]}"


def _help_page(*words):
    page, command = run(*words, "--help", check=True).stdout, " ".join(["qwenstack", *words])
    yield f"{command} exists"
    arguments, options = _entries(page, "Arguments"), _entries(page, "Options")
    for position, (head, about) in enumerate(arguments):
        yield f"{command}: takes argument {position}"
        if "list[" in head:
            yield f"{command}: argument {position} repeats"
        if "One of " in about:
            choices = re.findall(r"[\w-]+", about.partition("One of ")[2].partition(".")[0])
            yield from (f"{command}: argument {position} takes {choice}" for choice in choices)
    inputs = [*((f"argument {position}", about) for position, (_, about) in enumerate(arguments)), *options]
    yield _requires(command, [name for name, about in inputs if "required]" in about])
    for head, _ in options:
        names = re.findall(r"(?:^| )(--?[a-z][\w-]*)", head)
        value = head.rpartition(names[-1])[2].strip()
        yield from (f"{command}: {name} takes {'a' if value else 'no'} value" for name in names)
        yield from (f"{command}: {name} is {names[-1]}" for name in names if not name.startswith("--"))
        if re.fullmatch(r"[<\[][a-z-]+(\|[a-z-]+)+[>\]]", value):
            yield from (f"{command}: {names[-1]} takes {choice}" for choice in value[1:-1].split("|"))
    for name, _ in _entries(page, "Commands"):
        yield from _help_page(*words, name)


def _entries(page, heading):
    """What stands under a heading: each entry's first column, and its description."""
    section = "".join(re.findall(rf"^{heading}:\n((?:  .*\n)+)", page, re.MULTILINE))
    entries = [re.split(r"\s{2,}", entry.strip()) for entry in re.split(r"\n(?=  \S)", section) if entry]
    return [(head, " ".join(about)) for head, *about in entries]


def recipes():
    for recipe in json.loads(run("list", "--json", check=True).stdout)["recipes"]:
        yield f"{qwenstack.load_recipe(recipe['name']).name} is built in"
    schema = json.loads((ROOT / "recipe.schema.json").read_text())

    def keys(node, path):
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]]
        for name, field in node.get("properties", {}).items():
            key = f"{path}.{name}".lstrip(".")
            yield f"{key} is a key"
            yield from keys(field, key)
        for choice in node.get("anyOf", []):
            yield from keys(choice, path)
        if "items" in node:
            yield from keys(node["items"], f"{path}[]")
        yield from (f"{path} takes {value}" for value in node.get("enum", []))

    yield from keys(schema, "")


def stack_variables():
    for file in (ROOT / "stacks").glob("*.yml"):
        # In a comment a variable does nothing, and `$$` is a dollar sign.
        text = re.sub(r"(?m)(^|\s)#.*|\$\$", "", file.read_text())
        yield from (f"{file.name} reads {name}" for name in re.findall(r"\$\{?([A-Za-z_]\w*)", text))


def outcomes(done):
    for label, (_, result) in done.items():
        yield f"{label} exits {result.returncode}"
        if "--json" in result.args:
            yield from _fields(label, json.loads(result.stdout), "")


def _fields(label, value, path):
    if path:
        yield f"{label}: {path}"
        if value is not None and f"{label}: {path}" not in _EITHER_WAY:
            yield f"{label}: {path} is {_JSON_TYPES[type(value)]}"
    if isinstance(value, list):
        for item in value:
            yield from _fields(label, item, f"{path}[]")
    elif isinstance(value, dict) and path.rpartition(".")[2] not in _MAPPINGS:
        for key, item in value.items():
            yield from _fields(label, item, f"{path}.{key}".lstrip("."))
