"""Gets a catalog's files from a folder, a git repository or a web server."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urljoin

from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.datafile import read_data
from qwenstack.hub.web import web_text
from qwenstack.preparing.catalogs.index import FILE_NAME, INDEX, MOST_FILES, CatalogIndex
from qwenstack.redaction import printable
from qwenstack.textfile import MAX_TEXT_BYTES, read_text
from qwenstack.userpath import user_path

_WEB_SECONDS, _GIT_SECONDS = 20, 120
_REMOTE = re.compile(r"[a-z+]+://|[\w.-]+@[\w.-]+:")
_GIT_ENVIRONMENT = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}


@dataclass(frozen=True)
class CatalogFiles:
    index: CatalogIndex
    texts: dict[str, str]
    """By names such as `models/NAME.yml`."""
    commit: str | None = None


def spelt_out(source: str) -> str:
    """The source as it is stored, which means the same from any folder."""
    if re.match(r"(git\+)?https?://([^/]*@|[^#]*\?)|[a-z+]+://[^/]*:[^/]*@", source := source.strip()):
        raise InputError(
            "The address holds a login or a query, which would be stored and shown.",
            "Leave it out. For a private repository, use ssh or git's credential helper.",
        )
    return source if _REMOTE.match(source) else str(user_path(source).resolve())


def files_from(source: str) -> CatalogFiles:
    if not _REMOTE.match(source):
        path = Path(source)
        is_bare = (path / "HEAD").is_file() and (path / "objects").is_dir()
        return _cloned(source) if is_bare else _in_folder(path.parent if path.name == INDEX else path, source)
    if not re.match("https?://", source) or re.search(r"\.git/?$|#", source):
        return _cloned(source)
    is_index = source.endswith((".yml", ".yaml"))
    url = source if is_index else f"{source.rstrip('/')}/{INDEX}"
    if (text := web_text(url, MAX_TEXT_BYTES, _WEB_SECONDS)) is not None:
        return _on_web(url, text)
    if is_index:
        raise InputError(f"There is no file {url}.", "Check the address.")
    return _cloned(source)  # a repository's page has such an address too


def _in_folder(folder: Path, source: str, commit: str | None = None) -> CatalogFiles:
    def read(name: str) -> str:
        path = folder / name
        if not path.is_file():
            raise InputError(f"{source} has no file {name}.", f"Name a catalog: a folder that holds a {INDEX}.")
        if not path.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{name} is a link that leads out of {source}.", "Put the file itself there.")
        return read_text(path)

    index = read_data(CatalogIndex, read(INDEX), INDEX)
    there = (f"{kind}/{path.name}" for kind in ("models", "recipes") for path in (folder / kind).glob("[!.]*.y*ml"))
    return CatalogFiles(index, _texts(sorted(there) if index.files is None else index.files, read), commit)


def _on_web(url: str, text: str) -> CatalogFiles:
    def read(name: str) -> str:
        if (found := web_text(urljoin(url, name), MAX_TEXT_BYTES, _WEB_SECONDS)) is None:
            raise InputError(f"{url} lists {name}, which the server does not have.", "Tell the catalog's author.")
        return found

    index = read_data(CatalogIndex, text, url)
    if index.files is None and not index.images:
        raise InputError(f"{url} lists nothing.", "On a web server, a catalog names its files under `files`.")
    return CatalogFiles(index, _texts(index.files or [], read))


def _texts(names: list[str], read: Callable[[str], str]) -> dict[str, str]:
    if len(names) > MOST_FILES:
        raise InputError(f"The catalog has {len(names)} files, over the limit of {MOST_FILES}.", "Split it.")
    if odd := [name for name in names if not re.fullmatch(FILE_NAME, name)]:
        raise InputError(f"{printable(odd[0])} has an odd name.", "Use letters, digits, dots and dashes.")
    stored = {name.lower().rpartition(".")[0] + ".yml": name for name in names}
    if twice := sorted(set(names) - set(stored.values())):
        raise InputError(f"{twice[0]} has the same name as another file.", "Remove one of them.")
    return {name: read(original) for name, original in stored.items()}


def _cloned(source: str) -> CatalogFiles:
    """`#NAME` after the address names a branch or a tag."""
    address, _, branch = source.removeprefix("git+").partition("#")
    with tempfile.TemporaryDirectory() as folder:
        _git("clone", "--quiet", "--depth=1", *([f"--branch={branch}"] if branch else []), "--", address, folder)
        return _in_folder(Path(folder), source, _git("-C", folder, "rev-parse", "HEAD"))


def _git(*words: str) -> str:
    try:
        done = subprocess.run(
            ["git", *words],
            env=os.environ | _GIT_ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_GIT_SECONDS,
            check=False,
        )
    except FileNotFoundError:
        raise QwenstackError("git is not installed.", "Install it, or add the catalog from a folder.") from None
    except subprocess.TimeoutExpired:
        raise QwenstackError(f"git did not finish in {_GIT_SECONDS} seconds.", "Check the network.") from None
    if done.returncode:
        said = printable(done.stderr.strip()[-300:])
        raise QwenstackError("git cannot read the repository.", "Check its address and your access.", evidence=said)
    return done.stdout.strip()
