import pytest

from qwenstack.errors import InputError
from qwenstack.measure.address import proxy_for, root_url


@pytest.mark.parametrize("tail", ["", "/", "/v1", "/v1/", "/v1/chat/completions", "/v1/models", " \n"])
def test_every_usual_spelling_gives_the_root(tail):
    assert root_url(f"http://localhost:8000{tail}") == "http://localhost:8000"


def test_a_scheme_is_optional_and_a_path_prefix_stays():
    assert root_url("[::1]:8000/v1") == "http://[::1]:8000"
    assert root_url("https://example.test/team/v1/") == "https://example.test/team"


@pytest.mark.parametrize(
    "url",
    ["", "ftp://h", "http://", "http://h:x", "http://h:0", "http://[", "a b", "http://a..b", "me:hush@h", "h/?k=hush"],
)
def test_what_is_no_server_address_is_refused_without_an_echo(url):
    with pytest.raises(InputError) as caught:
        root_url(url)
    assert "hush" not in str(caught.value)


def test_only_other_machines_go_through_the_proxy(monkeypatch):
    monkeypatch.setenv("http_proxy", "proxy.test:3128")
    monkeypatch.setenv("no_proxy", "spark.test")
    assert proxy_for("http://example.test:8000") == "http://proxy.test:3128"
    for host in ("localhost", "127.0.0.1", "127.8.8.8", "[::1]", "0.0.0.0", "spark.test"):
        assert proxy_for(f"http://{host}:8000") is None
