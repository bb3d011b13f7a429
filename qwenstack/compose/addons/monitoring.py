"""Prometheus scraping the engine, and Grafana showing it."""

from qwenstack import yamlio
from qwenstack.compose.addons.dashboard import DATASOURCE, dashboard
from qwenstack.compose.addons.sidecar import Sidecar, loopback_port
from qwenstack.compose.document import Noted, literal
from qwenstack.compose.keys import key_expression
from qwenstack.compose.names import KEY_FILE, PROXY_PORT, PROXY_SERVICE, addon_service
from qwenstack.recipe.schema import Recipe

IMAGES = {"prometheus": "prom/prometheus:v3.5.0", "grafana": "grafana/grafana:12.3.1"}
HOST_PORTS = {"prometheus": 9090, "grafana": 3001}

_SCRAPE_SECONDS = 5
_CONFIG = "/etc/prometheus/scrape.yml"
_KEY_FILE = "/dev/shm/api-key"
_DATA = "/prometheus"
_PROVISIONING = "/etc/grafana/provisioning"


def sidecars(recipe: Recipe, upstream: str) -> list[Sidecar]:
    return [_prometheus(recipe, upstream), _grafana(recipe)]


def _prometheus(recipe: Recipe, upstream: str) -> Sidecar:
    job = {
        "job_name": "engine",
        "authorization": {"credentials_file": _KEY_FILE},
        "static_configs": [{"targets": [upstream], "labels": {"stack": recipe.name}}],
    }
    jobs = [job]
    if PROXY_SERVICE in recipe.addons:
        proxy = f"{addon_service(recipe.service, PROXY_SERVICE)}:{PROXY_PORT}"
        jobs.append(job | {"job_name": "usage", "metrics_path": "/usage", "static_configs": [{"targets": [proxy]}]})
    key = f"${{API_KEY:-$(cat {KEY_FILE} 2>/dev/null || echo none)}}"
    start = f'printf %s "{key}" > {_KEY_FILE} && exec prometheus "$@"'
    settings = {
        "entrypoint": Noted(
            ["/bin/sh", "-c", literal(start), "sh"],
            "/metrics may need the API key, and Prometheus reads no variables. It gets the key in memory.",
        ),
        "command": [f"--config.file={_CONFIG}", f"--storage.tsdb.path={_DATA}", "--storage.tsdb.retention.size=1GB"],
        "environment": {"API_KEY": key_expression(recipe)},
        "ports": loopback_port("prometheus", HOST_PORTS["prometheus"], 9090),
    }
    config = yamlio.dump({"global": {"scrape_interval": f"{_SCRAPE_SECONDS}s"}, "scrape_configs": jobs})
    return Sidecar("prometheus", IMAGES["prometheus"], settings, {_CONFIG: config}, _DATA, reads_key=True)


def _grafana(recipe: Recipe) -> Sidecar:
    source = {
        "name": "Prometheus",
        "uid": DATASOURCE,
        "type": "prometheus",
        "access": "proxy",
        "url": f"http://{addon_service(recipe.service, 'prometheus')}:9090",
        "jsonData": {"timeInterval": f"{_SCRAPE_SECONDS}s"},
    }
    provider = {"name": "qwenstack", "type": "file", "options": {"path": f"{_PROVISIONING}/dashboards"}}
    home = f"{_PROVISIONING}/dashboards/dashboard.json"
    files = {
        f"{_PROVISIONING}/datasources/datasource.yml": yamlio.dump({"apiVersion": 1, "datasources": [source]}),
        f"{_PROVISIONING}/dashboards/provider.yml": yamlio.dump({"apiVersion": 1, "providers": [provider]}),
        home: dashboard(recipe.engine, recipe.name, with_usage=PROXY_SERVICE in recipe.addons),
    }
    environment = {
        "GF_AUTH_ANONYMOUS_ENABLED": Noted("true", "Read-only, with no login and no default password."),
        "GF_AUTH_ANONYMOUS_ORG_ROLE": "Viewer",
        "GF_AUTH_DISABLE_LOGIN_FORM": "true",
        "GF_AUTH_BASIC_ENABLED": "false",
        "GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH": home,
        "GF_ANALYTICS_REPORTING_ENABLED": "false",
        "GF_ANALYTICS_CHECK_FOR_UPDATES": "false",
        "GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES": "false",
        "GF_NEWS_NEWS_FEED_ENABLED": "false",
        "GF_PLUGINS_PREINSTALL_DISABLED": "true",
    }
    settings = {"environment": environment, "ports": loopback_port("grafana", HOST_PORTS["grafana"], 3000)}
    return Sidecar("grafana", IMAGES["grafana"], settings, files)
