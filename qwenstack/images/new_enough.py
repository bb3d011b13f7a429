"""An image that is new enough for a recipe's model, and that the host's driver can run."""

from collections.abc import Sequence

from qwenstack.engines import engine_for
from qwenstack.engines.needs import images_with, need_findings, needs_of, since, unmet
from qwenstack.engines.plan import ModelSource
from qwenstack.engines.preferences import Sizing
from qwenstack.engines.support import VersionSpan
from qwenstack.errors import QwenstackError
from qwenstack.facts.host import Host
from qwenstack.findings import Finding, errors_in
from qwenstack.images.compatibility import cuda_findings
from qwenstack.recipe.schema import Recipe


def support_findings(recipe: Recipe, host: Host, models: ModelSource) -> list[Finding]:
    """Where the recipe's engine is too old for its model or its parsers."""
    needs = needs_of(recipe, models)
    if not unmet(needs, recipe):
        return []
    cures = _cures(needs, recipe, host)
    return list(need_findings(needs, recipe, list(cures)))


def new_enough(recipe: Recipe, host: Host, models: ModelSource, also: Sequence[VersionSpan] = ()) -> Sizing:
    """Moves to the oldest known image that will do, if the recipe's will not. Raises if there is surely none."""
    # A stated version speaks for an architecture that is newer than every release that was read.
    needs = [*(need for need in needs_of(recipe, models) if need.first or not also), *also]
    engine = engine_for(recipe)
    if not (lacking := unmet(needs, recipe)):
        return Sizing()
    if not (cures := _cures(needs, recipe, host)):
        findings = list(need_findings(needs, recipe, []))
        if errors_in(findings):
            raise QwenstackError.from_findings(findings)
        return Sizing(reasons=tuple(map(str, findings)))
    image, trouble = next(iter(cures.items()))
    reason = f"The model needs {lacking[0].name}. {since(lacking[0], engine)}"
    if errors := errors_in(trouble):
        raise QwenstackError(f"{reason} {errors[0].cause}", errors[0].fix, code=errors[0].code)
    return Sizing({"image": image}, (f"{reason} So it runs on {image}.",))


def _cures(needs: Sequence[VersionSpan], recipe: Recipe, host: Host) -> dict[str, list[Finding]]:
    """The images that have what is needed, each with what speaks against it on this host. The best comes first."""
    trouble = {
        image: cuda_findings(recipe.model_copy(update={"image": image, "build": None}), host)
        for image in images_with(needs, engine_for(recipe), recipe.image)
    }
    return dict(sorted(trouble.items(), key=lambda each: (bool(errors_in(each[1])), bool(each[1]))))
