"""What an engine hands to the chat template."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from qwenstack.engines import engine_for
from qwenstack.engines.argv import Flags
from qwenstack.engines.values import Version, template_path
from qwenstack.recipe.schema import Recipe


@dataclass(frozen=True)
class Templating:
    is_ours_to_read: bool = True
    """False where a flag picks a template that is neither the model's nor one at `path`."""
    path: str = ""
    """Of the template in the container. Empty for the model's own."""
    variables: Mapping[str, Any] = field(default_factory=dict)
    """What every request gives the template."""
    variables_flag: str = ""
    effort_map: Mapping[str, str] = field(default_factory=dict)
    """The reasoning efforts that the server replaces."""
    developer_role: Literal["kept", "renamed", "gathered"] = "kept"
    """`renamed` makes each a system message. `gathered` makes one of all, for a template that lacks the role."""
    late_system: Literal["kept", "gathered", "gathered-if-refused"] = "kept"
    """Whether the Messages API moves system messages to the top."""


TemplateReader = Callable[[Flags, Version], Templating]
"""An engine's `templating` part."""


def templating_for(recipe: Recipe) -> Templating:
    """Reads it from the server's command line. For an engine without that part, messages pass as they are."""
    engine = engine_for(recipe)
    if not engine.has("templating"):
        launch = engine.launch(recipe)
        path = template_path(recipe, {name: text for name, text in launch.files.items() if name.endswith(".jinja")})
        return Templating(is_ours_to_read=recipe.hands_on("chat_template"), path=path or "")
    flags = {name: value for name, value in engine.dialect.flags(recipe).items() if value is not None}
    return engine.templating(flags, engine.dialect.version(recipe))
