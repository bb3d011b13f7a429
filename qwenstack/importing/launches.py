"""Finds the places where a text starts vLLM or llama-server, directly or in a container."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from qwenstack.engines import engine_named
from qwenstack.errors import InputError
from qwenstack.findings import Finding
from qwenstack.importing.compose_file import ComposeFile
from qwenstack.importing.docker_run import run_service
from qwenstack.importing.paste import Dialect, narrowings, sections
from qwenstack.importing.reading import OverLimit, Reading
from qwenstack.importing.service import Service, text_of, texts_of
from qwenstack.importing.shells.cmd import read_cmd
from qwenstack.importing.shells.powershell import read_powershell
from qwenstack.importing.shells.script import Command
from qwenstack.importing.shells.sh import read_sh
from qwenstack.importing.unknown import is_unknown

_READERS = {"sh": read_sh, "cmd": read_cmd, "powershell": read_powershell}
_RUNTIMES = {"docker", "podman", "nerdctl"}
_SHELLS = {"sh", "bash", "dash", "zsh"}
_SERVERS = {"vllm": "vllm", "llama-server": "llamacpp"}
_WRAPPERS = re.compile(
    r"sudo|doas|env|exec|nohup|time|timeout|nice|ionice|chrt|numactl|taskset|stdbuf|setsid|uvx?|conda|(?:micro)?mamba"
    r"|pixi|poetry|pipx|screen|tmux|ssh|systemd-run|tini|dumb-init|wsl|start|call|cmd|python[\d.]*|py"
)
_ONLY_MENTIONS = {"pip", "install", "add", "pkill", "pgrep", "grep", "apt", "apt-get", "systemctl", "echo"}
_MOST_WRAPPER_WORDS = 40
_INERT = {"cd", "set", "exit", "sleep", "mkdir", "wait", "trap", "ulimit"}
_OTHER_SERVERS = re.compile(r"(?i)\b(?:sglang|ollama|llama-(?:cli|bench)|llama_cpp\.server|trtllm-serve|koboldcpp)\b")


@dataclass(frozen=True)
class Launch:
    engine: str
    argv: list[str]
    """The engine's own arguments."""
    env: dict[str, str | None]
    program: list[str] = field(default_factory=list)
    """What the text runs to start the engine; empty where that is left to the image's entrypoint."""
    service: Service | None = None
    """None outside a container."""
    label: str = ""
    folder: str = "."
    reached: bool = True
    notes: list[Finding] = field(default_factory=list)


def find_launches(text: str, reading: Reading) -> list[Launch]:
    """Those that a plain run would reach come first."""
    launches: list[Launch] = []
    failures: list[InputError] = []
    reading.spend(4 * text.count("\n"))
    for dialect, code in sections(text, PurePath(reading.source).suffix.lower()):
        for attempt in [code] if dialect == "compose" else dict.fromkeys([code, *narrowings(code)]):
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
    other = _OTHER_SERVERS.search(text)
    raise InputError(
        f"{reading.source} does not start vLLM or llama-server." + (f" It names {other[0]}." if other else ""),
        "Give a `docker run` line, a Compose file, or a `vllm serve` or `llama-server` command with its model.",
        code="no-launch",
    )


def _launches_in(dialect: Dialect, code: str, reading: Reading) -> Iterator[Launch]:
    if dialect != "compose":
        for command in _READERS[dialect](code, reading):
            yield from _of_command(command, reading)
        return
    compose = ComposeFile(code, reading)
    for name in compose.names():
        notes: list[Finding] = []
        with reading.aside(notes):
            launch = _of_service(compose.service(name), reading)
        if launch:
            is_default = "profiles" not in (launch.service or {})
            yield replace(launch, label=name, notes=notes + launch.notes, reached=is_default)


def _program(word: str) -> str:
    return re.split(r"[\\/]", word[-200:])[-1].lower().removesuffix(".exe")


def _of_command(command: Command, reading: Reading) -> list[Launch]:
    """Looks through sudo, nohup, `bash -c` and their like for the program that matters."""
    env = dict(command.env)
    for position, word in enumerate(command.argv[:_MOST_WRAPPER_WORDS]):
        program, rest = _program(word), command.argv[position + 1 :]
        reading.spend(1 + (len(rest) + len(env)) // 50)
        notes: list[Finding] = []
        if (arguments := _run_arguments(word, rest)) is not None:
            with reading.aside(notes):
                launch = _of_service(run_service(arguments, env, reading), reading)
        else:
            launch = _of_program(word, rest, dict(env))
        if launch:
            label = text_of((launch.service or {}).get("container_name")) or f"line {command.line}"
            return [replace(launch, label=label, folder=command.folder, reached=command.reached, notes=notes)]
        name, equals, value = word.partition("=")
        is_wrapper = _WRAPPERS.fullmatch(program) or program in _SHELLS or is_unknown(word)
        if equals and name.isidentifier():
            env[name] = value
        elif position and " " in word and re.search(r"vllm|llama|docker|podman", word):
            with reading.nested():
                inner = read_sh(word, reading, env, command.line)
                if launches := [launch for each in inner for launch in _of_command(each, reading)]:
                    return launches
        elif program in _RUNTIMES:
            if rest[:1] != ["exec"]:
                break
        elif program in _ONLY_MENTIONS or (position == 0 and not is_wrapper):
            break
    return []


def _run_arguments(word: str, rest: list[str]) -> list[str] | None:
    """What follows `docker run`, if that is what this is."""
    if _program(word) not in _RUNTIMES and not (is_unknown(word) and rest[:1] == ["run"]):
        return None
    verb = next((verb for verb in rest[:6] if verb in {"run", "create", "exec", "compose"}), None)
    return rest[rest.index(verb) + 1 :] if verb in ("run", "create") else None


def _of_program(word: str, rest: list[str], env: dict[str, str | None]) -> Launch | None:
    program = _program(word)
    if {"-h", "--help", "--version", "--list-devices"} & set(rest):
        return None
    if rest[:1] == ["serve"] and (program in {"vllm", "vllm.entrypoints.cli.main"} or is_unknown(word)):
        return Launch("vllm", rest[1:], env, [word if program == "vllm" else "vllm", "serve"])
    if re.fullmatch(r"vllm\.entrypoints\.(?:openai\.)?api_server", program):
        return Launch("vllm", rest, env, ["vllm", "serve"])
    if program == "llama" and rest[:1] in (["serve"], ["server"]):
        return Launch("llamacpp", rest[1:], env, [word, rest[0]])
    is_unnamed = program == "server" or is_unknown(program)
    if re.fullmatch(r"llama-server(?!.*\.(?:log|pid|service)$)[\w.-]*", program) or (
        is_unnamed and rest[:1] and rest[0].startswith("-") and _engine_by_flags(rest, env) == "llamacpp"
    ):
        return Launch("llamacpp", rest, env, [word])
    return None


def _of_service(service: Service, reading: Reading) -> Launch | None:
    env: dict[str, str | None] = service["environment"]
    entrypoint, argv = texts_of(service.get("entrypoint")), texts_of(service.get("command"))
    argv = [word for word in entrypoint if word] + argv
    known = {name: value for name, value in env.items() if value is not None}
    if len(argv) > 2 and _program(argv[0]) in _SHELLS and (option := _script_option(argv)):
        commands = read_sh(argv[option + 1], reading, known, arguments=argv[option + 3 :])
    else:
        commands = [Command(argv, known, 1, ".", reached=True)]
    for command in sorted(commands, key=lambda command: not command.reached):
        with reading.nested():
            launches = _of_command(command, reading)
        if launches:
            if others := [other.argv[0] for other in commands if other is not command and other.argv[0] not in _INERT]:
                reading.note(
                    f"The container also ran {', '.join(dict.fromkeys(others))}, and a recipe starts only the engine.",
                    "If that installs or patches something, put it into an image of your own.",
                )
            return replace(launches[0], env=env | launches[0].env, service=service)
    return _of_image(service, argv, reading)


def _of_image(service: Service, argv: list[str], reading: Reading) -> Launch | None:
    """A container whose command names no engine, and is handed to an entrypoint that may start one."""
    env, image = service["environment"], text_of(service.get("image")).lower()
    if argv[:1] in (["--server"], ["-s"]) and "llama" in image:
        return Launch("llamacpp", argv[1:], env, ["/app/llama-server"], service)
    if argv[:1] == ["serve"] and "vllm" in image:
        return Launch("vllm", argv[1:], env, ["vllm", "serve"], service)
    entrypoint, argv = texts_of(service.get("entrypoint")), texts_of(service.get("command"))
    by_image = "vllm" if "vllm" in image else "llamacpp" if re.search(r"llama[._-]?(?:cpp|server)", image) else None
    engine = by_image or _engine_by_flags(argv, env)
    if argv:
        starts_with_model = engine == "vllm" and ("/" in argv[0] or is_unknown(argv[0])) and not argv[0].endswith("sh")
        is_for_engine = argv[0].startswith("-") or starts_with_model
    else:
        is_for_engine = _engine_by_flags([], env) is not None
    if not engine or not is_for_engine or _OTHER_SERVERS.search(" ".join([image, *entrypoint])):
        return None
    if entrypoint and _program(entrypoint[0]) in _SHELLS and _script_option([*entrypoint, *argv]):
        return None
    if any(entrypoint):
        reading.note(f"The entrypoint {entrypoint[0]} was not read; the command is taken as the engine's arguments.")
    return Launch(engine, argv, env, list(filter(None, entrypoint)), service)


def _script_option(argv: list[str]) -> int | None:
    return next((at for at, word in enumerate(argv[:-1][:5]) if re.fullmatch(r"-[a-z]*c", word)), None)


def _engine_by_flags(argv: list[str], env: dict[str, str | None]) -> str | None:
    """For a program or an image whose name gives nothing away: the engine that knows most of the flags."""
    if any(name.startswith("LLAMA_ARG_") for name in env):
        return "llamacpp"
    flags = [word.partition("=")[0] for word in argv[:200] if re.match(r"--?[A-Za-z]", word)]
    scores = {
        name: sum(engine_named(name).catalog.find(flag) is not None for flag in flags) for name in _SERVERS.values()
    }
    scores["llamacpp"] += any(word.lower().endswith(".gguf") for word in argv)
    best, other = sorted(scores, key=scores.__getitem__, reverse=True)
    return best if scores[best] > scores[other] and scores[best] >= max(2, 0.7 * len(flags)) else None
