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

# Each variable's saved name, and its value while it is unset. What is deleted, Open WebUI takes from the variable anew.
groups = [
    {"RAG_EMBEDDING_ENGINE": ("rag.embedding_engine", ""),
     "RAG_EMBEDDING_MODEL": ("rag.embedding_model", "sentence-transformers/all-MiniLM-L6-v2"),
     "RAG_OPENAI_API_BASE_URL": ("rag.openai.api_base_url", "https://api.openai.com/v1")},
    {"RAG_RERANKING_ENGINE": ("rag.reranking_engine", ""),
     "RAG_RERANKING_MODEL": ("rag.reranking_model", ""),
     "RAG_EXTERNAL_RERANKER_URL": ("rag.external_reranker_url", "")},
    {"ENABLE_RAG_HYBRID_SEARCH": ("rag.enable_hybrid_search", "false")},
    {"RAG_EMBEDDING_CONCURRENT_REQUESTS": ("rag.embedding_concurrent_requests", "0")},
    {"CHUNK_SIZE": ("rag.chunk_size", "1000")},
    {"DEFAULT_MODEL_METADATA": ("models.default_metadata", "unknown")},
]
for group in groups:
    earlier = {key: before.get(name, unset) for name, (key, unset) in group.items()}
    now |= {name: os.getenv(name, unset) for name, (_, unset) in group.items()}
    if last_start.exists() and [*earlier.values()] != [now[name] for name in group]:
        with suppress(sqlite3.OperationalError), sqlite3.connect(data / "webui.db") as database:
            saved = {key: str(value) for key, value in database.execute("SELECT key, value FROM config")}
            if all(saved.get(key) in (None, value, json.dumps(value)) for key, value in earlier.items()):
                database.executemany("DELETE FROM config WHERE key = ?", [(key,) for key in earlier])
            else:
                print(f"The administrator's own settings stay: {', '.join(earlier)}", flush=True)
last_start.with_suffix(".new").write_text(json.dumps({"version": 1, "values": now}))
last_start.with_suffix(".new").replace(last_start)
os.execvp("bash", ["bash", "start.sh"])
