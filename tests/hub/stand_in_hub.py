"""A Hugging Face Hub of a few files, with the routes that huggingface_hub and llama.cpp use."""

import hashlib
import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

REPOSITORY = "acme/tiny"


@dataclass
class StandInHub:
    url: str = ""
    commits: dict[str, dict[str, tuple[bytes, str]]] = field(default_factory=dict)
    branches: dict[str, str] = field(default_factory=dict)
    pipeline_tag: str | None = None
    token: str | None = None
    """Makes the repository gated."""
    stall_after: int | None = None
    """Bytes of a file after which the connection goes silent."""
    cut_after: int | None = None
    """Bytes of each answer after which the connection closes."""
    ranges: bool = True
    damage: bool = False
    claimed_size: int | None = None
    status: int | None = None
    busy: list[int] = field(default_factory=list)
    """The requests, by their number, that are told to wait."""
    tokens: list[str] = field(default_factory=list)
    requests: list[str] = field(default_factory=list)
    downloads: list[tuple[str, int]] = field(default_factory=list)
    """Each file that was asked for, and from which byte."""
    closing: threading.Event = field(default_factory=threading.Event)

    def publish(self, files: dict[str, bytes], branch: str = "main") -> str:
        commit = hashlib.sha1(f"commit {len(self.commits)}".encode()).hexdigest()
        self.commits[commit] = {name: (data, hashlib.sha256(data).hexdigest()) for name, data in files.items()}
        self.branches[branch] = commit
        return commit


class _Handler(BaseHTTPRequestHandler):
    hub: StandInHub

    def log_message(self, *_):
        pass

    def do_GET(self):
        hub, path = self.hub, urlsplit(self.path).path
        hub.requests.append(path)
        hub.tokens += self.headers.get_all("Authorization", [])
        if len(hub.requests) in hub.busy:
            return self._reply(429, {"RateLimit": '"api";r=0;t=0'})
        route = re.fullmatch(rf"(?:/api/models)?/{REPOSITORY}/(refs|revision|tree|resolve)/?([^/]*)/?(.*)", path)
        if hub.status or not route:
            return self._reply(hub.status or 401, {} if hub.status else {"X-Error-Code": "RepoNotFound"})
        kind, revision, name = map(unquote, route.groups())
        if kind == "refs":
            return self._json({"branches": [{"name": n, "targetCommit": c} for n, c in hub.branches.items()]})
        commit = hub.branches.get(revision, revision)
        if commit not in hub.commits:
            return self._reply(404, {"X-Error-Code": "RevisionNotFound"})
        files = hub.commits[commit]
        if kind == "revision":
            page = {"id": REPOSITORY, "sha": commit, "pipeline_tag": hub.pipeline_tag}
            return self._json(page | {"siblings": [{"rfilename": name} for name in files]})
        if kind == "tree":
            return self._json(
                [{"type": "file", "path": n, "size": len(data), "oid": oid} for n, (data, oid) in files.items()]
            )
        if hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            return self._reply(401, {"X-Error-Code": "GatedRepo"})
        if name not in files:
            return self._reply(404, {"X-Error-Code": "EntryNotFound"})
        return self._file(commit, name, *files[name])

    do_HEAD = do_GET

    def _reply(self, status, headers, size=0):
        self.send_response(status)
        for name, value in {"Content-Length": size, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def _json(self, value):
        body = json.dumps(value).encode()
        self._reply(200, {"Content-Type": "application/json"}, len(body))
        self.wfile.write(body)

    def _file(self, commit, name, data, digest):
        hub = self.hub
        headers = {"ETag": f'"{digest}"', "X-Repo-Commit": commit, "Accept-Ranges": "bytes"}
        if self.command == "HEAD":
            return self._reply(200, headers, hub.claimed_size or len(data))
        start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0]) if hub.ranges else 0
        hub.downloads.append((name, start))
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        self._reply(206 if start else 200, headers, len(data) - start)
        body = (bytes(len(data)) if hub.damage else data)[start : hub.stall_after]
        with suppress(ConnectionError):
            self.wfile.write(body[: hub.cut_after])
        if hub.stall_after is not None:
            hub.closing.wait()
        return None


@contextmanager
def serving(address: str = "127.0.0.1") -> Iterator[StandInHub]:
    hub = StandInHub()
    with ThreadingHTTPServer((address, 0), type("Handler", (_Handler,), {"hub": hub})) as server:
        hub.url = f"http://{address}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.closing.set()
            server.shutdown()
