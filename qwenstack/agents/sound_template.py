"""Gives a recipe the chat template with which no known agent's message is refused or lost."""

from contextlib import suppress
from typing import Any

from qwenstack.agents.faults import RAISES, Fault, TemplateTest, faults_in, is_ended, prompts_of
from qwenstack.agents.repair import repaired
from qwenstack.agents.shapes import shapes
from qwenstack.engines.templating import Templating, templating_for
from qwenstack.errors import QwenstackError
from qwenstack.hub.chat_template import chat_template
from qwenstack.recipe.members import members
from qwenstack.recipe.schema import Recipe

_KEYS = {"chat_template", "template_text", "repair_template"}


def with_sound_templates(recipe: Recipe) -> Recipe:
    """Repair the template of each model whose files are on this machine, if that ends a fault."""
    models = members(recipe)
    first, *others = settled = [_settled(model) for model in models]
    if settled == models:
        return recipe
    changes: dict[str, Any] = first.model_dump(include=_KEYS)
    if listed := recipe.more_models:
        pairs = zip(listed.items(), others, strict=True)
        changes["more_models"] = {name: entry | model.model_dump(include=_KEYS) for (name, entry), model in pairs}
    return recipe.model_copy(update=changes)


def _settled(recipe: Recipe) -> Recipe:
    as_it_came = recipe.model_copy(update={"repair_template": False})
    with suppress(QwenstackError):  # the review that follows says why a template cannot be read
        if recipe.repair_template and (own := chat_template(as_it_came)):
            repaired_recipe = recipe.model_copy(update={"chat_template": None, "template_text": repaired(own)})
            in_use, templating = chat_template(recipe), templating_for(repaired_recipe)
            # A built-in template is chosen by the model's name, so it stays only if the model's own bears it out.
            if in_use and in_use != own and _prompts(in_use, templating) == _prompts(repaired(own), templating):
                return recipe
            if _is_better(_faults(own, templating_for(as_it_came)), _faults(repaired(own), templating)):
                return repaired_recipe
            return recipe if in_use == own else as_it_came
    return recipe


def _prompts(template: str, templating: Templating) -> list[object]:
    return [prompts_of(TemplateTest(template, templating, shapes()[name])) for name in ("claude-code", "tools")]


def _faults(template: str, templating: Templating) -> list[list[Fault]]:
    return faults_in([TemplateTest(template, templating, shape) for shape in shapes().values()])


def _is_better(before: list[list[Fault]], after: list[list[Fault]]) -> bool:
    """Some agent's fault has ended, and no agent is newly refused."""
    pairs = list(zip(before, after, strict=True))
    if any(_is_refused(new) and not _is_refused(old) for old, new in pairs):
        return False
    return any(is_ended(fault, new) for old, new in pairs for fault in old)


def _is_refused(faults: list[Fault]) -> bool:
    return any(fault.code == RAISES for fault in faults)
