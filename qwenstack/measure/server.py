"""What a server says about itself."""

import tomllib
from contextlib import suppress
from urllib.parse import urlencode

from qwenstack.engines import engine_folders, engine_named
from qwenstack.engines.activity import counters_in
from qwenstack.errors import InputError
from qwenstack.facts.families import family_of
from qwenstack.measure.client import Client, ServerError, excerpt
from qwenstack.measure.images import coloured_square, user_with_images
from qwenstack.measure.reply import Json, Reply, member


async def identify(client: Client, *, was_refused: bool = False) -> int | None:
    """Give the client the server's model unless it has one. Returns the context of one request, if the server tells.

    `was_refused` says that the server has just turned the client's model down.
    """
    listing = await client.json("/v1/models")
    try:
        contexts = {member(m, "id", str): member(m, "max_model_len", int) for m in member(listing, "data", list)}
    except ValueError as error:
        raise client.garbage("/v1/models", str(error), str(listing)) from None
    if not any(contexts):
        raise client.garbage("/v1/models", "it lists no model", str(listing))
    for entry in listing["data"]:
        if isinstance(aliases := entry.get("aliases"), list) and client.model in aliases and len(contexts) > 1:
            client.model = entry.get("id") or client.model
    entry = next((entry for entry in listing["data"] if entry.get("id") == client.model), listing["data"][0])
    client.is_routed = isinstance(entry.get("status"), dict)
    client.engine = entry["owned_by"] if str(entry.get("owned_by")) in engine_folders() else None
    # A server may list one name and answer to all, so a list of one does not prove that a name is wrong.
    is_strict = len(contexts) > 1 or (client.engine and not engine_named(client.engine).answers_to_any_name)
    if client.model and client.model not in contexts and (is_strict or was_refused):
        raise InputError(f"{client.url} has no model {client.model!r}.", f"Use one of: {excerpt(', '.join(contexts))}")
    client.model = client.model or next(filter(None, contexts))
    client.model_root = str(entry.get("root") or "")
    client.family = family_of(client.model_root or client.model)
    if context := contexts.get(client.model):
        return context
    with suppress(ValueError):
        return (
            member(member(await optional(client, "/props"), "default_generation_settings", dict), "n_ctx", int) or None
        )
    return None


async def takes_images(client: Client) -> bool:
    """By the server's own word, or else by whether it reads an image into its prompt.

    Only a refusal means no. Raises if the server hangs or dies over the image.
    """
    if isinstance(modalities := (await optional(client, "/props")).get("modalities"), dict):
        return bool(modalities.get("vision"))
    try:
        seen = await client.chat([user_with_images("Hi", [coloured_square((0, 0, 0), 64)])], max_tokens=1)
    except ServerError as error:
        if not error.status:
            raise
        seen = None
    unseen = await client.chat([user_with_images("Hi", [])], max_tokens=1)
    return seen is not None and seen.prompt_tokens > unseen.prompt_tokens


async def self_description(client: Client) -> dict[str, str]:
    """The `Subject` fields that the server itself tells."""
    await identify(client)
    if not client.engine:
        return {}
    engine = engine_named(client.engine)
    file = engine.folder / "routes.toml"
    routes = tomllib.loads(file.read_text("utf-8")) if file.exists() else {}
    answers = {path: await optional(client, path) for path in {path for path, _ in routes.values()}}
    said = {fact: excerpt(str(answers[path].get(field) or "")) for fact, (path, field) in routes.items()}
    version = said.get("version", "")
    told = {
        "engine": version and f"{engine.title} {version}",
        "model_file": said.get("model_file") or excerpt(client.model_root),
    }
    return {field: text for field, text in told.items() if text}


async def optional(client: Client, path: str, body: Json | None = None) -> Json:
    """The answer of a route that only some servers have, and that a proxy may close."""
    try:
        return await client.json(path if body else _of_model(client, path), body)
    except ServerError:
        return {}


def _of_model(client: Client, path: str) -> str:
    return f"{path}?{urlencode({'model': client.model})}" if client.is_routed else path


async def read_counters(client: Client) -> dict[str, float]:
    """The engine's Prometheus samples, summed over labels and without the engine's prefix."""
    with suppress(ServerError):
        return counters_in(await client.text(_of_model(client, "/metrics")))
    return {}


def growth(before: dict[str, float], after: dict[str, float], name: str) -> float:
    return after.get(name, 0.0) - before.get(name, 0.0)


def count_drafts(replies: list[Reply], before: dict[str, float], after: dict[str, float]) -> tuple[float, float]:
    """The drafted tokens and the accepted ones, by the server's counters or else by what its replies say."""

    def count(counter: str, timing: str) -> float:
        return growth(before, after, counter) or sum(reply.timing(timing) for reply in replies)

    drafted = count("spec_decode_num_draft_tokens_total", "draft_n")
    return drafted, count("spec_decode_num_accepted_tokens_total", "draft_n_accepted")
