from dataclasses import replace

from qwenstack.clients.connect import describe
from qwenstack.clients.definition import load_definition
from qwenstack.clients.target import Target
from qwenstack.facts.families import family_of

TARGET = Target("demo", "vllm", "0.28.0", ["qwen"], 131072, False, "127.0.0.1", 9001, 8000, False, family_of("Qwen3.6"))


def connection(client, place=None, docker_url=None, failed=None, **changes):
    return describe(load_definition(client), replace(TARGET, **changes), place, docker_url, failed)


def said(made):
    return "\n".join(map(str, made.findings))
