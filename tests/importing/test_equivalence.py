"""Import, then render, gives an equivalent engine command line, and names whatever it adds.

Launches are drawn from the flag catalogs. The comparison uses a reader of its own, not the product's.
"""

import json
import random
import re
import shlex
import tomllib

import pytest

from qwenstack.engines import engine_named
from qwenstack.errors import InputError
from qwenstack.findings import errors_in
from qwenstack.importing.command import import_text
from qwenstack.importing.reading import Reading
from tests.importing.helpers import engine_service, notes_of, rendered

LAUNCHES = {
    "vllm": ("vllm", "vllm/vllm-openai:v0.28.0", ["vllm", "serve"], ["Qwen/Q"]),
    "vllm fork": ("vllm", "example/node:latest", ["vllm", "serve"], ["Qwen/Q"]),
    "llamacpp": ("llamacpp", "ghcr.io/ggml-org/llama.cpp:server-cuda-b9246", ["llama-server"], ["-hf", "Qwen/Q"]),
    "llamacpp fork": ("llamacpp", "example/fork:latest", ["llama-server"], ["-hf", "Qwen/Q"]),
}
# These move out of the command line by design, and have tests of their own.
MOVED = re.compile(
    r"host|port|model|model-url|hf-\w+|mmproj.*|api-key.*|chat-template(-file)?|config|log-file|help|version"
    r"|list-devices|nnodes|load-mode|mlock|direct-io|cpu-moe"
)
OF_EVERY_STACK = {"host", "port", "hf-repo", "served-model-name", "api-key-file", "middleware"}
TEXTS = ["7", "2048", "0.5", "-1", "word", "two words", "it's", "a$b ${c}", "x,y:z=1", '{"a": [1, "b c"]}', "é #;&"]
VALUES = {
    "reasoning": ["on", "off"],
    "flash-attn": ["on", "auto"],
    "fit": ["on", "off"],
    "spec-type": ["draft-mtp", "ngram-mod", "mtp:n_max=2,p_min=0.1"],
    "cache-type-k": ["q8_0", "f16"],
    "cache-type-v": ["q8_0", "f16"],
    "kv-cache-dtype": ["fp8", "auto"],
    "quantization": ["awq", "fp8"],
    "gpu-memory-utilization": ["0.5", "0.85"],
    "tensor-split": ["1,2"],
    "alias": ["one", "one,two"],
    "chat-template-kwargs": ['{"a": 1}'],
    "override-generation-config": ['{"temperature": 0.6}'],
    "default-chat-template-kwargs": ['{"enable_thinking": false}', '{"enable_thinking": true, "a": 1}'],
    "speculative-config": ['{"method": "mtp", "num_speculative_tokens": 2}', '{"method": "dflash", "model": "a/b"}'],
}
FORMS = [
    lambda image, words: shlex.join(["docker", "run", "--entrypoint", words[0], image, *words[1:]]),
    lambda image, words: shlex.join(["docker", "run", image, "bash", "-c", "exec " + shlex.join(words)]),
    lambda image, words: json.dumps({"services": {"a": {"image": image, "entrypoint": words}}}).replace("$", "$$"),
    lambda image, words: f"image: {image}\ncommand: >\n  {shlex.join(words)}".replace("$", "$$"),
    lambda image, words: f"container: {image}\ncommand: |\n  {shlex.join(words)}",
]


def drawn(chance, engine, is_fork):
    """Uses of flags, each a spelling and its values. Flags that have a recipe field come up most."""
    flags = [flag for name, flag in engine.dialect.catalog.flags.items() if not MOVED.fullmatch(name)]
    special = [flag for flag in flags if flag.name in {*VALUES, *engine.dialect.fields.values()}]
    kinds = tomllib.loads((engine.folder / "numbers.toml").read_text())
    numeric = {name for kind, names in kinds.items() for name in names if kind != "biases"}
    uses = []
    for flag in {flag.name: flag for flag in chance.sample(special, 3) + chance.sample(flags, 4)}.values():
        choices = VALUES.get(flag.name) or (["7", "4096"] if flag in special or flag.name in numeric else TEXTS)
        for _ in range(chance.choice([1, 2]) if flag.repeat else 1):
            count = {"?": 1, "+": chance.randint(1, 3)}.get(flag.values) or int(flag.values)
            uses.append([chance.choice([*flag.names, *flag.negations]), *chance.choices(choices, k=count)])
    if is_fork:
        uses += [[chance.choice(["--novel", "-zq"]), *chance.choices(TEXTS, k=chance.randint(0, 2))] for _ in "12"]
    chance.shuffle(uses)
    return uses


def settings(words, catalog):
    """What each flag says, under its long name."""
    said, values = {}, []
    for word in words:
        spelling, equals, attached = word.partition("=")
        if not re.fullmatch(r"--?[A-Za-z][\w.-]*", spelling):
            values.append(word)
            continue
        flag = catalog.spellings.get(spelling)
        values = said.setdefault(flag.name if flag else spelling, [])
        values += ["no"] if flag and spelling in flag.negations else [] if flag else ["|"]
        values += [attached] if equals else []
    return {name: plain(values, catalog.flags.get(name)) for name, values in said.items()}


def plain(values, flag):
    if flag and flag.repeat == "comma":
        return ",".join(values)
    return [json.loads(value) if value.startswith('{"') else value for value in values]


@pytest.mark.parametrize("kind", LAUNCHES)
def test_the_rendered_command_line_says_what_the_launch_said(kind, tmp_path):
    name, image, program, model = LAUNCHES[kind]
    chance, engine, compared = random.Random(kind), engine_named(name), 0
    for _ in range(40):
        uses = drawn(chance, engine, "fork" in kind)
        words = [word for use in uses for word in use]
        text = chance.choice(FORMS)(image, program + model + words)
        try:
            result = import_text(text, Reading("x"))
        except InputError:
            continue
        if errors_in(result.findings):
            continue
        compared += 1
        command = [word.replace("$$", "$") for word in engine_service(rendered(result.data, tmp_path))["command"]]
        before, after = settings(words, engine.dialect.catalog), settings(command, engine.dialect.catalog)
        assert "Qwen/Q" in command, text
        if "middleware" in before:
            after["middleware"].remove("qwenstack_guard.RequireKey")
        for flag, value in before.items():
            assert after.get(flag) == value, f"{flag} in {text}"
        for flag in after.keys() - before.keys() - OF_EVERY_STACK:
            is_default = (flag, after[flag]) in [("reasoning-budget", ["-1"]), ("threads-batch", before.get("threads"))]
            spellings = engine.dialect.catalog.flags[flag].names | engine.dialect.catalog.flags[flag].negations
            assert is_default or any(spelling in notes_of(result) for spelling in spellings), f"{flag} in {text}"
    assert compared >= 34
