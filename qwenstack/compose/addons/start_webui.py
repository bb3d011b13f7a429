# Starts Open WebUI with an administrator, and keeps its saved settings in step with the stack.
import json, os, secrets, sqlite3
from contextlib import suppress
from pathlib import Path

data = Path("/app/backend/data")
password, last_start = data / "admin-password", data / "qwenstack.json"
kept_key = Path("/run/qwenstack/key")
os.umask(0o077)
if not password.exists() or not password.read_text():
    password.write_text(secrets.token_hex(12) + "\n")
os.environ["WEBUI_ADMIN_PASSWORD"] = password.read_text().strip()
print(f"The first administrator is {os.environ['WEBUI_ADMIN_EMAIL']}. The password is in {password}", flush=True)
if not os.getenv("OPENAI_API_KEY"):
    os.environ["OPENAI_API_KEY"] = kept_key.read_text().strip() if kept_key.exists() else "no-key"
for name in ("RAG_OPENAI_API_KEY", "RAG_EXTERNAL_RERANKER_API_KEY"):
    os.environ.setdefault(name, os.environ["OPENAI_API_KEY"])

# Saved settings win over variables, so a new address, key or model takes the old one's place in them.
now = {name: os.environ[name] for name in ("OPENAI_API_BASE_URL", "OPENAI_API_KEY", "DEFAULT_MODELS")}
before = json.loads(last_start.read_text())["values"] if last_start.exists() else now
for name, value in now.items():
    if before[name] != value:
        with suppress(sqlite3.OperationalError), sqlite3.connect(data / "webui.db") as database:
            change = "UPDATE config SET value = replace(value, ?, ?) WHERE instr(value, ?)"
            old = json.dumps(before[name])
            database.execute(change, (old, json.dumps(value), old))
last_start.with_suffix(".new").write_text(json.dumps({"version": 1, "values": now}))
last_start.with_suffix(".new").replace(last_start)
os.execvp("bash", ["bash", "start.sh"])
