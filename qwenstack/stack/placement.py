"""What a recipe needs from the host before Compose runs: its port, its files and its folders."""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from qwenstack.compose import names
from qwenstack.compose.addons import addon_ports
from qwenstack.compose.addons.sidecar import port_variable
from qwenstack.compose.caches import kept_caches
from qwenstack.engines import engine_for
from qwenstack.errors import InputError
from qwenstack.findings import Finding
from qwenstack.loading import with_changes
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.machine import machine_of
from qwenstack.runtime.ports import port_problem
from qwenstack.userpath import user_path


def with_environment(recipe: Recipe) -> Recipe:
    """Compose lets these variables win over the file, so the checks and the stored recipe must see them too."""
    for field, variable in {"port": names.PORT_VARIABLE, "bind": names.BIND_VARIABLE}.items():
        if os.environ.get(variable) and not recipe.cluster:
            recipe = with_changes(recipe, {field: os.environ[variable]}, f"the variable {variable}")
    return recipe


def port_problems(recipe: Recipe, daemon: Daemon, leaving: Collection[str] = ()) -> list[Finding]:
    is_worker = recipe.cluster and recipe.cluster.node
    problems = [
        None
        if is_worker or not recipe.publish
        else port_problem(daemon, recipe.bind, recipe.port, recipe.name, leaving)
    ]
    for service, port in addon_ports(recipe).items():
        variable = port_variable(service)
        if not (port.isdecimal() and 0 < int(port) < 65536):
            raise InputError(f"{variable} is {port!r}, which is no port.", "Give a number from 1 to 65535.")
        if taken := port_problem(daemon, "127.0.0.1", int(port), recipe.name, leaving):
            problems.append(replace(taken, fix=f"Give {service} another port: export {variable}=PORT"))
    return [problem for problem in problems if problem]


def check_files(recipe: Recipe, daemon: Daemon, home: str) -> None:
    """Without a shell on the host this is left to Docker, which the Compose file forbids to create the path."""
    machine = machine_of(daemon)
    for mount in engine_for(recipe).launch(recipe).mounts if machine else []:
        path = home + mount.source[1:] if mount.source.startswith("~") else mount.source
        if not mount.create and not (
            os.access(path, os.F_OK)
            if daemon.is_local
            else machine and not machine.run(["test", "-e", path]).returncode
        ):
            where = "" if daemon.is_local else f" on {daemon.host_name}"
            raise InputError(
                f"{path} does not exist{where}.",
                "Correct the path. A model from the Hub is named as owner/name.",
                code="model-path-wrong",
            )


def cache_variables(recipe: Recipe, daemon: Daemon, home: str) -> dict[str, str]:
    """Compose would expand ${HOME} on this machine, whichever host the folders are on, and a snap has its own."""
    if not daemon.is_local:
        return {names.CACHE_VARIABLE: f"{home}/.cache"}
    root = user_path(os.environ.get(names.CACHE_VARIABLE) or f"{home}/.cache").absolute()
    caches = kept_caches(recipe)
    for cache in caches:
        # Left to Docker, these would belong to root.
        with suppress(OSError):
            (root / cache.folder).mkdir(parents=True, exist_ok=True)
    return {names.CACHE_VARIABLE: str(root)} if caches else {}
