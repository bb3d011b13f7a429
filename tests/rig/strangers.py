"""Asks a test's own stack as a client without its key would, such as a web page."""

import requests

_QUESTION = {"prompt": "Hi", "content": "Hi", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
_FOREIGN = {"Origin": "http://other.example", "Host": "other.example"}
_HEADERS = [
    {},
    _FOREIGN,
    {"Host": "other.example/health?"},
    {"Authorization": "Bearer "},
    {"Authorization": "Bearer x"},
]


def answered_without_key(url, paths, model):
    """The paths at which any such request gets something other than a refusal."""
    return {
        path
        for path in paths
        for method in ("GET", "POST")
        for headers in _HEADERS
        if requests.request(
            method, url + path, json=_QUESTION | {"model": model}, headers=headers, timeout=60
        ).status_code
        not in (401, 404)
    }
