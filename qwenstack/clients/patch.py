"""What must change in a client's settings so that they hold ours. Everything else stays."""

import copy
from collections.abc import Iterator
from typing import Any

from qwenstack.yamlio import KeyPath

Change = tuple[KeyPath, Any]
"""A place and its new value. None removes the key, and an index one past a list's end appends."""


class Clash(ValueError):
    """The settings hold a list where a mapping belongs, or the reverse."""


def changes(old: Any, patch: Any, path: KeyPath = ()) -> Iterator[Change]:
    """Mappings merge key by key, and lists of mappings by `name`."""
    if isinstance(patch, dict) and isinstance(old, dict):
        for key, value in patch.items():
            if value is not None or key in old:
                yield from changes(old.get(key), value, (*path, key)) if value is not None else [((*path, key), None)]
    elif isinstance(patch, list) and isinstance(old, list) and all(isinstance(item, dict) for item in patch):
        names = [item.get("name") if isinstance(item, dict) else None for item in old]
        for item in patch:
            if item["name"] not in names:
                names.append(item["name"])
            position = names.index(item["name"])
            yield from changes(old[position] if position < len(old) else None, item, (*path, position))
    elif old and isinstance(old, dict | list) and isinstance(old, dict) != isinstance(patch, dict):
        raise Clash(".".join(map(str, path)))
    elif (new := pruned(patch)) != old and new != {}:
        yield path, new


def reversals(original: Any, written: Any, now: Any, path: KeyPath = ()) -> Iterator[Change]:
    """What takes back the step from `original` to `written`. A value that was changed since stays."""
    if original == written:
        return
    if now == written and not (isinstance(original, dict | list) and type(original) is type(written)):
        yield path, original
    elif isinstance(written, dict) and isinstance(now, dict):
        before = original if isinstance(original, dict) else {}
        for key in written | before:
            yield from reversals(before.get(key), written.get(key), now.get(key), (*path, key))
    elif isinstance(written, list) and isinstance(now, list):
        for position in reversed(range(len(now))):
            if name := isinstance(now[position], dict) and now[position].get("name"):
                yield from reversals(_named(original, name), _named(written, name), now[position], (*path, position))


def _named(items: Any, name: object) -> Any:
    mappings = (item for item in items if isinstance(item, dict)) if isinstance(items, list) else ()
    return next((item for item in mappings if item.get("name") == name), None)


def pruned(patch: Any) -> Any:
    """Without its removals, and without the mappings that held nothing else."""
    if isinstance(patch, list):
        return [pruned(item) for item in patch]
    if not isinstance(patch, dict):
        return patch
    return {key: kept for key, value in patch.items() if (kept := pruned(value)) not in (None, {})}


def apply(settings: Any, path: KeyPath, value: Any) -> None:
    *parents, key = path
    for parent in parents:
        settings = settings[parent]
    if value is None:
        del settings[key]
    elif isinstance(key, int) and key == len(settings):
        settings.append(value)
    else:
        settings[key] = value


def overlaid(base: Any, top: Any) -> Any:
    """One patch on top of another of the same shape."""
    if isinstance(base, dict) and isinstance(top, dict):
        return base | {key: overlaid(base.get(key), value) for key, value in top.items()}
    if isinstance(base, list) and isinstance(top, list) and all(isinstance(item, dict) for item in top):
        return [overlaid(*pair) for pair in zip(base, top, strict=True)]
    return top


def joined(first: Any, second: Any) -> Any:
    """Two patches of the same shape as one, with the entries of both."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {key: joined(first[key], value) if key in first else value for key, value in second.items()}
    return first + second if isinstance(first, list) else first


def applied(settings: Any, found: list[Change]) -> Any:
    result = copy.deepcopy(settings)
    for path, value in found:
        apply(result, path, value)
    return result
