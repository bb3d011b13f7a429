"""Asks a test's own stack as a client without its key would, such as a web page."""

import requests

_QUESTION = {"prompt": "Hi", "content": "Hi", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
_HEADERS = [
    {},
    {"Origin": "http://other.example", "Host": "other.example"},
    {"Host": "other.example/health?"},
    {"Authorization": "Bearer "},
    {"Authorization": "Bearer x"},
]


def answered_without_key(url, paths, model, **options):
    """The paths at which any such request gets something other than a refusal."""

    def is_refused(method, path, headers):
        body = _QUESTION | {"model": model}
        reply = requests.request(method, url + path, json=body, headers=headers, timeout=60, **options)
        return reply.status_code in (401, 404) or "<title>400 Bad Request" in reply.text  # nginx, of a bad Host

    return {path for path in paths if not all(is_refused(m, path, each) for m in ("GET", "POST") for each in _HEADERS)}
