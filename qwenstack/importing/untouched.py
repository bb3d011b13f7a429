"""Picks out the arguments that a recipe's flags would change, so that they are passed on as written."""

from collections import defaultdict

from qwenstack.engines.argv import looks_like_flag
from qwenstack.engines.catalog import Flag
from qwenstack.engines.importer import Importer
from qwenstack.importing.reading import Reading
from qwenstack.importing.secrets import holds_secret, is_secret
from qwenstack.importing.unknown import is_unknown

Use = list[str]
"""One flag, with the words up to the next."""


def split_untouched(
    argv: list[str], importer: Importer, is_fork: bool, reading: Reading
) -> tuple[list[str], list[str]]:
    """The arguments to read as flags, and those for `extra_args`. Any image but the engine's own may be a fork."""
    uses: list[Use] = [[]]
    for word in argv:
        if looks_like_flag(word):
            uses.append([])
        uses[-1].append(word)
    by_flag: dict[str, list[Use]] = defaultdict(list)
    for use in uses[1:]:
        flag = _flag_of(use, importer)
        by_flag[flag.name if flag else use[0].partition("=")[0]].append(use)
    taken = {*importer.model_flags, *importer.key_flags, importer.projector_flag, "host", "port", "hf-token"}
    kept: list[Use] = []
    for name, group in by_flag.items():
        text = " ".join(word for use in group for word in use)
        if name in taken or is_secret(name) or is_unknown(text) or holds_secret(text, reading.secrets):
            continue
        if _would_change(
            group, importer, is_fork, has_unknown=not by_flag.keys() <= importer.engine.dialect.catalog.flags.keys()
        ):
            kept += group
        else:
            _note_repeats(group, importer, reading)
    if kept:
        reading.note(
            f"Kept as written, under extra_args: {', '.join(dict.fromkeys(use[0] for use in kept))}.",
            "The rules, `fit` and `tune` do not read extra_args.",
            severity="info",
            code="kept-as-written",
        )
    read = [word for use in uses if use not in kept for word in use]
    return read, [word for use in uses if use in kept for word in use]


def _flag_of(use: Use, importer: Importer) -> Flag | None:
    engine, spelling = importer.engine, use[0].partition("=")[0]
    found = engine.dialect.catalog.find(spelling.partition(".")[0], abbreviations=engine.dialect.argparse)
    return found[0] if found else None


def _would_change(group: list[Use], importer: Importer, is_fork: bool, has_unknown: bool) -> bool:
    engine, flag = importer.engine, _flag_of(group[0], importer)
    counts = {len(use) if "=" in use[0] else len(use) - 1 for use in group}
    if flag is None:
        # A list under `flags` is one flag with many values for argparse, and many flags with one each otherwise.
        return len(group) > 1 if engine.dialect.argparse else max(counts) > 1 or (len(group) > 1 and 0 in counts)
    if flag.values == "1" and 0 in counts:
        return is_fork or (has_unknown and flag.name not in importer.once_switches)
    if flag.repeat == "comma" and len(group) > 1 and (is_fork or any("," in use[-1] for use in group)):
        return True
    if not is_fork or engine.dialect.argparse:
        return False
    spelt = {use[0].partition("=")[0].replace("_", "-") for use in group}
    negated = bool(spelt & flag.negations.keys())
    rendered = {flag.spelling(version, negated=negated) for version in engine.dialect.catalog.versions} - {None}
    universal = {name for name, versions in (flag.names | flag.negations).items() if versions == "*"}
    is_respelt = not rendered <= universal and rendered != spelt
    has_more_values = flag.values.isdecimal() and max(counts) > int(flag.values)
    return is_respelt or has_more_values or flag.name in importer.rewritten_flags


def _note_repeats(group: list[Use], importer: Importer, reading: Reading) -> None:
    flag = _flag_of(group[0], importer)
    if (
        flag is None
        or flag.repeat == "again"
        or all(use == group[0] for use in group)
        or "." in group[-1][0].partition("=")[0]
    ):
        return
    outcome = "its values are joined with commas" if flag.repeat else "the last one counts"
    reading.note(f"{group[0][0]} is given {len(group)} times; {outcome}, as in the engine.", severity="info")
