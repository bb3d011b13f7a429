"""The user's own Compose files and networks, which `up` merges with the file that it writes."""

import json
import os
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qwenstack.compose import names
from qwenstack.compose.render import compose_data
from qwenstack.engines import engine_for
from qwenstack.errors import InputError, QwenstackError
from qwenstack.hub.local import path_of
from qwenstack.recipe.keys import nearest
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import API_KEY_VARIABLE
from qwenstack.runtime.compose import compose_services
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.snap import readable_by_docker
from qwenstack.state.stacks import stack_folder

# Those that plain Compose reads from beside a compose.yml, of which it takes the first.
_USUAL_NAMES = ("compose.override.yml", "compose.override.yaml")
_STAMP = "override "


def override_files(recipe: Recipe, state_folder: Path) -> list[Path]:
    """In the order of merging. Relative paths in them start from the folder of the last."""
    beside = [path for name in _USUAL_NAMES if (path := state_folder / name).is_file()]
    return beside[:1] + ([path_of(recipe.compose_override)] if recipe.compose_override else [])


def override_stamps(recipe: Recipe, daemon: Daemon) -> dict[str, str]:
    """To be kept beside the stamps of the model's files."""
    files = override_files(recipe, stack_folder(daemon.key, recipe.name))
    return {f"{_STAMP}{path}": str(path.stat().st_mtime_ns) for path in files if os.access(path, os.F_OK)}


def override_changes(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    changed = sorted(key for key in {*before, *now} if key.startswith(_STAMP) and before.get(key) != now.get(key))
    return [f"the {key} " + ("was changed" if key in now else "no longer applies") for key in changed]


def check_outside(recipe: Recipe, daemon: Daemon) -> None:
    """qwenstack makes neither the override nor the networks."""
    if recipe.compose_override and not os.path.isfile(path_of(recipe.compose_override)):  # noqa: PTH113 - never raises
        raise InputError(
            f"The override file {recipe.compose_override} does not exist.",
            "Correct the path, or: --set compose_override=null",
            code="override-missing",
        )
    existing = [network["Name"] for network in daemon.sdk.api.networks()] if recipe.networks else []
    if missing := [network for network in recipe.networks if network not in existing]:
        raise InputError(
            f"Docker has no network {missing[0]}.",
            f"{nearest(missing[0], existing)}Start the project that makes it, or: docker network create {missing[0]}",
            code="network-missing",
        )


@contextmanager
def merged(recipe: Recipe, file: Path, settled: Collection[str]) -> Iterator[tuple[list[Path], list[str]]]:
    """The files to lay over `file`, and all services. One that an override adds gets the stack's labels."""
    own = list(compose_data(recipe)["services"])
    if not (overrides := override_files(recipe, file.parent)):
        yield [], own
        return
    services = compose_services(file, names.project_name(recipe.name), settled, overrides)
    _refuse_loss_of_key(recipe, services, overrides)
    added = {service: {"labels": names.labels(recipe.name, "override")} for service in services if service not in own}
    with tempfile.TemporaryDirectory(prefix="qwenstack-") as passing:
        Path(passing, "labels.json").write_text(json.dumps({"services": added}))
        with readable_by_docker(Path(passing)) as folder:
            yield [folder / "labels.json", *overrides], list(services)


def _refuse_loss_of_key(recipe: Recipe, services: Mapping[str, Mapping[str, Any]], overrides: Sequence[Path]) -> None:
    variable, key = engine_for(recipe).key_variable, os.environ.get(API_KEY_VARIABLE)
    found = services.get(recipe.service, {}).get("environment", {}).get(variable)
    # Most versions of Compose print a dollar sign doubled.
    if recipe.require_api_key and key and found not in {key, key.replace("$", "$$")}:
        raise QwenstackError(
            f"{' or '.join(map(str, overrides))} would take the API key of {recipe.name} away.",
            f"Leave {variable} alone there, and put no !override or !reset on `environment`. A key of your own goes "
            f"in {API_KEY_VARIABLE}. To run without a key: --set require_api_key=false",
            code="bad-override",
        )
