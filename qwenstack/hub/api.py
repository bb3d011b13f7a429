"""Asks the Hugging Face Hub what a repository holds, and explains its refusals."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool

from huggingface_hub import HfApi, constants, errors, get_hf_file_metadata, get_session, get_token, hf_hub_url
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, httpx  # type: ignore[attr-defined]

from qwenstack.engines.weights import needed_files
from qwenstack.errors import InputError, QwenstackError
from qwenstack.recipe.locations import DEFAULT_REVISION, is_commit
from qwenstack.recipe.schema import Recipe

TIMEOUT_SECONDS = 20
_PARALLEL_QUESTIONS = 8


class HubUnreachable(QwenstackError):
    """No answer, as opposed to a refusal. What is in the cache may still do."""


@dataclass(frozen=True)
class HubFile:
    name: str
    url: str
    size: int
    digest: str
    """Its name in the cache: the SHA-256 of a large file, the Git id of a small one."""


def resolve(recipe: Recipe) -> tuple[str, list[str]]:
    """The commit that the recipe's revision means today, and the files that the recipe needs from it."""
    commit, names = listing(recipe)
    return commit, needed_files(recipe, names)


def listing(recipe: Recipe) -> tuple[str, list[str]]:
    with explained(recipe):
        info = HfApi().model_info(recipe.model, revision=recipe.revision or DEFAULT_REVISION, timeout=TIMEOUT_SECONDS)
    names = sorted(sibling.rfilename for sibling in info.siblings or [])
    # These become paths on the disk.
    if not info.sha or not is_commit(info.sha) or any({"", ".."} & set(name.split("/")) for name in names):
        raise _not_a_hub()
    return info.sha, names


def describe(recipe: Recipe, commit: str, names: list[str]) -> list[HubFile]:
    """Asked file by file: mirrors leave sizes out of their listings, and a gated repository lists its files to all."""

    def ask(name: str) -> HubFile:
        url = hf_hub_url(recipe.model, name, revision=commit)
        found = get_hf_file_metadata(url, timeout=TIMEOUT_SECONDS)
        if found.size is None or not found.etag or not re.fullmatch(r"[\w-]+", found.etag):
            raise _not_a_hub()
        return HubFile(name, url, found.size, found.etag)

    with explained(recipe), ThreadPool(_PARALLEL_QUESTIONS) as pool:
        return pool.map(ask, names)


@contextmanager
def fetching(file: HubFile, span: str = "") -> Iterator[httpx.Response]:
    """The file as it is stored, or the bytes of a span such as `100-`."""
    headers = build_hf_headers() | {"Accept-Encoding": "identity"} | ({"Range": f"bytes={span}"} if span else {})
    with get_session().stream("GET", file.url, headers=headers, timeout=TIMEOUT_SECONDS) as response:
        hf_raise_for_status(response)
        yield response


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
        lack = "your token has no access to it" if get_token() else "no token is set"
        cause, fix = f"{recipe.model} is gated, and {lack}.", f"Accept its terms at {page}, then {token_fix}"
    elif isinstance(error, errors.RevisionNotFoundError):
        cause = f"{recipe.model} has no revision {recipe.revision or DEFAULT_REVISION}."
        fix = f"Set `revision` to one from {page}/commits. If a lock pins it, run `qwenstack upgrade` on the recipe."
    elif isinstance(error, errors.RepositoryNotFoundError) or status == 404:
        cause = f"The Hub has no repository {recipe.model}, or it is private."
        fix = f"Check the spelling at {page}. For a private one, {token_fix}"
    elif status in (401, 403):
        cause, fix = f"The Hub refuses access to {recipe.model}.", f"Unset an expired token, or {token_fix}"
    else:
        cause = f"The Hub cannot deliver {recipe.model} now."
        return HubUnreachable(cause, "Try again in a few minutes.", evidence=evidence, code="hub-unreachable")
    return QwenstackError(cause, fix, evidence=evidence, code="repo-access")
