"""Small text files from a web server."""

import time

import requests

from qwenstack.errors import InputError, QwenstackError
from qwenstack.textfile import decode


def web_text(url: str, limit: int, seconds: float) -> str | None:
    """None if the server has no such file."""
    content, deadline = bytearray(), time.monotonic() + seconds
    try:
        with requests.get(url, timeout=seconds, stream=True) as response:
            if response.status_code == requests.codes.not_found:
                return None
            response.raise_for_status()
            for chunk in response.iter_content(4096):
                content += chunk
                if len(content) > limit:
                    raise InputError(f"{url} is larger than the limit of {limit // 1024} KiB.", "Check the address.")
                if time.monotonic() > deadline:
                    raise requests.Timeout(f"It took over {seconds:g} seconds.")
    except requests.RequestException as error:
        cause, fix = f"Cannot read {url}.", "Check the address and the network."
        raise QwenstackError(cause, fix, evidence=str(error)[:300], code="unreachable") from None
    return decode(bytes(content), url)
