"""nginx in front of the engine, passing on only the routes that the API key guards."""

from string import Template

from qwenstack.compose.addons.sidecar import Sidecar
from qwenstack.compose.front import published_port
from qwenstack.compose.names import PROXY_PORT, PROXY_SERVICE
from qwenstack.recipe.schema import Recipe

IMAGES = {PROXY_SERVICE: "nginx:1.30.1-alpine"}
HOST_PORTS: dict[str, int] = {}
"""It takes the recipe's own port."""


class _Config(Template):
    delimiter = "@"


_START = r"""# Docker and Podman each have their own DNS. A restarted engine may have a new address.
sed -n 's/^nameserver \([0-9.]*\)$/resolver \1 valid=2s ipv6=off;/p' /etc/resolv.conf | head -n 1 >/tmp/resolver.conf
exec nginx -g 'daemon off;'
"""
_CONFIG = _Config(r"""pid /tmp/nginx.pid;
error_log stderr warn;
events {}
http {
  access_log off;
  server_tokens off;
  # Matched against the path as sent. With no dots or escapes in it, the engine cannot read it differently.
  map $request_uri $guarded {
    "~^/(health|tokenize|detokenize|apply-template|props|metrics|v1(/[\w-]+)+)(\?.*)?$" 1;
    default 0;
  }
  server {
    listen @port;
    client_max_body_size 100m;
    include /tmp/resolver.conf;
    set $engine @upstream;
    location / {
      default_type application/json;
      if ($guarded = 0) {
        return 404 '{"error": {"message": "The proxy passes on only the routes that the API key guards."}}';
      }
      proxy_pass http://$engine$request_uri;
      proxy_http_version 1.1;
      proxy_buffering off;
      proxy_request_buffering off;
      # A long prompt is read in silence.
      proxy_read_timeout 1h;
    }
  }
}
""")


def sidecars(recipe: Recipe, upstream: str) -> list[Sidecar]:
    files = {"/etc/nginx/nginx.conf": _CONFIG.substitute(port=PROXY_PORT, upstream=upstream)}
    files["/etc/qwenstack/start.sh"] = _START
    return [
        Sidecar(
            PROXY_SERVICE,
            IMAGES[PROXY_SERVICE],
            {"command": ["sh", "/etc/qwenstack/start.sh"], "ports": published_port(recipe, PROXY_PORT)},
            files,
            waits_for_engine=False,
        )
    ]
