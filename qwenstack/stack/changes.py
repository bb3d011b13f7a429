"""What `up` is about to do to a stack, worked out before it does anything."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from qwenstack.preparing.remembered import as_source
from qwenstack.recipe.layers import setting_layer
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import printable, redact
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.images import image_id, is_same_name
from qwenstack.runtime.stacks import Stack, get_stack
from qwenstack.stack.keys import HeldKey, choose_key, held_key, key_change
from qwenstack.stack.mounted import mounted_files, replaced_files
from qwenstack.stack.overrides import override_changes, override_stamps
from qwenstack.state.stacks import LastGood, hand_edits, load_last_good

# The first changes no container, and a change of key is told in words of its own.
_NOT_COMPARED = {"description", "require_api_key"}


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    before: Stack | None
    good: LastGood | None
    held: HeldKey
    key: str | None = field(repr=False)
    changes: list[str]
    dropped: list[str]
    """The fields that an earlier `--set` gave and that now lose that value."""
    set_fields: list[str]
    """The fields that owe their value to a `--set`, from now on."""
    stamps: dict[str, str]
    replaced: list[str]
    stops: Sequence[str] = ()
    """The other stacks that make room for it."""

    @property
    def action(self) -> str:
        """create, change, start, resume or keep."""
        if self.before is None:
            return "create"
        return "change" if self.changes else {"running": "keep", "paused": "resume"}.get(self.before.state, "start")

    def lines(self) -> list[str]:
        name = self.recipe.name
        header = {
            "create": f"{name} will be created",
            "change": f"{name} will be replaced",
            "start": f"{name} is unchanged, and will be started",
            "resume": f"{name} is unchanged, and will be resumed",
            "keep": f"{name} already runs with these settings",
        }[self.action]
        lines = [header + (":" if self.changes else "."), *(f"  {change}" for change in self.changes)]
        lines += [f"That stops {other}." for other in self.stops]
        if self.dropped:
            lines.append(f"To change one setting and keep the others: qwenstack up {as_source(name)} --set KEY=VALUE")
        return lines


def plan_for(
    recipe: Recipe, daemon: Daemon, home: str, settings: Sequence[str] = (), api_key: str | None = None
) -> Plan:
    """`settings` are this command's `--set` values, which the recipe already holds."""
    before, good = get_stack(daemon, recipe.name), load_last_good(daemon.key, recipe.name)
    held = held_key(daemon, recipe.name)
    key = api_key or choose_key(recipe, held)
    given = {name for setting in settings for name in _flat(setting_layer(setting).data)}
    earlier = set(good.set_fields if good else ())
    moved = differences(good.recipe, recipe) if good else {}
    dropped = sorted(earlier.intersection(moved) - given)
    changes = [
        f"{name}: {_shown(old)} -> {_shown(new)}" + (" (drops an earlier --set)" if name in dropped else "")
        for name, (old, new) in moved.items()
    ]
    files = mounted_files(recipe, daemon, home)
    replaced = replaced_files(files, good.stamps if good else None, before.started_at) if before else []
    overrides = override_stamps(recipe, daemon)
    if before:
        changes += override_changes((good and good.stamps) or {}, overrides)
        changes += [f"{path} is not the file that the engine loaded" for path in replaced]
        changes += _unrecorded(recipe, before, good, daemon)
    changes += [f"undoes your edits to {path}, and keeps a copy" for path in hand_edits(daemon.key, recipe.name)]
    changes += filter(None, [key_change(recipe.name, held, key)])
    return Plan(
        recipe,
        before,
        good,
        held,
        key,
        changes=[printable(redact(change)) for change in changes],
        dropped=dropped,
        set_fields=sorted(given | earlier.difference(moved)),
        stamps={path: file.stamp for path, file in files.items()} | overrides,
        replaced=replaced,
    )


def differences(old: Recipe, new: Recipe) -> dict[str, tuple[Any, Any]]:
    """By the name that `--set` takes."""
    before, after = (_flat(recipe.model_dump(mode="json", exclude=_NOT_COMPARED)) for recipe in (old, new))
    pairs = {name: (before.get(name), after.get(name)) for name in before | after}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def _unrecorded(recipe: Recipe, before: Stack, good: LastGood | None, daemon: Daemon) -> Iterable[str]:
    """What the container tells and the recipes do not."""
    if good is None or good.container_id not in {None, before.container_id}:
        yield "its container is not from an `up` that answered, so more may change than is listed"
    is_same = is_same_name(before.image, recipe.image)
    if not is_same and (good is None or good.recipe.image == recipe.image):
        yield f"image: {before.image} -> {recipe.image}"
    elif is_same and (image_id(daemon, recipe.image) or before.image_id) != before.image_id:
        yield f"image: {recipe.image} now names another image"


def _flat(data: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in data.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def _shown(value: Any) -> str:
    return "unset" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
