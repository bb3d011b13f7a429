"""Undoes what web pages, terminals and word processors do to a command. Every line keeps its number."""

import re
from collections.abc import Iterator
from typing import Literal

from qwenstack.engines.importer import importers

PasteLanguage = Literal["sh", "cmd", "powershell", "yaml", "ini"]

_CONTINUATIONS = {"sh": "\\", "cmd": "^", "powershell": "`"}
_SUFFIXES: dict[str, PasteLanguage] = {".bat": "cmd", ".cmd": "cmd", ".ps1": "powershell"}
_FLAG_VARIABLE = "|".join(rf"{each.variable_prefix}\w++" for each in importers() if each.variable_prefix)
_STRONG_SIGNS: list[tuple[PasteLanguage, str]] = [
    ("sh", r"\A\s*+#!.*\b(?:ba|z|da)?sh\b"),
    (
        "yaml",
        r"^[ \t-]*+(?:services|image|command):(?:[ \t]|$)"
        r"|^(?:recipe_version|container|defaults):(?:[ \t]|$)|\"services\" *+:",
    ),
    ("yaml", r"^[\"']?models[\"']?:[ \t]*+(?:$|#)|\"cmd\" *+:"),
    # A section, and then a key that is not capitalised as a systemd unit's are.
    ("ini", rf"^[ \t]*+\[[^\s\]][^\]\n]*+\](?:\s|[;#].*+)++(?:[a-z][\w.-]*+|{_FLAG_VARIABLE})[ \t]*+="),
    ("cmd", r"[^\s^~][ \t]*+\^[ \t]*+$|(?i:^[ \t]*+@echo )"),
    ("powershell", r"[ \t\"']`[ \t]*+$|^[ \t]*+(?:\$[\w:]++ *+\+?=|PS[ >]|& ?[\"'$.]|(?i:param *+\(|start-process ))"),
    ("sh", r"\\[ \t]*+\n[ \t]*+-|^export "),
]
_WEAK_SIGNS: list[tuple[PasteLanguage, str]] = [
    ("sh", r"\$\{"),
    ("cmd", r"(?i)^[ \t]*+set \"?\w++=|%(?:~dp0|[a-z_]\w++%)|^[a-z]:\\[^>\n]{0,200}+>|\A(?=[^']*+\Z)[^']*\.exe\b"),
    ("powershell", r"(?i)\.exe\b"),
]
_PROMPT = re.compile(
    r"[ \t]*+(?:\([\w.-]++\) )?(?:\[?[\w.-]++@[\w.-]++[: ][^$#%\n]{0,200}+[$#%] "
    r"|(?:~\S{0,200} ?|\w*sh-[\d.]+)?[$%\u276f] "
    r"|\u279c +\S+ |PS(?: [^>\n]{0,200}+)?> ?|[A-Za-z]:\\[^>\n\"]{0,200}+>(?=\S)|>>? |More\? )"
)
# The end of a continued command, whose `>` is no prompt.
_REDIRECTION = re.compile(r"(?:[ \t]++|(?=.*(?:2>&1|\.log\b)))>>? ++[^-\s]\S*+(?: ++2>&1)?[ &]*+")
_FENCE = re.compile(r"[ \t>]*+(?:```|~~~)[`~]*+[\w+-]*+\s*+")
_YAML_DOCUMENT = re.compile(r"(?=.*\.ya?ml\b).*<<-? ?['\"]?(\w+)")
_TYPOGRAPHY = re.compile(
    r"""(?P<kept>'(?!\{\s?[\u201c\u201d])[^'\n]*+'|(?<!\\)"(?:[^"\\\n]|\\.)*+"|(?<=\w)\u2019(?=\w))"""
    r"|(?<!\S)[\u2010-\u2015\u2212]-?(?P<flag>[A-Za-z][\w-]*+)|[^\x00-\x7f]"
)
_STRAIGHT = (
    dict.fromkeys("\u201c\u201d\u201e\u2033", '"')
    | dict.fromkeys("\u2018\u2019\u201a\u2032", "'")
    | dict.fromkeys("\u00a0\u2002\u2003\u2009\u202f\u3000", " ")
    | dict.fromkeys("\u200b\u200c\u2060\ufeff\u00ad", "")
    | dict.fromkeys("\u2010\u2011\u2212", "-")
)
_ONE_DASH = re.compile(r"(?!rm$|ipc$|env$|net$|fit$|pid$)\w{1,3}")
_SENTENCE = re.compile(r"(?:[*#>-]+ )?[A-Z][a-z']*+[,:]? [A-Za-z].*")
_LAUNCH = re.compile("|".join(["(?:docker|podman) run ", *(each.command_pattern for each in importers())]))
_APOSTROPHE = re.compile(r"(?<=[A-Za-z])'(?=(?:s|t|d|m|ll|re|ve)\b)|(?<=s)'(?= [a-z])")
_YAML_LINE = re.compile(r"\s|#|$|[a-z][\w-]*+:(?:[ \t]|$)")


def sections(text: str, suffix: str) -> Iterator[tuple[PasteLanguage, str]]:
    """The code in the text. Blocks of one shell are read as one script, since later ones use earlier variables."""
    lines = text.split("\n") if text.isascii() else _TYPOGRAPHY.sub(_straightened, text).split("\n")
    scripts: dict[PasteLanguage, list[str]] = {}
    for start, end in _blocks(lines):
        block = lines[start:end]
        dialect = _dialect("\n".join(block), suffix)
        if dialect in {"yaml", "ini"}:
            yield dialect, "\n" * start + "\n".join("" if re.match(r"\S*[$] ", line) else line for line in block)
        else:
            scripts.setdefault(dialect, [""] * len(lines))[start:end] = _tidied(block, _CONTINUATIONS[dialect])
    for dialect, script in scripts.items():
        yield dialect, "\n".join(script)


def narrowings(dialect: PasteLanguage, script: str) -> Iterator[str]:
    """For text that did not read as it is: without its prose, and then its first launch alone."""
    lines = script.split("\n")
    if dialect == "ini":
        return
    if dialect == "yaml":
        lines = _without_tabs(lines)
        yield "\n".join(lines)
        yield "\n".join(line if _YAML_LINE.match(line) else "" for line in lines)
        yield "\n".join(line if line.startswith((" ", "\t")) else "" for line in lines)
        return
    code = ["" if _SENTENCE.fullmatch(line) and not _LAUNCH.search(line) else line for line in lines]
    yield "\n".join(code)
    yield "\n".join("" if _is_prose(line) else line for line in code)
    for number, line in enumerate(lines):
        if (found := _LAUNCH.search(line)) and not re.search(r"(?i)echo|print|write-|[\"(]", line[: found.start()]):
            command = [line[found.start() :]]
            if line[: found.start()].count("`") % 2:
                command = [command[0].partition("`")[0]]
            for following in lines[number + 1 :]:
                if not command[-1].endswith(("\\", "^", "`")) and not following.lstrip().startswith("--"):
                    break
                command.append(following)
            yield "\n" * number + "\n".join(command)
            return


def _without_tabs(lines: list[str]) -> list[str]:
    """Where both tabs and spaces indent keys, a tab's width decides the meaning, so those tabs stay to be refused."""
    is_mixed = any(re.match(r" +[^\s#]", line) for line in lines)
    spaced = []
    for line in lines:
        text = line.strip(" \t")
        indent = line[: line.index(text)] if text else ""
        if not is_mixed or re.match(r"#|--?\w", text):
            indent = indent.expandtabs()
        spaced.append(indent + re.sub(r"(?<=^-)\t|(?<=:)\t|\t(?=\t*+#)", " ", text))
    return spaced


def _is_prose(line: str) -> bool:
    """Whether the line has an apostrophe that a shell would take for the start of a quotation."""
    bare = re.sub(r"\"[^\"]*+\"|(?<!\w)'[^']*+'|(?<!\S)#.*", "", line)
    return _APOSTROPHE.search(bare) is not None and not _LAUNCH.search(line)


def _straightened(match: re.Match[str]) -> str:
    if flag := match["flag"]:
        is_short = _ONE_DASH.fullmatch(flag) or (
            len(flag) > 3 and any(each.engine.dialect.catalog.find(f"-{flag}") for each in importers())
        )
        return ("-" if is_short and match[0][1] != "-" else "--") + flag
    return match["kept"] or _STRAIGHT.get(match[0], match[0])


def _blocks(lines: list[str]) -> list[tuple[int, int]]:
    fences = [number for number, line in enumerate(lines) if _FENCE.fullmatch(line)]
    if len(fences) == 1 and _LAUNCH.search("\n".join(lines[: fences[0]])):
        return [(0, fences[0])]
    if fences:
        return [(start + 1, end) for start, end in zip(fences[::2], [*fences[1::2], len(lines)], strict=False)]
    for number, line in enumerate(lines):
        if (document := _YAML_DOCUMENT.match(line[:200])) and document[1] in lines[number:]:
            return [(number + 1, lines.index(document[1], number))]
    return [(0, len(lines))]


def _dialect(text: str, suffix: str) -> PasteLanguage:
    """Content decides, since pastes are saved under any name. The suffix outranks only the weak signs."""

    def shown_by(signs: list[tuple[PasteLanguage, str]]) -> PasteLanguage | None:
        return next((dialect for dialect, sign in signs if re.search(sign, text, re.MULTILINE)), None)

    return shown_by(_STRONG_SIGNS) or _SUFFIXES.get(suffix) or shown_by(_WEAK_SIGNS) or "sh"


def _prompt_of(line: str) -> re.Match[str] | None:
    return None if _REDIRECTION.fullmatch(line) else _PROMPT.match(line)


def _tidied(lines: list[str], mark: str) -> list[str]:
    lines = [line[prompt.end() :] if (prompt := _prompt_of(line)) else line for line in lines]
    if any(line.startswith("ExecStart=") for line in lines):
        lines = [_from_unit(line) for line in lines]
    ending = re.compile(rf"(?:(?<=[ \t]){re.escape(mark)}[ \t]++#.*|{re.escape(mark)}[ \t]++)$")
    lines = [ending.sub(lambda _: mark, line) for line in lines]
    # A comment or an empty line inside a continued command: bridge it, if the command plainly goes on.
    gap: list[int] = []
    is_continued = False
    for number, line in enumerate(lines):
        if re.match(r"\s*+(?:$|#|::|(?i:rem)\b)", line):
            gap.append(number)
            continue
        for skipped in gap if is_continued and line.startswith((" ", "\t", "-")) else []:
            lines[skipped] = f" {mark}"
        gap, is_continued = [], line.endswith(mark)
    return lines


def _from_unit(line: str) -> str:
    key, _, value = line.replace("%h", "${HOME}").partition("=")
    verbs = {"ExecStart": "", "Environment": "export ", "EnvironmentFile": "set -a; . ", "WorkingDirectory": "cd "}
    if key in verbs:
        return verbs[key] + value.lstrip("-")
    return "" if re.fullmatch(r"[A-Z][a-z]\w*", key) else line.replace("%h", "${HOME}")
