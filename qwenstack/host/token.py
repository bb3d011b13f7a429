"""Whether there is a Hugging Face token. Its value is never shown, nor sent anywhere."""

import os
import re

from qwenstack.findings import Finding
from qwenstack.hub.cache import is_readable_file, model_folders
from qwenstack.recipe.schema import Recipe

_GET_ONE = "export HF_TOKEN=hf_... with a read token from https://huggingface.co/settings/tokens"


def token_finding(recipe: Recipe) -> Finding:
    token = os.environ.get("HF_TOKEN")
    if token and not re.fullmatch(r"hf_[\w.-]+", token, re.ASCII):
        cause = "HF_TOKEN does not look like a Hugging Face token, which starts with hf_ and has no spaces or quotes."
        return Finding("warning", cause, _GET_ONE, code="token-malformed")
    if token:
        return Finding("info", "HF_TOKEN is set.", code="token")
    if any(is_readable_file(folder / "token") for folder in model_folders(recipe)):
        return Finding("info", "HF_TOKEN is not set, and `hf auth login` has stored a token.", code="token")
    return Finding("info", "HF_TOKEN is not set. Only gated and private models need it.", _GET_ONE, code="token")
