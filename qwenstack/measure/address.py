"""A server's URL as people paste it, and the way to reach it."""

import ipaddress
import re
import urllib.request
from urllib.parse import urlsplit

from qwenstack.errors import InputError

_API_PATH = re.compile(r"(/v1(/chat/completions|/models)?)?/*$")
_FIX = "Write it like http://localhost:8000, with or without /v1."


def root_url(url: str) -> str:
    """The URL without /v1 or a trailing slash."""
    text = url.strip()
    try:
        parts = urlsplit(text if "://" in text else f"http://{text}")
        usable = parts.scheme in {"http", "https"} and parts.port != 0 and (parts.hostname or "").encode("idna")
    except ValueError:
        usable = False
    # The URL is not echoed: it may hold a key.
    if not usable or " " in text or not text.isprintable():
        raise InputError("The URL is not an http or https address.", _FIX)
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError("The URL holds a login or a query.", f"{_FIX} A key goes in QWENSTACK_API_KEY.")
    return f"{parts.scheme}://{parts.netloc}{_API_PATH.sub('', parts.path, count=1)}"


def is_this_machine(url: str) -> bool:
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def proxy_for(url: str) -> str | None:
    """The proxy that the environment names. It could not reach this machine's loopback, so that goes direct."""
    parts = urlsplit(url)
    if is_this_machine(url) or urllib.request.proxy_bypass(parts.netloc):
        return None
    proxy = urllib.request.getproxies().get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
