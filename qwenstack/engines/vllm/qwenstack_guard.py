# Asks for the API key on every route. vLLM's own check leaves /invocations and others open.
import hmac, os
from pathlib import Path
from starlette.responses import JSONResponse

KEY = os.getenv("VLLM_API_KEY") or Path("/run/qwenstack/key").read_text().strip()

class RequireKey:
    def __init__(self, app):
        self.app = app

    async def __call__(self, scope, receive, send):
        path = scope.get("path", "/health")  # start-up and shutdown have none
        is_preflight = scope.get("method") == "OPTIONS" and path.startswith("/v1/")
        given = dict(scope.get("headers", ())).get(b"authorization", b"").partition(b" ")[2]
        may_pass = path == "/health" or is_preflight or hmac.compare_digest(given, KEY.encode())
        app = self.app if may_pass else JSONResponse({"error": "Unauthorized"}, 401)
        await app(scope, receive, send)
