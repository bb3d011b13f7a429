"""An engine's command line: from a recipe to flags and settings, and from somebody's flags back to recipe keys."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Generic

from qwenstack.engines.argv import Flags, Syntax
from qwenstack.engines.base import Engine
from qwenstack.engines.catalog import Catalog
from qwenstack.engines.values import Fields, S, Version
from qwenstack.errors import InputError
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import API_KEY_VARIABLE

_SECRET_FLAGS = {"api-key": API_KEY_VARIABLE, "hf-token": "HF_TOKEN"}


class Dialect(ABC, Generic[S]):
    """Turns a recipe into `flags`, and those into the one `Settings` value that the other parts read."""

    engine: Engine
    port: ClassVar[int]
    """Where the server listens unless it is told."""
    fields: ClassVar[Mapping[str, str]]
    """Recipe keys that are exactly one flag, with that flag."""
    argparse: ClassVar[bool] = False
    help_flag: ClassVar[str] = "--help"

    @abstractmethod
    def flags(self, recipe: Recipe) -> Flags:
        """The server's command line, by long flag names."""

    @abstractmethod
    def resolve(self, flags: Flags, env: Mapping[str, str], version: Version) -> S:
        """What the server makes of that command line, with its defaults filled in."""

    @abstractmethod
    def snapshot_for(self, label: str) -> str | None:
        """The catalog version that is nearest to this one, or None if the label means nothing."""

    def fold_special(self, flags: Flags, fields: Fields) -> None:
        """Moves flags that do not map one to one out of `flags` and into `fields`."""

    def giving_way(self, built_in: Fields, inherited: Fields, layer: Fields) -> Fields:
        """Changes to inherited settings that would do harm beside this layer's.

        `built_in` holds those of them that come from a built-in recipe, which the user never asked for.
        """
        return {}

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.engine.folder / "flags.json")

    @cached_property
    def syntax(self) -> Syntax:
        return Syntax(self.catalog, self.argparse)

    def settings(self, recipe: Recipe) -> S:
        return self.resolve(self.flags(recipe), recipe.env, self.version(recipe))

    def version(self, recipe: Recipe) -> Version:
        return self.version_named(recipe.engine_version or self.engine.version_in(recipe.image) or "?")

    def version_named(self, label: str) -> Version:
        snapshot = self.snapshot_for(label.rstrip("?"))
        if snapshot is None:
            return Version(label.rstrip("?") or self.catalog.versions[-1], self.catalog.versions[-1], certain=False)
        return Version(label.rstrip("?"), snapshot, certain=not label.endswith("?"))

    def fold(self, spelt: Mapping[str, Any]) -> Fields:
        """Recipe fields for some flags. A flag that has a field becomes that field, so neither can hide the other."""
        flags: Flags = {}
        for spelling, value in spelt.items():
            self.syntax.add(flags, spelling, value)
        for name, variable in _SECRET_FLAGS.items():
            if name in flags:
                raise InputError(
                    f"--{name} would put a secret into the Compose file and the process list.",
                    f"Leave the flag out, and export {variable} instead.",
                )
        fields: Fields = {}
        self.fold_special(flags, fields)
        for field, name in (dict(self.fields) | {"model": "model", "port": "port"}).items():
            if name in flags and field not in fields:
                fields[field], flags[name] = flags[name], None
        # In its container the engine always listens everywhere, so only a narrower address says anything new.
        if (host := flags.pop("host", None)) not in (None, "0.0.0.0", "::"):
            fields["bind"] = host
        return fields | {"flags": flags}

    def read_flags(self, argv: Sequence[str]) -> Flags:
        flags, loose = self.syntax.read(argv)
        if loose and self.argparse and loose[0] == argv[0] and "model" not in flags:
            flags["model"] = loose.pop(0)
        if loose:
            raise InputError(
                f"{loose[0]!r} follows no {self.engine.title} flag that takes a value.",
                "Engine flags start with - or --. Quote a value that holds spaces; for a recipe field use --set.",
            )
        return flags


def keep_as_flag(flags: Flags, fields: Fields, field: str, name: str, pattern: str) -> None:
    """Leaves a value that the field cannot hold, such as `auto`, as a flag, and clears the field."""
    if re.fullmatch(pattern, str(flags.get(name))):
        fields[field] = None
