"""nginx in front of the engine: a key and a limit for each person, a count of what they use, and HTTPS."""

from pathlib import Path
from string import Template

from qwenstack.compose import names
from qwenstack.compose.addons import encoders, webui
from qwenstack.compose.addons.sidecar import Sidecar
from qwenstack.compose.document import Noted
from qwenstack.compose.front import published_port
from qwenstack.compose.keys import key_expression, makes_key
from qwenstack.engines import engine_for
from qwenstack.engines.hangs import SCRIPT_FOLDER
from qwenstack.recipe.schema import Mount, Recipe

# The Alpine variant lacks openssl, which makes the certificates, and bash, which relays our own connections.
IMAGES = {names.PROXY_SERVICE: "nginx:1.30.1"}
HOST_PORTS: dict[str, int] = {}
"""It takes the recipe's own port."""

_FOLDER = Path(__file__).with_name("gateway")
_CERTIFICATE, _KEY = "/tmp/certificate.pem", "/tmp/key.pem"
_TLS = f"""\
    listen {names.PROXY_HTTPS_PORT} ssl;
    ssl_protocols TLSv1.2 TLSv1.3;
    ssl_certificate {_CERTIFICATE};
    ssl_certificate_key {_KEY};
"""
_NO_OTHER_ROUTES = """\
      return 404 '{"error": {"message": "The proxy does not pass this route on."}}';
"""
_TO_THE_WEBUI = """\
      set $webui @webui;
      proxy_pass http://$webui$request_uri;
      proxy_set_header Host $http_host;
      proxy_set_header Origin $webui_origin;
      proxy_set_header Upgrade $http_upgrade;
      proxy_set_header Connection $http_connection;
      proxy_set_header X-Forwarded-For $remote_addr;
      proxy_set_header X-Forwarded-Proto $scheme;
"""
_WEBUI_ORIGIN = r"""  # The web UI cannot know this host's names, so its own pages get an origin that it does know.
  map "$http_host $http_origin" $webui_origin {
    "~^(\S+) https?://\1$" http://@webui;
    default $http_origin;
  }
"""


class _Config(Template):
    delimiter = "@"


def sidecars(recipe: Recipe, upstream: str) -> list[Sidecar]:
    has_own_authority = recipe.uses_https and not recipe.https_certificate
    scripts = ["start.sh", "gateway.js", *(["certify.sh"] if has_own_authority else [])]
    files = {"/etc/nginx/nginx.conf": _nginx_config(recipe, upstream)}
    files |= {f"{SCRIPT_FOLDER}/{name}": (_FOLDER / name).read_text("utf-8") for name in scripts}
    environment = {
        "API_KEY": key_expression(recipe),
        "KEY_FILE": makes_key(recipe) and names.KEY_FILE,
        "SALT_FIELD": engine_for(recipe).cache_salt_field,
        "HTTPS_NAMES": has_own_authority and _certified_names(recipe),
    }
    settings = {
        "command": ["sh", f"{SCRIPT_FOLDER}/start.sh"],
        "environment": {name: value for name, value in environment.items() if value},
        "ports": published_port(recipe, names.PROXY_HTTPS_PORT if recipe.uses_https else names.PROXY_PORT),
    }
    sidecar = Sidecar(
        names.PROXY_SERVICE,
        IMAGES[names.PROXY_SERVICE],
        settings,
        files,
        names.PROXY_DATA,
        certificate_mounts(recipe),
        waits_for_engine=False,
        reads_key=True,
    )
    return [sidecar]


def certificate_mounts(recipe: Recipe) -> list[Mount]:
    if not (recipe.uses_https and (certificate := recipe.https_certificate)):
        return []
    return [Mount(source=certificate, target=_CERTIFICATE), Mount(source=recipe.https_key or certificate, target=_KEY)]


def _certified_names(recipe: Recipe) -> Noted:
    bound = [] if recipe.bind in {"0.0.0.0", "::"} else [recipe.bind]
    known = dict.fromkeys(["localhost", "127.0.0.1", "::1", *bound, *recipe.https_names])
    note = f"The certificate's names. `up` sets {names.HOST_NAMES_VARIABLE} to this host's, with commas between them."
    return Noted(f"{','.join(known)},${{{names.HOST_NAMES_VARIABLE}:-}}", note)


def _nginx_config(recipe: Recipe, upstream: str) -> str:
    has_webui, page = "webui" in recipe.addons, {"webui": webui.address(recipe)}
    maps = _Config(_WEBUI_ORIGIN).substitute(page) if has_webui else ""
    if by_route := encoders.upstreams(recipe):
        entries = "".join(f"    {route} {address};\n" for route, address in (by_route | {"default": upstream}).items())
        maps, upstream = f"{maps}  map $uri $server_for_route {{\n{entries}  }}\n", "$server_for_route"
    return _Config((_FOLDER / "nginx.conf").read_text("utf-8")).substitute(
        port=names.PROXY_PORT,
        engine=upstream,
        health_path=engine_for(recipe).launch(recipe).health_path,
        limit=recipe.requests_per_key,
        tls=_TLS if recipe.uses_https else "",
        maps=maps,
        other_routes=_Config(_TO_THE_WEBUI).substitute(page) if has_webui else _NO_OTHER_ROUTES,
    )
