"""The process that sandbox.py starts. It offers a template what Transformers does, and imports nothing of qwenstack."""

import json
import resource
import sys
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import count
from typing import Any, NoReturn

import jinja2
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

_MEMORY_MIB = 512
_PROMPT_KIB = 256


class _Generation(Extension):
    """Marks the assistant's part for training, and changes no text."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> list[jinja2.nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _environment() -> jinja2.Environment:
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols", _Generation]
    )
    environment.filters["tojson"] = lambda value, **options: json.dumps(value, **{"ensure_ascii": False} | options)
    # Time passes between the turns of a session, so a template that prints it shows as one that changes its start.
    moments = (datetime(2026, 1, 1) + timedelta(seconds=61 * step) for step in count())
    environment.globals |= {"raise_exception": _refuse, "strftime_now": lambda form: next(moments).strftime(form)}
    return environment


def _rendered(template: jinja2.Template, variables: dict[str, Any]) -> dict[str, str]:
    prompt = ""
    try:
        for piece in template.generate({"bos_token": "", "eos_token": ""} | variables):
            if len(prompt := prompt + piece) > _PROMPT_KIB << 10:
                sys.exit(f"it makes a prompt of more than {_PROMPT_KIB} KiB from a few lines")
    except MemoryError:
        raise
    except Exception as error:  # a template can cause any
        return {"error": str(error)[:300] or type(error).__name__}
    return {"prompt": prompt}


def main(seconds: int) -> None:
    for kind, limit in ((resource.RLIMIT_CPU, seconds), (resource.RLIMIT_AS, _MEMORY_MIB << 20)):
        with suppress(ValueError):  # a lower limit is in force already
            resource.setrlimit(kind, (limit, limit))
    task, environment = json.load(sys.stdin), _environment()
    try:
        templates = [environment.from_string(text) for text in task["templates"]]
        print(json.dumps([_rendered(templates[index], variables) for index, variables in task["jobs"]]))
    except jinja2.TemplateSyntaxError as error:
        sys.exit(f"line {error.lineno}: {error.message}")
    except MemoryError:
        sys.exit(f"it takes more than the limit of {_MEMORY_MIB} MiB")


if __name__ == "__main__":
    main(int(sys.argv[1]))
