"""Reads a YAML file of plain data that somebody else wrote."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from qwenstack.errors import InputError
from qwenstack.redaction import printable
from qwenstack.yamlio import Document

M = TypeVar("M", bound=BaseModel)
_VERSION = "1"


def read_data(form: type[M], text: str, source: str) -> M:
    document = Document(text, source)  # which explains bad syntax, and limits depth and aliases
    if not isinstance(document.data, dict):
        raise InputError(f"{source} holds no `key: value` lines.", "Check that it is the file you meant.")
    # Checked first: a newer format's new keys would otherwise be reported as mistakes.
    if (version := document.data.get("version", _VERSION)) != _VERSION:
        cause = f"{source} has format {printable(str(version)[:20])}, and this qwenstack reads {_VERSION}."
        raise InputError(cause, "Upgrade qwenstack.", code="newer-format")
    try:
        return form.model_validate(YAML(typ="safe", pure=True).load(text))
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        problem = printable(f"{key}{': ' if key else ''}{first['msg'].removeprefix('Value error, ')}")
        raise InputError(f"{document.place(first['loc'])}: {problem}.", "Correct it, or tell its author.") from None
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"{source} cannot be read.", "Correct it.", evidence=printable(str(error)[:200])) from None
