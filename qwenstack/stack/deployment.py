"""The one value that says what will run, and the Compose project that it becomes with the user's overrides."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from qwenstack.compose import names
from qwenstack.compose.render import compose_data, render
from qwenstack.engines import engine_for, lint
from qwenstack.errors import QwenstackError
from qwenstack.hub.local import path_of
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import API_KEY_VARIABLE
from qwenstack.runtime.compose import ComposeFailed, ComposeProject
from qwenstack.runtime.snap import docker_is_snap, readable_by_docker
from qwenstack.stack.docker_host import DockerHost
from qwenstack.state.stacks import stack_folder

# Those that plain Compose reads from beside a compose.yml, of which it takes the first.
_OVERRIDE_NAMES = ("compose.override.yml", "compose.override.yaml")


@dataclass(frozen=True)
class Deployment:
    recipe: Recipe
    """As it was asked for and as this host can run it. The stack's name stands for this one."""
    running: Recipe
    """The same with all that `up` has settled, such as the need for a key. The Compose file is made from this one."""
    variables: dict[str, str]
    """What the Compose file must know of this host. They are written to its `.env`."""
    key: str | None = field(repr=False)
    passed_on: dict[str, str] = field(repr=False)
    """Further variables for the container. They may be secrets, so they are never written down."""

    @property
    def environment(self) -> dict[str, str]:
        """What Compose gets in place of this shell's values. To the file, an empty variable is an unset one."""
        settled = dict.fromkeys([names.PORT_VARIABLE, names.BIND_VARIABLE, names.MODEL_FOLDER_VARIABLE], "")
        # The plan asks for the firewall. A rollback must also bring back a node that ran without being asked.
        settled[names.FIREWALLED_VARIABLE] = "1"
        return self.passed_on | self.variables | settled | {API_KEY_VARIABLE: self.key or ""}


def compose_text(deployment: Deployment, host: DockerHost) -> str:
    # To a snap, ${HOME} is a folder of its own.
    is_same_home = host.daemon.is_local and not docker_is_snap()
    # The request was checked. A rollback must also bring back a recipe that a newer rule refuses.
    return render(deployment.running, home=None if is_same_home else host.home, findings=lint(deployment.running))


def override_files(recipe: Recipe, host: DockerHost) -> list[Path]:
    """The user's own Compose files, in the order of merging. Relative paths start from the folder of the last."""
    folder = stack_folder(host.daemon.key, recipe.name)
    beside = [folder / name for name in _OVERRIDE_NAMES if (folder / name).is_file()]
    return beside[:1] + ([path_of(recipe.compose_override)] if recipe.compose_override else [])


@contextmanager
def compose_project(deployment: Deployment, host: DockerHost, file: Path | None = None) -> Iterator[ComposeProject]:
    """Merge the deployment's file with the overrides. Without a stored `file`, a passing one is written."""
    recipe = deployment.running
    with tempfile.TemporaryDirectory(prefix="qwenstack-") as scratch, ExitStack() as copies:

        def readable(path: Path) -> Path:
            return copies.enter_context(readable_by_docker(path.parent)) / path.name

        if file is None:
            file = Path(scratch, "compose.yml")
            file.write_text(compose_text(deployment, host), encoding="utf-8")
            file.with_name(".env").touch()
        own, folder = readable(file), stack_folder(host.daemon.key, recipe.name)
        overrides = override_files(recipe, host)
        laid_over = [readable(path) if path.parent == folder else path for path in overrides]
        environment = {**deployment.environment, **host.daemon.environment}
        project = ComposeProject(names.project_name(recipe.name), [own, *laid_over], environment)
        if overrides:
            implied = Path(scratch, "implied.json")
            implied.write_text(json.dumps({"services": _implied(recipe, _merged(deployment, project, overrides))}))
            project = replace(project, files=[own, readable(implied), *laid_over])
        yield project


def images_of(deployment: Deployment, host: DockerHost) -> list[str]:
    """The images of the stack's own services, as the overrides leave them."""
    own = services = compose_data(deployment.running)["services"]
    if override_files(deployment.running, host):
        with compose_project(deployment, host) as project:
            services = project.services()
    return [service["image"] for name, service in services.items() if name in own and "image" in service]


def _implied(recipe: Recipe, merged: dict[str, Any]) -> dict[str, Any]:
    """What follows from the overrides without their saying so, by service."""
    own, key_maker = compose_data(recipe)["services"], names.addon_service(recipe.service, names.KEY_SERVICE)
    # A service that an override adds gets the stack's labels, so that `stop` and `down` find it.
    labels = {"labels": names.labels(recipe.name, "override")}
    implied: dict[str, Any] = {service: labels for service in merged if service not in own}
    if key_maker in own and (image := merged.get(recipe.service, {}).get("image")):
        implied[key_maker] = {"image": image}
    return implied


def _merged(deployment: Deployment, project: ComposeProject, overrides: list[Path]) -> dict[str, Any]:
    """The services under the overrides. Raises for overrides that are broken or take the key away."""
    recipe, key, listed = deployment.running, deployment.key, " and ".join(map(str, overrides))
    try:
        services = project.services()
    except ComposeFailed as error:
        cause = f"Compose cannot merge {listed} with the stack's file."
        fix = "Correct it. `qwenstack render` prints the file that it is laid over."
        raise QwenstackError(cause, fix, evidence=error.said, code="bad-override") from None
    variable = engine_for(recipe).key_variable_of(recipe)
    merged_key = services.get(recipe.service, {}).get("environment", {}).get(variable)
    # Most versions of Compose print a dollar sign doubled.
    if key and merged_key not in {key, key.replace("$", "$$")}:
        raise QwenstackError(
            f"{listed} would take the API key of {recipe.name} away.",
            f"Leave {variable} alone there, and put no !override or !reset on `environment`. A key of your own goes "
            f"in {API_KEY_VARIABLE}. To run without a key: --set require_api_key=false",
            code="bad-override",
        )
    return services
