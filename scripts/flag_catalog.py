"""Adds an engine release to qwenstack/engines/ENGINE/flags.json, and lists the built-in recipes that it affects.

    python -m scripts.flag_catalog vllm 0.36.0=SOURCE_DIR
    python -m scripts.flag_catalog llamacpp b12651=SOURCE_DIR
    python -m scripts.flag_catalog llamacpp turboquant=HELP.txt

The other versions stay as they are, and one that is there already is replaced. vLLM is read from its unpacked source or
wheel, without importing it. llama.cpp is read from the output of `llama-server --help`, or from the same table in its
source. A source also gives the architectures and parsers of support.json. Run scripts/generate.py afterwards.
"""

import ast
import json
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qwenstack import load_recipe
from qwenstack.engines import engine_named, lint
from qwenstack.engines.values import version_number
from qwenstack.recipe.builtins import builtin_names
from scripts import support_catalog

Data = dict[str, dict[str, Any]]
SPELLINGS = ("names", "negations")
# Neither engine's help says what a second occurrence means, so these were read from the handlers.
JOINED_BY_COMMA = "override-tensor override-tensor-draft override-kv lora lora-scaled control-vector spec-type"
REPEATED = "logit-bias dry-sequence-breaker reverse-prompt middleware"
REPEATS = dict.fromkeys(JOINED_BY_COMMA.split(), "comma") | dict.fromkeys(REPEATED.split(), "again")


@dataclass
class Option:
    names: list[str]
    values: str
    negations: list[str] = field(default_factory=list)
    env: str = ""


def llamacpp_entries(text: str) -> Iterator[tuple[str, str]]:
    """Each option's usage and description."""
    if rows := re.findall(r"^\| `(-.*?)` \| (.*)$", text, re.MULTILINE):
        yield from rows
        return
    for entry in re.split(r"\n(?=-{1,2}[a-z])", text, flags=re.IGNORECASE)[1:]:
        usage = re.match(r"(?:-[\w.-]+, +)*-[\w.-]+(?: \S+)*", entry)
        assert usage
        yield usage[0], entry[usage.end() :]


def llamacpp_options(text: str) -> Iterator[Option]:
    for usage, description in llamacpp_entries(text):
        if "has been removed" in description:
            continue
        spelled = re.match(r"(?:-[\w.-]+, +)*-[\w.-]+", usage)
        assert spelled
        names = re.split(r", +", spelled[0])
        placeholder = usage[spelled.end() :].strip()
        split = next((i for i, name in enumerate(names) if i and name.startswith("--no-")), len(names))
        if split < len(names) and not names[split - 1].startswith("--"):
            split -= 1
        values = "2" if re.fullmatch(r"[A-Z]+ [A-Z]+", placeholder) else "1" if placeholder else "0"
        env = re.search(r"\(env: (\w+)\)", description)
        yield Option(names[:split], values, names[split:], env[1] if env else "")


def llamacpp_version(source: Path) -> tuple[list[Option], dict[str, Any]]:
    text = (source / "tools/server/README.md" if source.is_dir() else source).read_text()
    allowed = re.search(r"--cache-type-k TYPE.*?allowed values: (.*?)(?:<br/>|\s*\(default)", text, re.DOTALL)
    assert allowed
    return list(llamacpp_options(text)), {"cache_types": re.findall(r"\w+", allowed[1])}


def annotated_fields(tree: ast.AST) -> Iterator[tuple[str, str, str]]:
    for owner in ast.walk(tree):
        if isinstance(owner, ast.ClassDef):
            for node in owner.body:
                if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
                    yield owner.name, node.target.id, ast.unparse(node.annotation)


def vllm_option(names: list[str], annotation: str) -> Option:
    kinds = set(re.sub(r"\[.*\]", "", annotation.removeprefix("SkipValidation[").removesuffix("]") + "]").split(" | "))
    kinds = {kind.rstrip("]").split("[")[0] for kind in kinds}
    if {"bool", "str"} <= kinds:
        return Option(names, "?")
    if "bool" in kinds:
        return Option(names, "0", ["--no-" + name[2:] for name in names if name.startswith("--")])
    is_json = names[0] in {"--allowed-origins", "--allowed-methods", "--allowed-headers", "--middleware"}
    return Option(names, "+" if kinds & {"list", "tuple", "set"} and not is_json else "1")


def vllm_version(source: Path) -> tuple[list[Option], dict[str, Any]]:
    package = source / "vllm"
    engine = ast.parse((package / "engine/arg_utils.py").read_text())
    frontend = ast.parse(next((package / "entrypoints").glob("*/cli_args.py")).read_text())
    configs = [ast.parse(path.read_text()) for path in sorted((package / "config").glob("*.py"))]
    types = {name: kind for tree in [*configs, engine] for _, name, kind in annotated_fields(tree)}
    options = [
        vllm_option(["--" + name.replace("_", "-")], kind)
        for owner, name, kind in annotated_fields(frontend)
        if owner.endswith("FrontendArgs") and "ClassVar" not in kind
    ]
    for call in [*ast.walk(engine), *ast.walk(frontend)]:
        if not (isinstance(call, ast.Call) and ast.unparse(call.func).endswith(".add_argument")):
            continue
        names = [str(node.value) for node in call.args if isinstance(node, ast.Constant)]
        if not names or not names[0].startswith("-"):
            continue
        names.sort(key=lambda name: not name.startswith("--"))
        text = ast.unparse(call)
        if "store_true" in text or "store_false" in text:
            options.append(Option(names, "0"))
        else:
            annotation = "bool" if "BooleanOptionalAction" in text else types.get(names[0][2:].replace("-", "_"), "str")
            options.append(vllm_option(names, annotation))
    cache = re.search(r"^CacheDType = Literal\[(.*?)\]", (package / "config/cache.py").read_text(), re.M | re.S)
    assert cache
    return options, {"cache_types": re.findall(r'"(\w+)"', cache[1])}


def age(version: str) -> tuple[int, ...]:
    """Forks, which have no number, come before every release."""
    return version_number(version.removeprefix("b")) if re.match(r"b?\d", version) else ()


def with_version(data: Data, version: str, options: Iterable[Option], facts: dict[str, Any]) -> Data:
    """A flag keeps its name however its spellings change, because recipes hold that name."""
    versions = dict(sorted((data["versions"] | {version: facts}).items(), key=lambda item: age(item[0])))

    def others(seen: str) -> set[str]:
        return set(data["versions"] if seen == "*" else seen.split()) - {version}

    flags = {
        name: entry | {key: {word: others(seen) for word, seen in entry.get(key, {}).items()} for key in SPELLINGS}
        for name, entry in data["flags"].items()
    }
    for option in options:
        long = [word for word in option.names if word.startswith("--")] or option.names
        # Several match when a release has made one flag of two.
        for name in [name for name, entry in flags.items() if entry["names"].keys() & long] or [long[0].lstrip("-")]:
            entry = flags.setdefault(name, {"names": {}, "negations": {}, "env": []})
            if all(age(known) <= age(version) for seen in entry["names"].values() for known in seen):
                entry["values"] = option.values
            for key in SPELLINGS:
                for word in getattr(option, key):
                    entry[key].setdefault(word, set()).add(version)
            entry["env"] = list(dict.fromkeys(filter(None, [*entry.get("env", []), option.env])))
            entry["repeat"] = REPEATS.get(name)
    stored = {name: as_stored(entry, list(versions)) for name, entry in sorted(flags.items())}
    return {"versions": versions, "flags": {name: entry for name, entry in stored.items() if "names" in entry}}


def as_stored(entry: dict[str, Any], versions: list[str]) -> dict[str, Any]:
    def listed(seen: set[str]) -> str:
        return "*" if len(seen) == len(versions) else " ".join(known for known in versions if known in seen)

    entry = entry | {key: {word: listed(seen) for word, seen in entry[key].items() if seen} for key in SPELLINGS}
    return {key: entry[key] for key in (*SPELLINGS, "env", "values", "repeat") if entry.get(key)}


def as_text(data: Data) -> str:
    blocks = [
        f'"{title}": {{\n' + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in rows.items()) + "\n}"
        for title, rows in data.items()
    ]
    return "{" + ",\n".join(blocks) + "}\n"


def affected_recipes(engine_name: str, version: str) -> Iterator[tuple[str, str]]:
    """Each built-in recipe that would not run unchanged on this version, with the reasons."""
    engine = engine_named(engine_name)
    for name in builtin_names():
        if (recipe := load_recipe(name)).engine != engine_name:
            continue
        moved = load_recipe(name, [f"engine_version={version}"])
        old, new = engine.launch(recipe).argv, engine.launch(moved).argv
        found = {word: engine.dialect.catalog.find(word) for word in new if word.startswith("--")}
        gone = [word for word, hit in found.items() if hit and not hit[0].spelling(version, negated=hit[1])]
        reasons = [f"{word} is not in {version}." for word in gone]
        if respelt := [word for word in old if word.startswith("--") and word not in new]:
            reasons.append(f"{' '.join(respelt)} would be written otherwise.")
        known = {finding.code for finding in lint(recipe)} | {"flag-not-in-version"}
        reasons += [finding.cause for finding in lint(moved) if finding.code not in known]
        if reasons:
            yield name, " ".join(reasons)


def main(engine: str, *sources: str) -> None:
    readers = {"vllm": vllm_version, "llamacpp": llamacpp_version}
    if engine not in readers or not sources or not all("=" in source for source in sources):
        sys.exit(f"Give {' or '.join(readers)}, and then VERSION=SOURCE.\n\n{__doc__}")
    file = engine_named(engine).folder / "flags.json"
    before = data = json.loads(file.read_bytes())
    paths = dict(source.split("=", 1) for source in sources)
    for version, path in paths.items():
        try:
            data = with_version(data, version, *readers[engine](Path(path)))
        except (OSError, AssertionError, StopIteration) as error:
            sys.exit(f"{path} cannot be read as a release of {engine} ({error!r}). Nothing was changed.")
    if trees := [f"{version}={path}" for version, path in paths.items() if Path(path).is_dir() and age(version)]:
        support_catalog.main(engine, *trees)
    file.write_text(as_text(data))
    print(f"New flags: {' '.join(sorted(data['flags'].keys() - before['flags'].keys())) or 'none'}")
    for version in paths:
        lines = [f"  {name}: {reasons}" for name, reasons in affected_recipes(engine, version)]
        print(f"Recipes that {version} would affect:", *lines or ["  none"], sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:] or [""])
