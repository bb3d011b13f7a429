"""Only an engine's own folder knows it. import-linter holds the layers; this holds the words."""

import ast
import re
from collections import Counter
from pathlib import Path

import qwenstack
from qwenstack.engines import all_engines, engine_folders
from qwenstack.engines.llamacpp.versions import forks
from qwenstack.recipe.schema import ENGINE_KEYS

PACKAGE = Path(qwenstack.__file__).parent
FOLDERS = engine_folders().values()


def nodes(files):
    for file in files:
        tree = ast.parse(file.read_text())
        docstrings = {statement.value for statement in ast.walk(tree) if isinstance(statement, ast.Expr)}
        yield from ((file, node) for node in ast.walk(tree) if node not in docstrings)


def test_no_code_outside_an_engines_folder_names_an_engine_or_a_fork():
    names = [*forks(), *(word for engine in all_engines() for word in (engine.name, engine.title)), "llama-", "LLAMA_"]
    named = re.compile(rf"(?<![a-z])({'|'.join(map(re.escape, names))})(?!er\b)", re.IGNORECASE)
    outside = [file for file in PACKAGE.rglob("*.py") if not any(map(file.is_relative_to, FOLDERS))]
    words = ((file, word) for file, node in nodes(outside) for _, word in ast.iter_fields(node))
    assert [f"{file.name}: {word}" for file, word in words if isinstance(word, str) and named.search(word)] == []


def test_rules_memory_and_tuning_read_the_settings_and_not_the_recipes_flags():
    readers = [
        file
        for folder in FOLDERS
        for pattern in ("*rules.py", "memory/*.py", "tuning.py", "native.py")
        for file in folder.glob(pattern)
    ]
    raw = {"flags", "env", *ENGINE_KEYS} - {"cluster", "server"}
    read = (f"{file.name}: {ast.unparse(node)}" for file, node in nodes(readers) if isinstance(node, ast.Attribute))
    assert len(readers) > 10
    assert [text for text in read if re.search(rf"\brecipe\.({'|'.join(raw)})$", text)] == []


def test_a_class_name_is_defined_once():
    statements = (node for file in PACKAGE.rglob("*.py") for node in ast.parse(file.read_text()).body)
    names = Counter(node.name for node in statements if isinstance(node, ast.ClassDef) and node.name[0] != "_")
    assert [name for name, count in names.items() if count > 1] == []
