"""Recognises the commands and containers that start an engine."""

import re
from dataclasses import replace

from qwenstack.engines.importer import Importer, importers, other_server
from qwenstack.findings import Finding
from qwenstack.importing.docker_run import run_service
from qwenstack.importing.found import FoundLaunch
from qwenstack.importing.losses import note_losses
from qwenstack.importing.programs import RUNTIMES, SCRIPT, SHELLS, TOOLS, WRAPPERS, program_name, script_position
from qwenstack.importing.reading import Reading
from qwenstack.importing.service import ComposeService, text_of, texts_of
from qwenstack.importing.shells.cmd import read_cmd
from qwenstack.importing.shells.script import Command
from qwenstack.importing.shells.sh import read_sh
from qwenstack.importing.unknown import is_unknown

_ONLY_MENTIONS = {"pip", "install", "add", "pkill", "pgrep", "grep", "apt", "apt-get", "systemctl", "echo"}
_CHANGE_THE_PROCESS = {"numactl", "taskset", "chrt"}
_MOST_WRAPPER_WORDS = 40


def of_script(commands: list[Command], reading: Reading, *, in_container: bool) -> list[FoundLaunch]:
    found = [(command, _of_command(command, reading, in_container)) for command in commands]
    launches = [_in_its_container(launch, command, commands, reading) for command, each in found for launch in each]
    notes: list[Finding] = []
    if launches:
        # In a container a skipped branch counts too: whether a patch is needed is often a test that was guessed.
        others = [command for command, each in found if not each and (command.reached or in_container)]
        with reading.aside(notes):
            note_losses(others, reading, in_container=in_container)
    return sorted((replace(each, notes=each.notes + notes) for each in launches), key=lambda each: not each.reached)


def _in_its_container(launch: FoundLaunch, command: Command, commands: list[Command], reading: Reading) -> FoundLaunch:
    """A launch by `docker exec NAME` has the image and the settings of the `docker run --name NAME` before it."""
    if launch.service or "exec" not in command.argv[1:3] or not RUNTIMES & set(command.argv[:2]):
        return launch
    for other in commands:
        argv = other.argv[1:] if other.argv[0] == "sudo" else other.argv
        reading.spend(1 + len(argv) // 10)
        if argv and (arguments := _run_arguments(argv[0], argv[1:])) is not None:
            service = run_service(arguments, other.env, reading)
            if service.get("container_name") in command.argv[:_MOST_WRAPPER_WORDS]:
                return replace(launch, env=service["environment"] | launch.env, service=service)
    return launch


def _of_command(command: Command, reading: Reading, in_container: bool) -> list[FoundLaunch]:
    """Looks through sudo, nohup, `bash -c` and their like for the program that matters."""
    env = dict(command.env)
    for position, word in enumerate(command.argv[:_MOST_WRAPPER_WORDS]):
        program, rest = program_name(word), command.argv[position + 1 :]
        reading.spend(1 + (len(rest) + len(env)) // 50)
        notes: list[Finding] = []
        with reading.aside(notes):
            if (arguments := _run_arguments(word, rest)) is not None:
                launch = of_service(run_service(arguments, env, reading), reading)
            else:
                launch = _of_program(word, rest, dict(env))
            if launch:
                _note_wrappers(command.argv[:position], reading)
                label = text_of((launch.service or {}).get("container_name")) or f"line {command.line}"
                notes += launch.notes
                return [replace(launch, label=label, folder=command.folder, reached=command.reached, notes=notes)]
        name, equals, value = word.partition("=")
        is_wrapper = WRAPPERS.fullmatch(program) or program in SHELLS or is_unknown(word) or SCRIPT.search(word)
        if equals and name.isidentifier():
            env[name] = value
        elif position and " " in word and _mentions_a_launch(word):
            with reading.nested():
                if "cmd" in map(program_name, command.argv[:position]):
                    script = read_cmd(word, reading, command.folder)
                else:
                    script = read_sh(word, reading, env, command.line, folder=command.folder)
                inner = of_script([_within(command, each) for each in script], reading, in_container=in_container)
            if inner:
                return inner
        elif program in RUNTIMES:
            if rest[:1] != ["exec"]:
                break
        elif program in _ONLY_MENTIONS or (position == 0 and not is_wrapper):
            break
    return []


def _within(outer: Command, inner: Command) -> Command:
    """A command of a script that is handed to another shell."""
    return replace(inner, env=outer.env | inner.env, reached=outer.reached and inner.reached)


def _mentions_a_launch(text: str) -> bool:
    return re.search("|".join([*RUNTIMES, *(each.name_pattern for each in importers())]), text) is not None


def _note_wrappers(words: list[str], reading: Reading) -> None:
    if lost := [word for word in words if SCRIPT.search(word) or program_name(word) in _CHANGE_THE_PROCESS]:
        reading.note(
            f"The engine was started through {', '.join(lost)}, and a recipe starts it directly.",
            "If the image has that program, put it and the engine's command under container.entrypoint.",
            code="step-lost",
        )


def _run_arguments(word: str, rest: list[str]) -> list[str] | None:
    """What follows `docker run`, if that is what this is."""
    if program_name(word) not in RUNTIMES and not (is_unknown(word) and rest[:1] == ["run"]):
        return None
    verb = next((verb for verb in rest[:6] if verb in {"run", "create", "exec", "compose"}), None)
    return rest[rest.index(verb) + 1 :] if verb in ("run", "create") else None


def _of_program(word: str, rest: list[str], env: dict[str, str | None]) -> FoundLaunch | None:
    program = None if is_unknown(name := program_name(word)) else name
    if _only_asks(rest):
        return None
    for importer in importers():
        if start := importer.start_by(program, word, rest):
            return FoundLaunch(importer, start.argv, env, start.program)
        if importer.is_general_name(program) and "".join(rest[:1]).startswith("-") and _by_flags(rest, env) is importer:
            return FoundLaunch(importer, rest, env, [word])
    return None


def _only_asks(argv: list[str]) -> bool:
    return bool({"-h", "--help", "--version", "--list-devices"} & set(argv))


def of_service(service: ComposeService, reading: Reading) -> FoundLaunch | None:
    env: dict[str, str | None] = service["environment"]
    argv = [*filter(None, texts_of(service.get("entrypoint"))), *texts_of(service.get("command"))]
    known = {name: value for name, value in env.items() if value is not None}
    script = script_position(argv) if argv and program_name(argv[0]) in SHELLS else None
    if script:
        commands = read_sh(argv[script], reading, known, arguments=argv[script + 2 :])
    else:
        commands = [Command(argv, known, 1, ".", reached=True)]
    with reading.nested():
        launches = of_script(commands, reading, in_container=True)
    if launches:
        return replace(launches[0], env=env | launches[0].env, service=service)
    return None if script or _only_asks(argv) else _of_image(service, reading)


def _of_image(service: ComposeService, reading: Reading) -> FoundLaunch | None:
    """A container whose command names no engine, and is handed to an entrypoint that may start one."""
    env, image = service["environment"], text_of(service.get("image")).lower()
    entrypoint, argv = [*filter(None, texts_of(service.get("entrypoint")))], texts_of(service.get("command"))
    by_image = next((each for each in importers() if re.search(each.name_pattern, image)), None)
    if by_image and (start := by_image.start_in_image(entrypoint + argv)):
        return FoundLaunch(by_image, start.argv, env, start.program, service=service)
    importer = by_image or _by_flags(argv, env)
    if not importer or other_server(" ".join([image, *entrypoint])) or _is_helper(entrypoint, argv):
        return None
    if argv:
        is_model = importer.model_is_positional and ("/" in argv[0] or is_unknown(argv[0]))
        is_for_engine = argv[0].startswith("-") or is_model
    else:
        is_for_engine = _by_flags([], env) is not None
    if not is_for_engine:
        return None
    if entrypoint:
        shown = " ".join(entrypoint)[:200]
        reading.note(f"The entrypoint {shown} was not read; the command is taken as the engine's arguments.")
    return FoundLaunch(importer, argv, env, entrypoint, is_wrapped=bool(entrypoint), service=service)


def _is_helper(entrypoint: list[str], argv: list[str]) -> bool:
    """A container that borrows an engine's image to download, check or patch something."""
    if any(map(SCRIPT.search, entrypoint)):
        return False
    program = program_name("".join((entrypoint + argv)[:1]))
    is_tool = TOOLS.fullmatch(program) or program in SHELLS or SCRIPT.search(program)
    return bool(is_tool and (entrypoint or argv[0].startswith(("/", "."))))


def _by_flags(argv: list[str], env: dict[str, str | None]) -> Importer | None:
    """For a program or an image whose name gives nothing away: the engine that knows most of the flags."""
    flags = [word.partition("=")[0] for word in argv[:200] if re.match(r"--?[A-Za-z]", word)]
    scores: dict[Importer, int] = {}
    for each in importers():
        if each.variable_prefix and any(name.startswith(each.variable_prefix) for name in env):
            return each
        known = sum(each.engine.dialect.catalog.find(flag) is not None for flag in flags)
        scores[each] = known + 1 if any(map(each.is_model_file, argv)) else known
    best, *others = sorted(scores, key=scores.__getitem__, reverse=True)
    is_clear = all(scores[best] > scores[other] for other in others)
    return best if is_clear and scores[best] >= max(2, 0.7 * len(flags)) else None
