"""Any text gives a recipe or an InputError, within the limits."""

import random
import re
from textwrap import dedent

import pytest

from qwenstack.compose.render import render
from qwenstack.errors import InputError
from qwenstack.findings import errors_in
from qwenstack.importing.command import import_text
from qwenstack.importing.reading import OverLimit, Reading
from tests.importing.helpers import engine_service, reloaded, rendered
from tests.importing.shells.test_sh import SCRIPTS
from tests.importing.test_pastes import VLLM_PASTES, WINDOWS_PASTES

SEEDS = [dedent(text) for text in [*VLLM_PASTES.values(), *WINDOWS_PASTES.values()]]
SEEDS += [script.replace("show", "llama-server -m /q.gguf --x") for script in SCRIPTS]
SEEDS += [
    "docker run --gpus device=0 -v /a:/models:ro --mount src=/b,dst=/c --ulimit a=1 -e A=1 -l a=b -m 1g --device /d "
    "-p [::1]:1:8080 -w /models x/llama.cpp -m q.gguf --mmproj /c/p.gguf --lora /c/l --api-key k --no-mmap",
    "services:\n a:\n  image: vllm/vllm-openai\n  command: [a/b, --nnodes, 2, --master-addr, 10.0.0.1]\n"
    "  environment: {NCCL_SOCKET_IFNAME: e}\n  ulimits: {memlock: {soft: -1}}\n  ipc: host\n  runtime: nvidia\n"
    "  volumes: [{type: bind, source: a, target: /a}]\n  deploy: {resources: {limits: {memory: 1g}}}\n  env_file: e",
    "model: a/b\ncontainer: x/y\nmods: [m]\ndefaults: {n: 4096, j: {a: 1}}\nenv: {A: '{config.n}'}\n"
    "command: vllm serve {model} --max-model-len {n} --hf-overrides '{j}'",
]
PIECES = [piece for seed in SEEDS for piece in re.findall(r"\w+|\W", seed)]
PIECES += ["$U", "${", "$(", "<<E\n", "[]", "{}", "\u00b2", "\u0663", "\x1b", "\x0c", "9" * 30, "~x", "%U%", "@{"] * 20


def mutated(chance):
    pieces = re.findall(r"\w+|\W", chance.choice(SEEDS))
    for _ in range(chance.randint(1, 5)):
        start = chance.randrange(len(pieces) + 1)
        pieces[start : start + chance.choice([0, 0, 1, 1, 3])] = chance.choices(PIECES, k=chance.choice([0, 1, 1, 2]))
    return "".join(pieces)


def command_of(data, folder):
    return engine_service(rendered(data, folder))["command"]


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_launch_is_refused_or_gives_a_recipe_that_holds(seed, tmp_path):
    chance, accepted = random.Random(seed), 0
    for attempt in range(150):
        text = mutated(chance)
        try:
            result = import_text(text, Reading("x"))
        except InputError as error:
            assert "\0" not in str(error), text
            assert error.findings[0].fix, text
            continue
        accepted += 1
        assert "\\x00" not in repr(result).replace("\\\\", ""), text
        recipe = reloaded(result.data, tmp_path)
        for flag in ("--max-model-len 4096", " -c 4096"):
            # Damage elsewhere may cut a flag off, but it must never give the flag another value.
            if re.search(rf"{flag}(?:\s|$)", text) and text.count(flag.split()[0]) == 1:
                assert recipe.context in (4096, None), text
        if attempt % 10 == 0 and not errors_in(result.findings):
            again = import_text(render(recipe), Reading("x.yml"))
            assert sorted(command_of(again.data, tmp_path)) == sorted(command_of(result.data, tmp_path)), text
    # An importer that refused everything would pass all of the above.
    assert accepted >= 150 // 4


PAST_A_LIMIT = {
    "doubling": "A=x\n" + "A=$A$A\n" * 60,
    "doubling array": "A=(x)\n" + 'A=("${A[@]}" "${A[@]}")\n' * 60,
    "doubling in cmd": "@echo off\nset A=x\n" + "set A=%A%%A%\n" * 60,
    "doubling in PowerShell": "$a = 'x'\n" + '$a = "$a$a"\n' * 60,
    "call tree": "f0() { :; }\n" + "".join(f"f{n + 1}() {{ f{n}; f{n}; f{n}; f{n}; }}\n" for n in range(12)) + "f12",
    "endless eval": "A='eval $A'\neval $A",
    "substitutions": "$(" * 5000,
    "defaults": "${A:-" * 5000,
    "branches": "if true; then " * 2000,
    "negations": "! " * 5000,
    "brackets in PowerShell": "$a = " + "(" * 5000,
    "branches in cmd": "@echo off\n" + "if exist a (\n" * 5000,
    "words": "a " * 100_000,
    "flags": "vllm serve a/b " + "--x " * 9000,
    "placeholders in a circle": "container: x\ndefaults: {a: '{a}'}\ncommand: x {a}",
    "doubling placeholders": "container: x\ncommand: x {a0}\ndefaults:\n"
    + "".join(f"  a{n}: '{{a{n + 1}}} {{a{n + 1}}}'\n" for n in range(40)),
    "extends in a circle": "services:\n  a: {extends: a}",
}


@pytest.mark.parametrize("text", PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_input_past_a_limit_is_refused(text):
    with pytest.raises(OverLimit, match="limit of"):
        import_text(text, Reading("x"))
