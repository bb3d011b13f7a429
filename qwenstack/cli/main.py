"""The entry point. Each module in `commands/` is one command, and only the one that runs is imported."""

import atexit
import gc
import importlib
import io
import os
import re
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from qwenstack.cli import output
from qwenstack.errors import QwenstackError

# The help page, by what a person is doing. Each name is a module in commands/.
_GROUPS = {
    "Every day": ["up", "status", "chat", "connect", "logs", "restart", "stop", "down"],
    "Choose a model": ["init", "list", "fit", "pull", "catalog"],
    "When something is wrong": ["doctor", "diagnose", "check"],
    "Make it faster": ["bench", "tune", "report", "prove"],
    "Keep it running": ["key", "usage", "upgrade", "lock", "service"],
    "Get your disk back": ["disk", "rm"],
    "Work with recipes and images": ["show", "render", "import", "build", "verify"],
}
_COMMANDS = [name for names in _GROUPS.values() for name in names]
_MODULES = {"import": "import_", "list": "list_"}


class _GroupedHelp(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, _COMMANDS))
        for title, names in _GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), self._summary(name)) for name in names])

    def _summary(self, name: str) -> str:
        first_sentence, *_ = re.split(r"(?<=\.)\s", self.commands[name].help or "")
        return first_sentence


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"qwenstack {version('qwenstack')}")
        raise typer.Exit


def _root(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """From a bare GPU machine to a verified, tuned Qwen endpoint in one command."""


def build_app(only: str | None = None) -> typer.Typer:
    app = typer.Typer(
        name="qwenstack",
        cls=_GroupedHelp,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_root)
    for name in [only] if only in _COMMANDS else _COMMANDS:
        command = importlib.import_module(f"qwenstack.cli.commands.{_MODULES.get(name, name)}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _tune_for_a_short_life() -> None:
    """Searching freshly imported modules for garbage, and once more at exit, is a quarter of a `render`."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    _tune_for_a_short_life()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # What goes into a file or a pipe is UTF-8 whatever the locale; a terminal gets what it can show.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    try:
        build_app(arguments[0] if arguments else None)(arguments, prog_name="qwenstack")
    except QwenstackError as error:
        output.findings(error.findings)
        if "--json" in arguments:
            from qwenstack.cli.json_outputs import Findings

            output.json(Findings(ok=False, findings=error.findings))
        sys.exit(error.exit_code)
    except OSError as error:
        output.findings(QwenstackError(str(error), "Check the path, its permissions and the free disk space.").findings)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # a stdout that failed would fail again at exit
        sys.exit(1)
