"""One place where a text starts an engine."""

from dataclasses import dataclass, field

from qwenstack.engines.importer import Importer
from qwenstack.engines.values import Fields
from qwenstack.findings import Finding
from qwenstack.importing.service import ComposeService
from qwenstack.importing.unknown import is_unknown


@dataclass(frozen=True)
class FoundLaunch:
    importer: Importer
    argv: list[str]
    """The engine's own arguments."""
    env: dict[str, str | None]
    program: list[str] = field(default_factory=list)
    """What the text runs to start the engine; empty where that is left to the image's entrypoint."""
    is_wrapped: bool = False
    """Whether that program is somebody's own, and not the server."""
    service: ComposeService | None = None
    """None outside a container."""
    label: str = ""
    folder: str = "."
    reached: bool = True
    notes: list[Finding] = field(default_factory=list)
    group: str = ""
    """Shared by the models that one proxy or router serves on one port."""
    names: list[str] = field(default_factory=list)
    """What that proxy or router calls this model."""
    fields: Fields = field(default_factory=dict)
    """Recipe settings that the file states outside the engine's command."""

    @property
    def may_name_model(self) -> bool:
        catalog, flags = self.importer.engine.dialect.catalog, {*self.importer.model_flags, self.importer.config_flag}
        named = [found[0] for word in self.argv if word[:1] == "-" and (found := catalog.find(word.partition("=")[0]))]
        named += filter(None, map(catalog.find_by_variable, self.env))
        has_operand = self.importer.model_is_positional and any("/" in word for word in self.argv)
        return has_operand or any(flag.name in flags for flag in named) or any(map(is_unknown, self.argv))
