"""Asks the Hugging Face Hub what a repository holds, and explains its refusals."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import TypeVar
from urllib.parse import urlsplit

from huggingface_hub import HfApi, constants, errors, get_hf_file_metadata, get_session, get_token, hf_hub_url
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, httpx  # type: ignore[attr-defined]

from qwenstack.engines.weights import needed_files
from qwenstack.errors import InputError, QwenstackError
from qwenstack.progress import Report
from qwenstack.recipe.locations import DEFAULT_REVISION, is_commit
from qwenstack.recipe.schema import Recipe

TIMEOUT_SECONDS = 20
_PARALLEL_QUESTIONS = 8
_MOST_WAITS = 6
_LONGEST_WAIT_SECONDS = 301
_THE_HUB = ("https", "huggingface.co")
_REFUSALS = {401, 403}

Result = TypeVar("Result")


class HubUnreachable(QwenstackError):
    """No answer, as opposed to a refusal. What is in the cache may still do."""


class HubBusy(HubUnreachable):
    """The Hub limits how often it may be asked."""

    seconds: int | None = None
    """How long it wants us to wait, if it says."""


class HubRefused(QwenstackError):
    """The repository or the revision is gone, or needs a token that there is not."""


@dataclass(frozen=True)
class HubFile:
    name: str
    url: str
    size: int
    digest: str
    """Its name in the cache: the SHA-256 of a large file, the Git id of a small one."""
    token: str | None = field(default=None, repr=False)
    """Set only for a file that cannot be had without one."""


@dataclass(frozen=True)
class HubPage:
    commit: str
    names: list[str]
    pipeline_tag: str | None


def resolve(recipe: Recipe) -> tuple[str, list[str]]:
    """The commit that the recipe's revision means today, and the files that the recipe needs from it."""
    commit, names = listing(recipe)
    return commit, needed_files(recipe, names)


def listing(recipe: Recipe) -> tuple[str, list[str]]:
    page = page_of(recipe)
    return page.commit, page.names


def page_of(recipe: Recipe) -> HubPage:
    with explained(recipe):
        revision = recipe.revision or DEFAULT_REVISION
        info, _ = _with_token_if_needed(partial(HfApi().model_info, recipe.model, revision=revision))
    names = sorted(sibling.rfilename for sibling in info.siblings or [])
    # These become paths on the disk.
    if not info.sha or not is_commit(info.sha) or any({"", ".."} & set(name.split("/")) for name in names):
        raise _not_a_hub()
    return HubPage(info.sha, names, info.pipeline_tag)


def describe(recipe: Recipe, commit: str, names: list[str]) -> list[HubFile]:
    """Asked file by file: mirrors leave sizes out of their listings, and a gated repository lists its files to all."""

    def ask(name: str) -> HubFile:
        url = hf_hub_url(recipe.model, name, revision=commit)
        found, token = _with_token_if_needed(partial(get_hf_file_metadata, url))
        if found.size is None or not found.etag or not re.fullmatch(r"[\w-]+", found.etag):
            raise _not_a_hub()
        return HubFile(name, url, found.size, found.etag, token)

    with explained(recipe), ThreadPool(_PARALLEL_QUESTIONS) as pool:
        return pool.map(ask, names)


@contextmanager
def fetching(file: HubFile, span: str = "") -> Iterator[httpx.Response]:
    """The file as it is stored, or the bytes of a span such as `100-`."""
    headers = build_hf_headers(token=file.token or False) | {"Accept-Encoding": "identity"}
    if span:
        headers["Range"] = f"bytes={span}"
    with get_session().stream("GET", file.url, headers=headers, timeout=TIMEOUT_SECONDS) as response:
        hf_raise_for_status(response)
        yield response


def patiently(work: Callable[[], Result], report: Report) -> Result:
    """Do the work, and wait whenever the Hub asks for that. A download goes on where it stopped."""
    for attempt in range(_MOST_WAITS):
        try:
            return work()
        except HubBusy as busy:
            seconds = min(2**attempt if busy.seconds is None else busy.seconds + 1, _LONGEST_WAIT_SECONDS)
            report(f"The Hub asks for a pause. Trying again in {seconds} s.")
            time.sleep(seconds)
    return work()


def _token() -> str | None:
    """The stored login goes to the Hub itself and nowhere else. A mirror gets only a token that is exported."""
    if urlsplit(constants.ENDPOINT)[:2] == _THE_HUB:
        return get_token()
    return os.environ.get("HF_TOKEN", "").strip() or None


def _with_token_if_needed(ask: Callable[..., Result]) -> tuple[Result, str | None]:
    """Ask without a token, and with one only after a refusal. Returns the answer and the token that it took."""
    try:
        return ask(token=False, timeout=TIMEOUT_SECONDS), None
    except errors.HfHubHTTPError as error:
        if error.response.status_code not in _REFUSALS or not (token := _token()):
            raise
    return ask(token=token, timeout=TIMEOUT_SECONDS), token


def _not_a_hub(evidence: str = "") -> HubUnreachable:
    return HubUnreachable(
        f"The answer from {constants.ENDPOINT} is not one that a Hugging Face Hub gives.",
        "Check HF_ENDPOINT and your proxy, or sign in to your network.",
        evidence=evidence,
        code="hub-unreachable",
    )


@contextmanager
def explained(recipe: Recipe) -> Iterator[None]:
    try:
        yield
    except errors.HFValidationError:
        raise InputError(f"{recipe.model!r} is not a Hub id.", "Write owner/name, or the path of a model.") from None
    except errors.HfHubHTTPError as error:
        raise _refusal(recipe, error) from None
    except errors.OfflineModeIsEnabled:
        cause = f"{recipe.model} is needed from the Hub, and HF_HUB_OFFLINE forbids that."
        raise HubUnreachable(cause, "Unset HF_HUB_OFFLINE.", code="hub-unreachable") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise HubUnreachable(
            f"{constants.ENDPOINT} did not deliver {recipe.model}.",
            "Check the network, HTTPS_PROXY and HF_ENDPOINT, then try again; a download goes on where it stopped.",
            evidence=str(error) or type(error).__name__,
            code="hub-unreachable",
        ) from None
    except (ValueError, KeyError, TypeError) as error:
        raise _not_a_hub(str(error)) from None


def _refusal(recipe: Recipe, error: errors.HfHubHTTPError) -> QwenstackError:
    page, status = f"{constants.ENDPOINT}/{recipe.model}", error.response.status_code
    evidence = f"HTTP {status} {error.server_message or ''}".strip()
    token_fix = f"set HF_TOKEN to a token from {constants.ENDPOINT}/settings/tokens that may read it."
    if isinstance(error, errors.GatedRepoError):
        lack = "your token has no access to it" if _token() else "no token is set"
        cause, fix = f"{recipe.model} is gated, and {lack}.", f"Accept its terms at {page}, then {token_fix}"
    elif isinstance(error, errors.RevisionNotFoundError):
        cause = f"{recipe.model} has no revision {recipe.revision or DEFAULT_REVISION}."
        fix = f"Set `revision` to one from {page}/commits. `qwenstack upgrade` moves that of a lock or a stack."
    elif isinstance(error, errors.RepositoryNotFoundError) or status == 404:
        cause = f"The Hub has no repository {recipe.model}, or it is private."
        fix = f"Check the spelling at {page}. For a private one, {token_fix}"
    elif status in (401, 403):
        cause, fix = f"The Hub refuses access to {recipe.model}.", f"Unset an expired token, or {token_fix}"
    elif status == httpx.codes.TOO_MANY_REQUESTS:
        cause = f"The Hub limits how often it may be asked, and does not deliver {recipe.model} now."
        busy = HubBusy(cause, "Try again in a few minutes.", evidence=evidence, code="hub-limit")
        headers = error.response.headers
        said = re.fullmatch(r"(\d+)", headers.get("Retry-After", "")) or re.search(
            r"\bt=(\d+)", headers.get("RateLimit", "")
        )
        busy.seconds = int(said[1]) if said else None
        return busy
    else:
        cause = f"The Hub cannot deliver {recipe.model} now."
        return HubUnreachable(cause, "Try again in a few minutes.", evidence=evidence, code="hub-unreachable")
    return HubRefused(cause, fix, evidence=evidence, code="repo-access")
