"""Reads which architectures and parsers a release of an engine has, into qwenstack/engines/ENGINE/support.json.

    python -m scripts.support_catalog vllm 0.36.0=SOURCE_DIR
    python -m scripts.support_catalog llamacpp b12651=SOURCE_DIR

flag_catalog.py calls it for each source that it reads. Call it directly for a release whose flags are not kept.
"""

import ast
import json
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from qwenstack.engines import engine_named
from qwenstack.engines.support import ARCHITECTURE
from qwenstack.engines.values import version_number

Names = dict[str, set[str]]
_NOT_LOADED = {"_PREVIOUSLY_SUPPORTED_MODELS", "_OOT_SUPPORTED_MODELS"}


def table_keys(file: Path, suffix: str) -> set[str]:
    """The keys of the module's dictionaries whose names end so."""
    keys: set[str] = set()
    for node in ast.parse(file.read_text()).body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, ast.Dict):
            name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            if name.endswith(suffix) and name not in _NOT_LOADED:
                keys |= {str(key.value) for key in node.value.keys if isinstance(key, ast.Constant)}
    return keys


def vllm_names(source: Path) -> Names:
    package = source / "vllm"
    return {
        ARCHITECTURE: table_keys(package / "model_executor/models/registry.py", "_MODELS"),
        "tool-call-parser": table_keys(package / "tool_parsers/__init__.py", "_TO_REGISTER"),
        "reasoning-parser": table_keys(package / "reasoning/__init__.py", "_TO_REGISTER"),
    }


def llamacpp_names(source: Path) -> Names:
    """It takes its parsers from a model's chat template, so they have no names."""
    text = (source / "src/llama-arch.cpp").read_text()
    return {ARCHITECTURE: set(re.findall(r'\{ *LLM_ARCH_\w+, *"([\w.-]+)" *\}', text))}


def with_release(data: dict[str, Any], version: str, found: Names) -> dict[str, Any]:
    """Each name is kept under the first and the last version that has it."""
    result: dict[str, Any] = {"versions": sorted({*data.get("versions", []), version}, key=version_number)}
    for section, names in found.items():
        seen = {name: ends.split() for ends, listed in data.get(section, {}).items() for name in listed.split()}
        spans = defaultdict(list)
        for name in sorted({*seen, *names}):
            ends = sorted([*seen.get(name, []), *([version] if name in names else [])], key=version_number)
            spans[f"{ends[0]} {ends[-1]}"].append(name)
        result[section] = {ends: " ".join(spans[ends]) for ends in sorted(spans)}
    return result


def main(engine: str, *sources: str) -> None:
    readers = {"vllm": vllm_names, "llamacpp": llamacpp_names}
    if engine not in readers or not sources or not all("=" in source for source in sources):
        sys.exit(f"Give {' or '.join(readers)}, and then VERSION=SOURCE.\n\n{__doc__}")
    file = engine_named(engine).folder / "support.json"
    data = json.loads(file.read_bytes()) if file.exists() else {}
    for version, _, path in (source.partition("=") for source in sources):
        try:
            found = readers[engine](Path(path))
        except (OSError, SyntaxError) as error:
            sys.exit(f"{path} cannot be read as a release of {engine} ({error!r}). Nothing was changed.")
        if empty := [section for section, names in found.items() if not names]:
            sys.exit(f"{path} lists no {empty[0]}, so its table has moved. Nothing was changed.")
        data = with_release(data, version, found)
    file.write_text(json.dumps(data, indent=1) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:] or [""])
