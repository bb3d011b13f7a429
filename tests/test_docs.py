"""The manual's commands work. `sh` blocks are run; `console` blocks need a GPU or a stack, so they are only parsed."""

import re
import shlex

import pytest
import typer

from qwenstack import load_recipe
from qwenstack.cli.main import build_app
from scripts.generate import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page, language):
    """The arguments of each qwenstack command, up to a pipe or a redirection."""
    for block in blocks(page, language):
        for line in block.replace("\\\n", " ").splitlines():
            if found := re.search(r"(?:^|^\$ |uv run |[|&] |=\S+ |sudo )qwenstack (.*?)(?: [|<>&].*)?$", line):
                yield shlex.split(found[1], comments=True)


def test_the_manual_shows_commands():
    assert sum(len(list(commands(page, "sh"))) for page in PAGES) > 20


@pytest.mark.parametrize("page", [page for page in PAGES if any(commands(page, "sh"))], ids=lambda page: page.stem)
def test_commands_that_need_no_gpu_succeed(page, run, tmp_path):
    for arguments in commands(page, "sh"):
        result = run(*arguments, cwd=tmp_path)
        assert result.returncode == 0, (arguments, result.stdout, result.stderr)


@each_page
def test_other_commands_use_real_options(page):
    root = typer.main.get_command(build_app())
    for arguments in commands(page, "console"):
        command = root
        while arguments[0] in getattr(command, "commands", {}):
            command = command.commands[arguments.pop(0)]
            arguments.append("")
        known = {name for option in command.params for name in [*option.opts, *option.secondary_opts]}
        ours = arguments[: arguments.index("--")] if "--" in arguments else arguments
        assert command is not root or arguments[0] in known, arguments
        assert {word.partition("=")[0] for word in ours if re.match(r"--?[a-z]", word)} <= known, arguments


@each_page
def test_recipes_load_and_links_lead_somewhere(page, tmp_path):
    for block in blocks(page, "yaml"):
        if "extends:" in block:
            (tmp_path / "shown.yml").write_text(block)
            assert load_recipe(tmp_path / "shown.yml").model
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
