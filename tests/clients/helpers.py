from dataclasses import replace

from qwenstack.clients.connect import Evidence, describe
from qwenstack.clients.definition import load_definition
from qwenstack.clients.target import ServedStack
from qwenstack.facts.families import family_of
from qwenstack.measure.agent_trial import AgentOutcome

TARGET = ServedStack(
    "demo",
    "vllm",
    "0.28.0",
    ["qwen"],
    131072,
    False,
    "127.0.0.1",
    9001,
    "http://demo:8000",
    "qwenstack-demo_default",
    False,
    family_of("Qwen3.6"),
)


def connection(client, place=None, docker_url=None, failed=None, url=None, **changes):
    evidence = Evidence({shape: AgentOutcome(error) for shape, error in (failed or {}).items()})
    return describe(load_definition(client), replace(TARGET, **changes), place, docker_url, evidence, url)


def said(made):
    return "\n".join(map(str, made.findings))
