"""Source trees. The cache has one folder for each commit, and a folder is never written to again."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.targets import Repository
from qwenstack.images.bake import Source
from qwenstack.state.locks import exclusive
from qwenstack.state.paths import cache_dir

_DRAFT = ".cloning-"
# A transfer that stalls for a minute fails, instead of hanging.
_GIT_ENVIRONMENT = {"GIT_TERMINAL_PROMPT": "0", "GIT_HTTP_LOW_SPEED_LIMIT": "100", "GIT_HTTP_LOW_SPEED_TIME": "60"}


def is_commit(ref: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{7,40}", ref) is not None


def local_source(folder: Path, origin: str) -> Source:
    """A folder as it is now, with its commit if it is a git checkout."""
    if (folder / ".git").exists():
        with suppress(QwenstackError):
            commit = _git(folder, "rev-parse", "HEAD")
            dirty = "-dirty" if _git(folder, "status", "--porcelain") else ""
            shallow = _git(folder, "rev-parse", "--is-shallow-repository") == "true"
            number = 0 if shallow else int(_git(folder, "rev-list", "--count", "HEAD"))
            return Source(str(folder), origin, commit + dirty, number)
    return Source(str(folder), origin)


def resolve_ref(repository: Repository, ref: str) -> str:
    """The commit that a branch or tag names now. A commit, whole or short, stays as it is."""
    if is_commit(ref) and len(ref) == 40:
        return ref
    # An annotated tag's commit is its `^{}` entry.
    names = [f"refs/heads/{ref}", f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}", f"refs/{ref}"]
    listing = _git(Path("/"), "ls-remote", repository.url, *names)
    commits = {name: commit for commit, name in map(str.split, listing.splitlines())}
    if commit := next((commits[name] for name in names if name in commits), None):
        return commit
    if is_commit(ref):
        return ref
    raise _no_such_ref(repository, ref)


def cached_source(repository: Repository, ref: str | None, report: Callable[[str], None]) -> Source:
    """The checkout of `ref` or of the pinned commit, cloned if the cache lacks it."""
    commit = resolve_ref(repository, ref or repository.commit)
    home = cache_dir() / "sources" / repository.url.rpartition("/")[2]
    folder = next(home.glob(f"{commit}*"), None)
    if folder is None:
        report(f"Cloning {repository.url} at {commit[:9]}")
        with exclusive(f"source-{home.name}", f"the source in {home}"):
            folder = _clone(repository, commit, home)
    source = local_source(folder, repository.url)
    if source.revision != folder.name:
        report(f"{folder} has local changes, which are built too. Move that folder away to get the plain commit.")
    return source


def _clone(repository: Repository, commit: str, home: Path) -> Path:
    home.mkdir(parents=True, exist_ok=True)
    for abandoned in home.glob(f"{_DRAFT}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    draft = Path(tempfile.mkdtemp(prefix=_DRAFT, dir=home))
    try:
        # The history is wanted only for counting commits, so it comes without files.
        _git(draft, "clone", "--quiet", "--filter=tree:0", "--no-checkout", repository.url, ".")
        try:
            commit = _git(draft, "rev-parse", "--verify", f"{commit}^{{commit}}")
        except QwenstackError:
            raise _no_such_ref(repository, commit) from None
        _git(draft, "checkout", "--quiet", "--detach", commit)
        return draft.rename(home / commit)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _no_such_ref(repository: Repository, ref: str) -> InputError:
    return InputError(
        f"{repository.url} has no branch, tag or commit {ref!r}.",
        f"Check --ref; the main branch is {repository.branch}.",
    )


def _git(folder: Path, *arguments: str) -> str:
    # These are set inside a git hook, and would point git at the user's own repository.
    inherited = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")}
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", "-C", folder, *arguments],
            env=inherited | _GIT_ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    except FileNotFoundError:
        raise QwenstackError("git is not installed.", "Install git, or give a source tree with --source DIR.") from None
    if done.returncode != 0:
        raise QwenstackError(
            f"`git {arguments[0]}` failed.",
            "Check the network and the free disk space, or give a source tree with --source DIR.",
            evidence=done.stderr.strip(),
        )
    return done.stdout.strip()
