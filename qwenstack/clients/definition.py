"""A client's YAML file: what it needs of a stack, and its settings with `<placeholders>` in them."""

import hashlib
import json
import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict
from ruamel.yaml import YAML

from qwenstack.clients.names import DATA_FOLDER
from qwenstack.clients.target import ServedStack
from qwenstack.compose.names import project_name
from qwenstack.plain import map_texts
from qwenstack.redaction import API_KEY_VARIABLE

ASSUMED_CONTEXT = 32768
_LONGEST_OUTPUT = 32768
_LONGEST_ID = 36
_PLACEHOLDER = re.compile(r"<(\w+)(?::(\w+))?>")
_KEY_REFERENCES = {
    "sh": f'"${{{API_KEY_VARIABLE}:?}}"',
    "python": f'os.environ["{API_KEY_VARIABLE}"]',
    "n8n": f'"={{{{ $env.{API_KEY_VARIABLE} }}}}"',
}


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Needs(_Strict):
    context: int = 0
    refuses_less: bool = False
    """Otherwise a shorter context only leaves too little room."""
    shape: str | None = None
    """What it sends: an entry of agents/shapes.yml."""
    versions: dict[str, str] = {}
    """By engine. Older versions are known to refuse its requests."""
    plain_model_name: bool = False


class SettingsFile(_Strict):
    folders: list[str]
    """The first whose variable is set."""
    names: list[str]
    """The last that exists, or else the first."""
    defaults: dict[str, Any] = {}
    """Set only where the file lacks them."""
    content: dict[str, Any]
    with_key: dict[str, Any] = {}
    """More content for a stack with a key. It names a variable, so it can be printed."""
    with_key_file: dict[str, Any] = {}
    """What --write adds in its place. It names `<key_file>`."""
    with_key_itself: dict[str, Any] = {}
    """The same for a client that reads no key file. It holds `<secret>`, so --file does not take it."""
    with_trust_file: dict[str, Any] = {}
    """More content for a stack with its own certificate authority. It names `<trust_file>`."""
    with_images: dict[str, Any] = {}
    cures: dict[str, dict[str, Any]] = {}
    """More content, for each cure of its shape."""
    for_each_model: str | None = None
    """The top key of `content` that is filled in again for every further model of a stack. `<entry>` names each."""


class ClientCommand(_Strict):
    """For --run. `<file_1>` and `<file_2>` are temporary files with the settings, and `<settings>` the first's text."""

    command: list[str]
    setting_flag: str = ""
    """Each of the first file's settings follows this flag, as `dotted.key=value`."""
    arguments_from_version: dict[int, list[str]] = {}
    """More arguments, by the first major version that takes them."""
    environment: dict[str, str] = {}
    key_variables: list[str] = []
    """They get the key, as QWENSTACK_API_KEY does."""
    content: dict[str, Any] = {}
    """Added to the first file, to shut out what the client's own files and variables may hold."""


class Definition(_Strict):
    name: str
    title: str
    needs: Needs = Needs()
    usually_from: Literal["here", "container"] = "here"
    script: str = ""
    """What is printed. Without one, the first file is."""
    script_with_key: str = ""
    preamble_with_key: str = ""
    script_cures: dict[str, str] = {}
    """One more line, for each cure of its shape."""
    files: list[SettingsFile] = []
    key_file: str = "<secret>"
    """The text of `<key_file>`."""
    keeps_keys_itself: bool = False
    """Its settings say nothing of a key, and its `advice` tells where one goes."""
    trust_variable: str = "NODE_EXTRA_CA_CERTS"
    """Names a file of certificate authorities to it."""
    trust_line: str = ""
    """Goes before its script for a stack with its own authority."""
    run: ClientCommand | None = None
    advice: list[str] = []
    advice_with_key: list[str] = []


def load_definition(name: str) -> Definition:
    return Definition.model_validate({"name": name} | YAML(typ="safe", pure=True).load(DATA_FOLDER / f"{name}.yml"))


class Placeholders:
    """Fills placeholders. `<model:sh>` quotes for a language; `<key:sh>` names the variable, never the key."""

    def __init__(
        self,
        target: ServedStack,
        model: str,
        url: str,
        cures: Collection[str] = (),
        more: Mapping[str, str] | None = None,
    ) -> None:
        context = target.context or ASSUMED_CONTEXT
        output = min(_LONGEST_OUTPUT, context // 4)
        request = {"model": model, "messages": [{"role": "user", "content": "Say hello."}], "max_tokens": output}
        self.has_key, self.cures = target.has_key, cures
        self.has_trust_file = bool(target.trust_file)
        self.takes_images = target.models[0] in target.with_images
        self._target, self._model, self._url, self._more = target, model, url, more or {}
        is_first = next(iter(target.served), model) in [model, *target.models]
        self.key_command = f"qwenstack key {target.name}" if target.is_stack else ""
        fetching = {"sh": f'"${{{API_KEY_VARIABLE}:-$({self.key_command})}}"'} if self.key_command else {}
        self._key_references = _KEY_REFERENCES | fetching
        self._values: dict[str, str | int] = {
            "url": url,
            "api": f"{url}/v1",
            "model": model,
            "provider": project_name(target.name),
            "short_id": _short_id(project_name(target.name)),
            "entry": project_name(target.name) + ("" if is_first else f"-{target.models[0]}"),
            "context": context,
            "output": output,
            "input": context - output,
            "takes_images": self.takes_images,
            "request": json.dumps(request),
            "key": "none",
            "trust_file": target.trust_file,
            "key_variable": f"{project_name(target.name)}_API_KEY".upper().replace("-", "_"),
            "key_helper": " || ".join(filter(None, [f"printenv {API_KEY_VARIABLE}", self.key_command])),
            **self._more,
        }

    def with_values(self, **more: str) -> "Placeholders":
        return Placeholders(self._target, self._model, self._url, self.cures, {**self._more, **more})

    def of_other_models(self) -> list["Placeholders"]:
        return [
            Placeholders(replace(self._target, models=[name], context=context), name, self._url, self.cures, self._more)
            for name, context in self._target.served.items()
            if name not in self._target.models
        ]

    def fill(self, template: Any) -> Any:
        return map_texts(template, self._filled, self._filled)

    def _filled(self, template: str) -> str | int:
        whole = _PLACEHOLDER.fullmatch(template)
        return self._values[whole[1]] if whole and not whole[2] else _PLACEHOLDER.sub(self._spelt, template)

    def _spelt(self, placeholder: re.Match[str]) -> str:
        name, language = placeholder.groups()
        if name == "key" and self.has_key:
            return self._key_references[language]
        value = self._values[name]
        text = json.dumps(value) if isinstance(value, bool) else str(value)
        if language in {None, "text"}:
            return text
        return shlex.quote(text) if language == "sh" else json.dumps(text, ensure_ascii=False)


def _short_id(name: str) -> str:
    if len(name) <= _LONGEST_ID:
        return name
    return f"{name[: _LONGEST_ID - 9]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
