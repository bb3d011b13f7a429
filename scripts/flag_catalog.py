"""Regenerates qwenstack/engines/ENGINE/flags.json: which flags each engine version takes.

    flag_catalog.py vllm 0.20.0=SOURCE_DIR 0.22.1=SOURCE_DIR ...
    flag_catalog.py llamacpp turboquant=HELP.txt b9222=HELP.txt ...

Give versions oldest first. vLLM is read from its source without importing it. llama.cpp is read from the
output of `llama-server --help`, or from tools/server/README.md, which holds the same table.
"""

import ast
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

DATA = Path(__file__).parents[1] / "qwenstack/engines"
# Neither engine's help says what a second occurrence means, so these were read from the handlers.
JOINED_BY_COMMA = "override-tensor override-tensor-draft override-kv lora lora-scaled control-vector spec-type"
REPEATED = "logit-bias dry-sequence-breaker reverse-prompt middleware"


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
    text = source.read_text()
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


def merge(options: dict[str, list[Option]]) -> dict[str, dict[str, Any]]:
    """One entry per flag, however its spellings changed, named by its most widely accepted long spelling."""
    entries: list[dict[str, Any]] = []
    for version, found in options.items():
        for option in found:
            entry = next((e for e in entries if any(n.startswith("--") and n in e["names"] for n in option.names)), {})
            if not entry:
                entries.append(entry := {"names": {}, "negations": {}, "env": []})
            entry["values"] = option.values
            for key in ("names", "negations"):
                for name in getattr(option, key):
                    entry[key][name] = [*dict.fromkeys([*entry[key].get(name, []), version])]
            if option.env and option.env not in entry["env"]:
                entry["env"].append(option.env)
    flags = {}
    for entry in entries:
        ranked = sorted(entry["names"], key=lambda n: (not n.startswith("--"), -len(entry["names"][n])))
        name = "n-gpu-layers" if "--n-gpu-layers" in ranked else ranked[0].removeprefix("--")
        for key in ("names", "negations"):
            entry[key] = {n: "*" if len(seen) == len(options) else " ".join(seen) for n, seen in entry[key].items()}
        entry["repeat"] = "comma" if name in JOINED_BY_COMMA.split() else "again" if name in REPEATED.split() else ""
        flags[name] = {key: value for key, value in entry.items() if value}
    return dict(sorted(flags.items()))


def main(engine: str, *sources: str) -> None:
    read = {"vllm": vllm_version, "llamacpp": llamacpp_version}[engine]
    found = {version: read(Path(path)) for version, path in (source.split("=", 1) for source in sources)}
    sections = {
        "versions": {version: facts for version, (_, facts) in found.items()},
        "flags": merge({version: options for version, (options, _) in found.items()}),
    }
    blocks = [
        f'"{title}": {{\n' + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in rows.items()) + "\n}"
        for title, rows in sections.items()
    ]
    (DATA / engine / "flags.json").write_text("{" + ",\n".join(blocks) + "}\n")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
