"""The manual's commands work. `sh` blocks are run; `console` blocks need a GPU or a stack, so they are only parsed."""

import re
import shlex

import pytest
import typer

from qwenstack import load_recipe
from qwenstack.cli.main import build_app
from scripts.generate import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def page_name(page):
    return str(page.relative_to(ROOT))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page, language):
    """The arguments of each qwenstack command, up to a pipe or a redirection."""
    for block in blocks(page, language):
        for line in block.replace("\\\n", " ").splitlines():
            if found := re.search(r"(?:^|^\$ |uv run |[|&] |=\S+ |sudo )qwenstack (.*?)(?: [|<>&].*)?$", line):
                yield shlex.split(found[1], comments=True)


def pages_with_commands(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if any(commands(page, language))], ids=page_name)


@pages_with_commands("sh")
def test_commands_that_need_no_gpu_succeed(page, run, tmp_path):
    for arguments in commands(page, "sh"):
        result = run(*arguments, cwd=tmp_path)
        assert result.returncode == 0, (arguments, result.stdout, result.stderr)


@pages_with_commands("console")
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


@pytest.mark.parametrize("text", [block for page in PAGES for block in blocks(page, "yaml") if "extends:" in block])
def test_recipes_load(text, tmp_path):
    (tmp_path / "shown.yml").write_text(text)
    assert load_recipe(tmp_path / "shown.yml").model


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link within the repository."""
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / file).resolve() if file else page, anchor


def broken_links(page):
    return [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


def test_links_lead_to_a_file_and_its_heading():
    assert [(page_name(page), link) for page in PAGES for link in broken_links(page)] == []


def test_a_missing_file_or_heading_is_a_broken_link(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("## What `up` does\n```sh\n# note\n```\n[a](#what-up-does) [b](a.md#note) [c](#gone) [d](b.md)\n")
    assert broken_links(page) == ["a.md#note", "a.md#gone", "b.md#"]


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links(ROOT / "README.md")}


def test_paths_in_the_repository_exist():
    text = "\n".join(map(prose, PAGES))
    paths = re.findall(r"[` ]((?:qwenstack|tests|benchmarks|scripts)/[\w./-]*[\w/])(?![\w:-])", text)
    assert paths
    assert [path for path in paths if "NAME" not in path and not (ROOT / path).exists()] == []


def test_the_code_names_pages_that_exist():
    sources = [file for folder in ("qwenstack", "tests", "benchmarks") for file in (ROOT / folder).rglob("*.py")]
    named = {name for file in sources for name in re.findall(r"(?<![\w/])docs/[\w/-]+\.md", file.read_text())}
    assert named
    assert named <= set(map(page_name, PAGES))
