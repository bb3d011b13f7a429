"""A recipe's whole Compose file. The same recipe gives the same bytes on every machine."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from qwenstack.compose import names
from qwenstack.compose.configs import declared_configs
from qwenstack.compose.document import to_yaml
from qwenstack.compose.firewall import firewall_gate, firewall_header
from qwenstack.compose.front import check_front, declared_networks
from qwenstack.compose.keys import guarded_launch, key_header, key_maker
from qwenstack.compose.service import engine_files, engine_service, uses_hub
from qwenstack.engines import checked, engine_for
from qwenstack.findings import Finding
from qwenstack.recipe.locations import is_commit
from qwenstack.recipe.members import with_companions
from qwenstack.recipe.schema import Recipe

WRITTEN_BY = "Written by `qwenstack render`."


def render(
    recipe: Recipe,
    *,
    home: str | None = None,
    relative: Mapping[str, str] | None = None,
    findings: Sequence[Finding] | None = None,
) -> str:
    """The Compose file's text. Raises InputError for a recipe that is known to fail.

    `home` is what `~` means on the Docker host, for a host other than the one that runs Compose. `relative` gives
    the mounts that are to be written relative to the file. With the recipe's `findings`, it is not checked again.
    """
    findings = checked(recipe) if findings is None else findings
    warnings = [finding for finding in findings if finding.severity != "info"]
    engine = engine_for(recipe)
    variables = [] if recipe.cluster or not recipe.publish else [names.PORT_VARIABLE, names.BIND_VARIABLE]
    variables += [names.MODELS_VARIABLE, "HF_TOKEN"] if uses_hub(recipe) else [names.MODEL_FOLDER_VARIABLE]
    header = [
        f"{recipe.name}: {recipe.description}" if recipe.description else recipe.name,
        f"{WRITTEN_BY} It runs without qwenstack: docker compose -f FILE up",
        f"Optional variables: {', '.join(variables)}",
        *key_header(recipe),
        *firewall_header(recipe),
        *(f"Warning: {warning.cause} {warning.fix}" for warning in warnings),
    ]
    if recipe.server and uses_hub(recipe):
        is_locked = all(is_commit(each.revision) for each in with_companions(recipe) if each.model_is_on_hub)
        steps = "`qwenstack pull`" if is_locked else "`qwenstack lock` and `qwenstack pull`, and render it again,"
        header.append(f"The server reads its model from the Hub's cache: run {steps} once first.")
    elif not engine.fetches_revisions and any(m.revision and not m.model_is_local for m in with_companions(recipe)):
        header.append(f"{engine.title} cannot download a pinned revision itself: run `qwenstack pull` once first.")
    if recipe.service == names.ENGINE_SERVICE:
        header.insert(3, "To include two stacks in one project, render each with its own `--set service=NAME`.")
    if recipe.compose_override:
        header.append(
            f"Plain Compose needs the recipe's override too: -f {PurePosixPath(recipe.compose_override).name}"
        )
    return to_yaml(compose_data(recipe, home, relative), header)


def compose_data(recipe: Recipe, home: str | None = None, relative: Mapping[str, str] | None = None) -> dict[str, Any]:
    check_front(recipe)
    launch = guarded_launch(recipe)
    engine = {
        "services": {recipe.service: engine_service(recipe, launch, home, relative or {})},
        "networks": declared_networks(recipe),
        "configs": declared_configs(recipe.service, engine_files(recipe, launch)),
    }
    parts = [engine, key_maker(recipe)]
    if recipe.addons:
        from qwenstack.compose.addons import addon_parts

        parts += addon_parts(recipe, launch.port, home, relative)
    data: dict[str, Any] = {"name": names.project_name(recipe.name), **firewall_gate(recipe)}
    for section in ("services", "networks", "volumes", "configs"):
        if entries := {name: entry for part in parts for name, entry in part.get(section, {}).items()}:
            data[section] = entries
    return data
