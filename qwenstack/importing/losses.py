"""Names the programs that ran beside a launch, since a recipe starts only the engine."""

import re
from collections.abc import Iterable

from qwenstack.importing.programs import INTERPRETERS, RUNTIMES, SCRIPT, SHELLS, WRAPPERS, program_name, script_position
from qwenstack.importing.reading import Reading
from qwenstack.importing.shells.script import Command
from qwenstack.importing.shells.sh import read_sh
from qwenstack.importing.unknown import is_unknown

# The shell's own words, and programs that only look, wait or tidy up.
_INERT = re.compile(
    r"cd|set|unset|shopt|shift|exit|break|continue|read|mapfile|let|wait|trap|ulimit|umask|type|command|which|popd"
    r"|source|\.|sleep|mkdir|kill|disown|cat|tee|ls|find|[ef]?grep|awk|sed|tr|cut|head|tail|sort|uniq|wc|seq|date"
    r"|id|uname|hostname|nproc|pwd|dirname|basename|realpath|readlink|nvidia-smi|free|df|du|stat|jq|bc|printenv"
)
# On the host there is prose and housekeeping too, so only these count there, beside scripts.
_CHANGES_THE_SERVER = re.compile(r"pip3?|patch|socat|ray|nginx|caddy|cloudflared|ngrok|litellm|sysctl|rpc-server")
_MOST_NAMED = 12


def note_losses(others: Iterable[Command], reading: Reading, *, in_container: bool) -> None:
    names = [name for command in others for name in _named(command.argv, reading, in_container)]
    if names := list(dict.fromkeys(names)):
        listed = ", ".join(names[:_MOST_NAMED]) + (" and more" if len(names) > _MOST_NAMED else "")
        reading.note(
            f"The {'container' if in_container else 'script'} also ran {listed}, and a recipe starts only the engine.",
            "Put a patch or a package into an image of your own, and start a side process yourself.",
            code="step-lost",
        )


def _named(argv: list[str], reading: Reading, in_container: bool) -> list[str]:
    """What a reader would know this command by: its script or module, and not the shell that runs it."""
    for position, word in enumerate(argv[:20]):
        program, rest = program_name(word), argv[position + 1 :]
        operands = [each for each in rest if not each.startswith("-")]
        if program in SHELLS and (script := script_position(argv[position:])):
            with reading.nested():
                inner = read_sh(argv[position + script], reading)
                return [name for command in inner for name in _named(command.argv, reading, in_container)]
        if program in SHELLS or INTERPRETERS.fullmatch(program):
            if operands and not {"-c", "-"} & set(rest[: rest.index(operands[0])]):
                return [" ".join(operands[:3] if operands[0] == "pip" else operands[:1])[:120]]
            return [f"an inline {program} script"] if in_container or "-" in rest else []
        if program in RUNTIMES and rest[:1] in (["run"], ["exec"]):
            scripts = [each for each in rest if SCRIPT.search(each) and ":" not in each]
            return scripts[-1:] or [f"another `{program} {rest[0]}`"]
        if WRAPPERS.fullmatch(program) or re.match(r"-|\d|\w+=", word):
            continue
        if program == "sed" and any(each.startswith("-i") for each in rest):
            return [f"sed -i on {rest[-1]}"[:120]]
        if _INERT.fullmatch(program) or (is_unknown(word) and not SCRIPT.search(word)):
            return []
        if SCRIPT.search(word):
            return [word]
        return [" ".join([word, *operands[:2]])[:120]] if in_container or _CHANGES_THE_SERVER.fullmatch(program) else []
    return []
