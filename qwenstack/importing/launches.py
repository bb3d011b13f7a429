"""Finds the places where a text starts an engine, directly or in a container."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from qwenstack.engines.importer import Importer, importers, other_server
from qwenstack.errors import InputError
from qwenstack.findings import Finding
from qwenstack.importing.compose_file import ComposeFile
from qwenstack.importing.docker_run import run_service
from qwenstack.importing.losses import note_losses
from qwenstack.importing.paste import PasteLanguage, narrowings, sections
from qwenstack.importing.programs import RUNTIMES, SCRIPT, SHELLS, TOOLS, WRAPPERS, program_name, script_position
from qwenstack.importing.reading import OverLimit, Reading
from qwenstack.importing.service import ComposeService, mapping_of, text_of, texts_of
from qwenstack.importing.shells.cmd import read_cmd
from qwenstack.importing.shells.powershell import read_powershell
from qwenstack.importing.shells.script import Command, is_absolute
from qwenstack.importing.shells.sh import read_sh
from qwenstack.importing.spark_recipe import SparkRecipe, is_spark_recipe
from qwenstack.importing.unknown import is_unknown
from qwenstack.yamlio import Document

_READERS = {"sh": read_sh, "cmd": read_cmd, "powershell": read_powershell}
_ONLY_MENTIONS = {"pip", "install", "add", "pkill", "pgrep", "grep", "apt", "apt-get", "systemctl", "echo"}
_CHANGE_THE_PROCESS = {"numactl", "taskset", "chrt"}
_MOST_WRAPPER_WORDS = 40


@dataclass(frozen=True)
class FoundLaunch:
    importer: Importer
    argv: list[str]
    """The engine's own arguments."""
    env: dict[str, str | None]
    program: list[str] = field(default_factory=list)
    """What the text runs to start the engine; empty where that is left to the image's entrypoint."""
    is_wrapped: bool = False
    """Whether that program is somebody's own, and not the server."""
    service: ComposeService | None = None
    """None outside a container."""
    label: str = ""
    folder: str = "."
    reached: bool = True
    notes: list[Finding] = field(default_factory=list)

    @property
    def may_name_model(self) -> bool:
        catalog, flags = self.importer.engine.dialect.catalog, {*self.importer.model_flags, self.importer.config_flag}
        named = [found[0] for word in self.argv if word[:1] == "-" and (found := catalog.find(word.partition("=")[0]))]
        named += filter(None, map(catalog.find_by_variable, self.env))
        has_operand = self.importer.model_is_positional and any("/" in word for word in self.argv)
        return has_operand or any(flag.name in flags for flag in named) or any(map(is_unknown, self.argv))


def find_launches(text: str, reading: Reading) -> list[FoundLaunch]:
    """Those that a plain run would reach come first."""
    launches: list[FoundLaunch] = []
    failures: list[InputError] = []
    reading.spend(4 * text.count("\n"))
    for dialect, code in sections(text, PurePath(reading.source).suffix.lower()):
        for attempt in dict.fromkeys([code, *narrowings(dialect, code)]):
            notes: list[Finding] = []
            try:
                with reading.aside(notes):
                    found = list(_launches_in(dialect, attempt, reading))
            except OverLimit:
                raise
            except InputError as failure:
                failures.append(failure)
                continue
            launches += [replace(launch, notes=notes + launch.notes) for launch in found]
            if found:
                break
    if launches:
        return sorted(launches, key=lambda launch: not launch.reached)
    if failures:
        raise failures[0]
    other = other_server(text)
    raise InputError(
        f"{reading.source} does not start {' or '.join(each.engine.title for each in importers())}."
        + (f" It names {other[0]}." if other else ""),
        "Give a `docker run` line, a Compose file, a Spark recipe, or a command with its model: "
        + " or ".join(f"`{each.command}`" for each in importers()),
        code="no-launch",
    )


def _launches_in(dialect: PasteLanguage, code: str, reading: Reading) -> Iterator[FoundLaunch]:
    if dialect != "yaml":
        yield from _of_script(_READERS[dialect](code, reading), reading, in_container=False)
        return
    reading.spend(characters=4 * len(code))
    document = Document(code, reading.source)
    if is_spark_recipe(mapping_of(document.data)):
        recipe = SparkRecipe(document, reading)
        if not (launch := _of_service(recipe.service(), reading)):
            raise recipe.refusal()
        yield replace(launch, argv=recipe.completed(launch.importer, launch.argv), label="command")
        return
    compose = ComposeFile(document, reading)
    launches: dict[str, FoundLaunch] = {}
    for name in compose.names():
        notes: list[Finding] = []
        with reading.aside(notes):
            launch = _of_service(compose.service(name), reading)
        if launch:
            is_default = "profiles" not in (launch.service or {})
            launches[name] = replace(launch, label=name, notes=notes + launch.notes, reached=is_default)
    if others := [name for name in compose.names() if name not in launches]:
        reading.note(
            f"Left out the other services: {', '.join(others)}.",
            "`qwenstack up` downloads the model, and `--with` adds a web page, monitoring or a proxy.",
            code="step-lost",
        )
    yield from launches.values()


def _of_script(commands: list[Command], reading: Reading, *, in_container: bool) -> list[FoundLaunch]:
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
                launch = _of_service(run_service(arguments, env, reading), reading)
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
                is_for_cmd = "cmd" in map(program_name, command.argv[:position])
                script = read_cmd(word, reading) if is_for_cmd else read_sh(word, reading, env, command.line)
                inner = _of_script([_within(command, each) for each in script], reading, in_container=in_container)
            if inner:
                return inner
        elif program in RUNTIMES:
            if rest[:1] != ["exec"]:
                break
        elif program in _ONLY_MENTIONS or (position == 0 and not is_wrapper):
            break
    return []


def _within(outer: Command, inner: Command) -> Command:
    """A command of a script that is handed to another shell, which starts in the outer one's folder."""
    folder = inner.folder if is_absolute(inner.folder) else posixpath.join(outer.folder, inner.folder)
    return replace(inner, env=outer.env | inner.env, folder=folder, reached=outer.reached and inner.reached)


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


def _of_service(service: ComposeService, reading: Reading) -> FoundLaunch | None:
    env: dict[str, str | None] = service["environment"]
    argv = [*filter(None, texts_of(service.get("entrypoint"))), *texts_of(service.get("command"))]
    known = {name: value for name, value in env.items() if value is not None}
    script = script_position(argv) if argv and program_name(argv[0]) in SHELLS else None
    if script:
        commands = read_sh(argv[script], reading, known, arguments=argv[script + 2 :])
    else:
        commands = [Command(argv, known, 1, ".", reached=True)]
    with reading.nested():
        launches = _of_script(commands, reading, in_container=True)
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
